import numpy as np
import pytest

from slatelab import InputError
from slatelab.study.file.plan import plan
from slatelab.study.file.text import StudyText


@pytest.fixture
def study(tmp_path):
    """Its log cannot be read, so any error but the log's own came before the fit."""
    (tmp_path / "log.csv").write_text("nothing,useful\n1,2\n")
    world = {"kind": "log", "path": str(tmp_path / "log.csv")}
    return {"world": world, "policies": {"a": {"kind": "greedy"}, "b": {"kind": "random"}}, "stress": {}}


def test_the_usual_ranges_need_the_log_and_stated_ones_do_not(study):
    with pytest.raises(InputError, match="no column 'item_id'"):
        plan(StudyText.read(study))
    [cell] = plan(StudyText.read(study | {"stress": {"world.unseen_quality": [0.5, 1.5]}}))
    assert list(cell.stress_ranges()) == ["world.unseen_quality"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"tune": {"policies.a.nonsense": [0, 1]}}, "nonsense"),
        ({"tune": {"policies.a.epsilon": [0, 1]}, "vary": {"policies.a.epsilon": [0.1]}}, "in both"),
        ({"varry": {"days": [1, 2]}}, "did you mean 'vary'"),
        ({"sweep": {"days": [1, 2]}}, r"under \[vary\]"),
        ({"vary": {"days": [1, 10_000]}, "runs": 100_000}, "memory"),
    ],
)
def test_other_faults_are_refused_before_the_log_is_read(study, fault, message):
    with pytest.raises(InputError, match=message):
        plan(StudyText.read(study | fault))


def test_a_key_that_is_set_is_not_tuned():
    tune = {"trials": 3, "policies.a.epsilon": [0, 1], "policies": {"a": {"warmup_days": [1, 3]}}}
    study = {"world": {"kind": "feed"}, "policies": {"a": {"kind": "greedy"}}, "tune": tune}
    [cell] = plan(StudyText.read(study, ["policies.a.epsilon=0.5", "tune.trials=4"]))
    assert (list(cell.study.tune.ranges), cell.study.tune.trials) == (["policies.a.warmup_days"], 4)
    [cell] = plan(StudyText.read(study, ["policies.a.epsilon=0.5", "policies.a.warmup_days=2"]))
    assert cell.study.tune is None


def test_numpys_numbers_and_arrays_are_taken_for_pythons():
    world = {"kind": "table", "attraction": np.array([0.1, 0.5]), "slate": np.int64(1)}
    study = {"world": world, "policies": {"a": {"kind": "greedy"}}, "vary": {"days": np.arange(1, 3)}}
    assert [cell.study.days for cell in plan(StudyText.read(study))] == [1, 2]
