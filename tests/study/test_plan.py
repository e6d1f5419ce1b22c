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
        ({"vary": {"days": [1, 10_000]}, "runs": 100_000}, "memory"),
    ],
)
def test_other_faults_are_refused_before_the_log_is_read(study, fault, message):
    with pytest.raises(InputError, match=message):
        plan(StudyText.read(study | fault))
