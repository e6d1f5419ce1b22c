import json

import pandas as pd
import pytest

import slatelab
from slatelab.errors import InputError
from slatelab.study.execution import trial

SMALL = {
    "runs": 12,
    "clip": 2,  # a planted bias
    "world.users": 1500,
    "loggers": {"<b>x</b>": {"kind": "greedy", "epsilon": 0.5}},
    "targets": {"$t$": {"kind": "greedy", "epsilon": 0.8}},
}


def test_estimators_are_scored_against_the_truth(tmp_path):
    slatelab.run("estimators", set=SMALL, out=tmp_path, workers=1)
    rows = json.loads((tmp_path / "result.json").read_text())["cells"][0]["value"]
    found = {row["estimator"]: row for row in rows if row["propensities"] == "logged"}
    assert found["dr"]["bias"]["low"] < 0 < found["dr"]["bias"]["high"]
    assert found["clipped_ips"]["bias"]["high"] < 0
    assert found["pseudo_inverse"]["answered"]["mean"] == 0
    runs = pd.read_parquet(tmp_path / "value.parquet").query("estimator == 'dr' and propensities == 'logged'")
    assert (runs.estimate - runs.truth).mean() == pytest.approx(found["dr"]["bias"]["mean"])
    page = (tmp_path / "report.html").read_text()
    assert "<b>x</b>" not in page
    assert "$t$" in page


def test_attraction_from_random_slates_matches_the_check_values():
    changes = {"runs": 4, "loggers": {"random": {"kind": "greedy", "epsilon": 1.0}}}
    small, large = slatelab.run("position-bias", set=changes, workers=1).summary["cells"]
    for cell, correlations, slack in (small, [0.28, 0.2, 0.28], 0.06), (large, [0.9, 0.82, 0.91], 0.02):
        assert [row["correlation_among_viewers"]["mean"] for row in cell["attraction"]] == pytest.approx(
            correlations, abs=slack
        )
        assert [row["mean_error"]["mean"] for row in cell["attraction"]] == pytest.approx(
            [-0.41, 0, 0], abs=slack / 2
        )
    for row in large["examination"]:
        assert [point["estimate"]["mean"] * point["position"] for point in row["curve"]] == pytest.approx(
            [1] * 19, abs=0.06
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimators": ["snip"]}, "did you mean 'snips'"),
        ({"targets": {}}, "go together"),
        ({"world": {"kind": "storefront"}}, "slates of items"),
        ({"loggers.random.epsilon": 0.1}, "loggers.random: unknown key"),
    ],
)
def test_a_wrong_study_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        slatelab.run("estimators", set=change)


TINY = {
    "runs": 5,
    "days": 2,
    "estimators": ["ips", "clipped_ips", "pseudo_inverse", "harvesting", "attraction_ips"],
    "world": {"kind": "feed", "users": 200, "items": 8, "slate": 3},
    "loggers": {"a": {"kind": "greedy", "epsilon": 0.5}},
    "targets": {"t": {"kind": "greedy", "epsilon": 0.8}},
}


@pytest.fixture
def scored(monkeypatch):
    """The (logger, run) of every log that is scored. With `stop` in it, the third run is interrupted."""
    seen, score = [], trial.trial

    def spy(world, study, run):
        if run == 2 and "stop" in seen:
            raise KeyboardInterrupt
        seen.extend((logger, run) for logger in study.loggers)
        return score(world, study, run)

    monkeypatch.setattr(trial, "trial", spy)
    monkeypatch.setattr(slatelab.Result, "save", lambda *_: None)
    return seen


def assert_same(ours, theirs):
    assert ours.summary == theirs.summary
    assert list(ours.tables) == ["value", "examination", "attraction"]
    for name, table in theirs.tables.items():
        pd.testing.assert_frame_equal(ours.tables[name], table, check_exact=True)


def test_a_stopped_study_resumes_to_the_same_result(tmp_path, scored, capsys):
    scored.append("stop")
    with pytest.raises(KeyboardInterrupt):
        slatelab.run(TINY, out=tmp_path, workers=1)
    finished = set(scored)
    scored.clear()
    resumed = slatelab.run(TINY, out=tmp_path, workers=1)
    assert {("a", 0), ("a", 1)} <= finished - set(scored)
    assert ("a", 2) in scored
    assert_same(resumed, slatelab.run(TINY, workers=1))
    resumed.show()
    assert "Resumed" in capsys.readouterr().out


def test_more_runs_and_loggers_score_only_what_is_new(tmp_path, scored):
    slatelab.run(TINY, out=tmp_path, workers=1)
    scored.clear()
    more = TINY | {"runs": 6, "loggers": {"b": {"kind": "random"}, "renamed": TINY["loggers"]["a"]}}
    resumed = slatelab.run(more, out=tmp_path, workers=1)
    assert sorted(scored) == [*(("b", run) for run in range(6)), ("renamed", 5)]
    assert_same(resumed, slatelab.run(more, workers=1))


@pytest.mark.parametrize(
    "change",
    [
        "seed=2",
        "days=3",
        "clip=1",
        "train=0.3",
        "world.slate=2",
        "loggers.a.epsilon=0.9",
        "targets.t.epsilon=0.1",
        'propensities=["estimated"]',
        'estimators=["snips", "click_rate", "attraction_raw"]',
    ],
)
def test_a_changed_setting_reuses_nothing_stale(tmp_path, scored, change):
    before = slatelab.run(TINY, out=tmp_path, workers=1)
    after = slatelab.run(TINY, out=tmp_path, set=[change], workers=1)
    assert before.summary["cells"] != after.summary["cells"]
    assert_same(after, slatelab.run(TINY, set=[change], workers=1))


def test_processes_give_the_same_result():
    assert_same(slatelab.run(TINY, workers=2), slatelab.run(TINY, workers=1))
