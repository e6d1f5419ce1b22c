"""Whatever opens a study gets the log that the study makes."""

import pytest

import slatelab
from slatelab.study.export import Simulation
from slatelab.study.made_log import open_study

STUDY = """
runs = 2
days = 1
off_policy = false

[make_log]
days = 4
world = { kind = "feed", users = 100, items = 6, slate = 2 }
policies.old = { kind = "scores", path = "scores.csv", epsilon = 0.5 }

[world]
kind = "log"
clicks.model = "pbm"

[policies.logged]
kind = "logged"
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    """It lies outside the working folder, which has a file of the same name that cannot be read."""
    (tmp_path / "studies").mkdir()
    (tmp_path / "studies/scores.csv").write_text("item_id,score\n0,2\n1,1\n")
    (tmp_path / "studies/made.toml").write_text(STUDY)
    (tmp_path / "scores.csv").write_text("nothing,useful\n1,2\n")
    monkeypatch.chdir(tmp_path)
    return "studies/made.toml"


def test_the_bundled_study_can_be_exported(cli, tmp_path):
    out = tmp_path / "log.parquet"
    changes = ["--set", "days=1", "--set", "make_log.days=2", "--set", "world.clicks.model=pbm"]
    code, _, err = cli("export", "from-log", "--policy", "greedy", "--out", out, *changes)
    assert code == 0, err
    assert slatelab.read_log(out).pages > 0


def test_run_and_export_make_one_log_from_paths_beside_the_study(study, tmp_path):
    cell = slatelab.run(study, out="out").summary["cells"][0]
    (kept,) = (tmp_path / "out").glob("log-*.parquet")
    assert open_study(study, (), Simulation.of).study.world.path.read_bytes() == kept.read_bytes()
    logs = [slatelab.export_log(study, run=run) for run in (1, 2)]
    clicks = sum(log.click.sum() / log.pages for log in logs) / 2
    assert clicks == pytest.approx(cell["policies"]["logged"]["clicks"]["mean"])


def test_the_world_alone_needs_no_policy_and_no_single_cell(study):
    cell = open_study(study, {"policies": {}, "vary.seed": [1, 2]}, Simulation.of, world_only=True)
    assert (cell.study.days, cell.study.world.path.suffix) == (1, ".parquet")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"make_log.days": 0}, r"made\.toml: make_log: days: should be"),
        ({"make_log.policies.old.path": "none.csv"}, r"no file .*studies.none\.csv"),
        ({"vary.make_log.days": [2, 3]}, "with --set"),
    ],
)
@pytest.mark.parametrize("opener", [slatelab.run, slatelab.export_log])
def test_a_wrong_table_is_refused_with_its_place(study, opener, change, message):
    with pytest.raises(slatelab.InputError, match=message):
        opener(study, set=change)
