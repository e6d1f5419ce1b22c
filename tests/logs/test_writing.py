"""Every file is whole or absent, and a table is the same in one piece or in many."""

import pandas as pd
import pyarrow.parquet as pq
import pytest

from slatelab.errors import InputError
from slatelab.files import TABLE_SUFFIXES, replacing, write_table


def read(path):
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


def test_a_file_appears_only_when_it_is_whole(tmp_path):
    path = tmp_path / "new" / "world.tar.gz"
    with replacing(path) as draft:
        draft.write_text("whole")
        assert draft.suffixes == path.suffixes
        assert not path.exists()
    assert [file.read_text() for file in path.parent.iterdir()] == ["whole"]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError])
def test_a_stop_leaves_the_old_file_and_nothing_else(tmp_path, suffix, fault):
    def frames():
        yield pd.DataFrame({"a": [2]})
        raise fault

    path = write_table(pd.DataFrame({"a": [1]}), tmp_path / f"table{suffix}")
    with pytest.raises(fault):
        write_table(frames(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert read(path)["a"].tolist() == [1]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_frames_need_not_share_their_categories(tmp_path, suffix):
    ids = [["a", "b"], [f"item {n}" for n in range(300)], ['say "a, b"', "two\nlines"]]
    frames = (pd.DataFrame({"id": pd.Categorical(part), "share": 1 / 3}) for part in ids)
    found = read(write_table(frames, tmp_path / f"table{suffix}"))
    assert found["id"].tolist() == [name for part in ids for name in part]
    assert (found["share"] == 1 / 3).all()


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_a_table_may_be_empty_or_hold_mixed_values(tmp_path, suffix):
    frame = pd.DataFrame({"value": ["pbm", 1, True], "n": 1})
    assert read(write_table(frame, tmp_path / f"mixed{suffix}"))["value"].tolist() == ["pbm", "1", "True"]
    assert list(read(write_table(frame[:0], tmp_path / f"empty{suffix}"))) == ["value", "n"]


def test_formulas_are_guarded_in_csv_alone_and_parquet_records_its_format(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "-1"]})
    assert write_table(frame, tmp_path / "t.csv", bom=True).read_text("utf-8") == "\ufeff'=a\n'=1+1\n-1\n"
    table = pq.read_table(write_table(frame, tmp_path / "t.parquet", version=2))
    assert table.to_pydict() == {"=a": ["=1+1", "-1"]}
    assert table.schema.metadata == {b"slatelab_format": b"2"}


def test_an_unknown_suffix_is_refused_before_any_frame_is_made(tmp_path):
    with pytest.raises(InputError, match=r"end the name with \.parquet or"):
        write_table(iter(pytest.fail, None), tmp_path / "new" / "table.xlsx")
    assert not list(tmp_path.iterdir())
