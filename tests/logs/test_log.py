import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slatelab import InputError, read_log
from slatelab.files import write_table
from slatelab.logs.log import number_keys
from slatelab.logs.table import Column, log_column, read_table
from slatelab.logs.write import write_log

NAMES = [
    "007",
    "7",
    "-5",
    "=1+1",
    "'=1+1",
    "@x",
    "<b>x</b>",
    'say "a", b',
    "two\nlines",
    "Total",
    "NULL",
    "thé",
]


@pytest.fixture(scope="module")
def week():
    """Seven days of ten pages, with the rows shuffled."""
    rng = np.random.default_rng(0)
    page, position = np.divmod(np.arange(210), 3)
    frame = pd.DataFrame(
        {
            "request_id": page,
            "user_id": page % 9,
            "date": [f"2024-01-0{1 + p // 10}" for p in page],
            "query": rng.choice(NAMES, 70)[page],
            "segment": page % 2,
            "item_id": rng.choice(NAMES, 210),
            "position": position,
            "click": rng.random(210) < 0.3,
            "propensity": rng.random(210),
            "revenue": rng.random(210) * 50,
            "margin": rng.normal(size=210),
            "age": rng.random(210),
        }
    )
    return read_log(frame.sample(frac=1, random_state=0), context=["age"])


@pytest.mark.parametrize("holdout", [1 / 7, 0.12, 0.17])
def test_split_is_by_time_with_pages_and_moments_whole(week, holdout):
    train, test = week.split(holdout)
    assert sorted(map(int, test.request_ids)) == list(range(60, 70))
    assert (train.rows, test.position.tolist()) == (180, [0, 1, 2] * 10)
    assert train.item_ids is test.item_ids


def test_split_follows_file_order_without_times():
    log = read_log(pd.DataFrame({"request_id": [9, 3, 5, 1], "item_id": list("abcd"), "click": 0}))
    assert [part.request_ids.tolist() for part in log.split(0.25)] == [["9", "3", "5"], ["1"]]
    assert [part.pages for part in log.split(0)] == [4, 0]


@given(pages=st.lists(st.integers(0, 69), max_size=9))
def test_take(week, pages):
    rows = [row for page in pages for row in range(3 * page, 3 * page + 3)]
    taken = week.take(np.array(pages, int))
    assert taken.propensity.tolist() == week.propensity[rows].tolist()
    assert taken.context["age"].tolist() == week.context["age"][rows].tolist()
    assert taken.user[taken.page_of_row].tolist() == week.user[week.page_of_row[rows]].tolist()


def test_aligned_to_appends_new_ids():
    train, test = (read_log(pd.DataFrame({"item_id": list(ids), "click": 0})) for ids in ("bc", "cab"))
    aligned = test.aligned_to(train)
    assert (aligned.item_ids.tolist(), aligned.item.tolist()) == (["b", "c", "a"], [1, 2, 0])


def test_pairs(week):
    of_rows = list(zip(week.query[week.page_of_row], week.item, strict=True))
    pairs = week.pairs()
    listed = list(zip(pairs.query, pairs.item, strict=True))
    assert listed == sorted(set(of_rows))
    assert [listed[pair] for pair in pairs.of_row] == of_rows
    assert np.diff(pairs.starts).tolist() == np.bincount(pairs.query).tolist()


@given(st.lists(st.integers(0, 5), min_size=1), st.sampled_from([1, 1000, 2**60]))
def test_number_keys_is_numpys_unique(keys, scale):
    keys = np.array(keys) * scale
    np.testing.assert_equal(number_keys(keys, 6 * scale), np.unique(keys, return_inverse=True))


@pytest.mark.parametrize("name", ["log.parquet", "log.csv", "log.csv.gz"])
def test_a_written_log_reads_back_the_same(week, name, tmp_path, contents):
    path = write_log(week, tmp_path / name, {"truth": np.arange(week.rows) / 7})
    back = read_log(path, context=["age", "truth"])
    assert contents(back) == contents(week)
    np.testing.assert_equal(back.context, week.context | {"truth": np.arange(week.rows) / 7})


@settings(max_examples=15)
@given(ids=st.lists(st.text("ab07'=-,;|\"\t\n é", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_ids_survive_a_csv_file(ids, tmp_path_factory):
    log = read_log(pd.DataFrame({"item_id": ids, "click": 0}))
    back = read_log(write_log(log, tmp_path_factory.mktemp("ids") / "log.csv"))
    assert back.item_ids[back.item].tolist() == ids


def test_exported_text_is_no_formula(week, tmp_path):
    write_table(
        pd.DataFrame({"=name": ["=1+1", "@x", "-5", "<b>x</b>"], "lift": -0.5}), tmp_path / "a.csv", bom=True
    )
    lines = (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()
    assert lines == ["'=name,lift", "'=1+1,-0.5", "'@x,-0.5", "-5,-0.5", "<b>x</b>,-0.5"]
    items = pd.read_csv(write_log(week, tmp_path / "log.csv"), dtype=str, keep_default_na=False).item_id
    assert not items.str.startswith(("=", "@")).any()


SCHEMA = {
    "item_id": log_column("item_id"),
    "price": Column("number", "cost", low=0),
    "stock": Column("whole", required=False),
}


def test_a_table_as_a_spreadsheet_saves_it(save):
    table = read_table(
        save("Catalogue;;\n\nSKU;Cost;Brand\n007;1,5;x\n7;2;\nTotal;3,5;\n"), SCHEMA, others=True
    )
    np.testing.assert_equal(table.columns, {"item_id": ["007", "7"], "price": [1.5, 2]})
    np.testing.assert_equal(table.others, {"Brand": ["x", ""]})


def test_a_tables_errors_give_row_and_column(save):
    with pytest.raises(InputError, match="row 3, column 'cost': '-2' is impossible"):
        read_table(save("item,cost\na,1\nb,-2\n"), SCHEMA)
    with pytest.raises(InputError, match="no column 'price'"):
        read_table(save("item\na\n"), SCHEMA)
    with pytest.raises(InputError, match="row 5, column 'item': 'a' repeats"):
        read_table(save("item,cost\na,1\n,\nb,1\na,2\n"), SCHEMA).refuse_repeats("item_id")
