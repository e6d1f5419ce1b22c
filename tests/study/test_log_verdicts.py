"""Verdicts from a log: what they rest on, and when they are withheld."""

import pytest

import slatelab
from benchmarks.hidden_worlds import Hidden
from slatelab.logs.write import write_log
from slatelab.stats.interval import Interval
from slatelab.study.analysis import findings as running
from slatelab.study.analysis.cross_check import CrossCheck


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = write_log(Hidden.draw(3, "pbm", 20_000, 0.5).log, tmp_path_factory.mktemp("log") / "log.parquet")
    world = {"kind": "log", "path": str(path), "clicks": {"model": "pbm"}, "visits_per_day": 1000}
    world["incumbent_knows"] = "query"
    policies = {"logged": {"kind": "logged"}, "greedy": {"kind": "greedy"}}
    return {"runs": 64, "days": 3, "world": world, "policies": policies, "ab_test": {"shares": []}}


def test_the_simulator_and_the_off_policy_estimate_agree_on_a_right_model(study):
    cell = slatelab.run(study).summary["cells"][0]
    (check,) = cell["off_policy"]
    assert list(check) == ["policy", "simulated", "estimated", "doubts"]
    assert cell["winner"] == "greedy"
    assert check["estimated"]["low"] < check["simulated"]["high"]
    assert check["simulated"]["low"] < check["estimated"]["high"]


def test_more_runs_do_not_shrink_the_interval_below_what_the_log_supports(study):
    lifts = [
        slatelab.run(study | {"runs": runs, "off_policy": False}).summary["cells"][0]["lifts"]
        for runs in (128, 1024)
    ]
    few, many = (lift["greedy"]["high"] - lift["greedy"]["low"] for lift in lifts)
    assert many > 0.7 * few  # noise alone would leave 0.35


@pytest.mark.parametrize(
    ("estimated", "winner", "words"),
    [
        ((-0.2, -0.3, -0.1), None, "Try another click model"),
        ((0.02, 0.01, 0.03), "greedy", "dispute the size"),
    ],
)
def test_the_memo_says_where_the_log_disagrees_with_the_world(
    study, monkeypatch, capsys, estimated, winner, words
):
    check = CrossCheck("greedy", Interval(0.3, 0.2, 0.4), Interval(*estimated), [])
    monkeypatch.setattr(running, "cross_check", lambda *_: [check])
    result = slatelab.run(study)
    result.show()
    assert result.summary["cells"][0]["winner"] == winner
    assert words in " ".join(capsys.readouterr().out.split())


def test_a_lead_that_rests_on_unseen_items_names_no_winner(study, tmp_path):
    queries = slatelab.read_log(study["world"]["path"]).query_ids
    rows = [f"{query},{item}" for query in queries for item in (f"new{n}" for n in range(20))]
    header = "query,item_id" if len(queries) > 1 else "unused,item_id"
    (tmp_path / "offers.csv").write_text(
        "\n".join([header, *rows, *(f"{q},i{n}" for q in queries for n in range(100))])
    )
    changes = {
        "world.candidates": str(tmp_path / "offers.csv"),
        "world.unseen_quality": 50.0,
        "policies.greedy.kind": "thompson",
    }
    cell = slatelab.run(study, set=changes | {"runs": 16, "off_policy": False}).summary["cells"][0]
    assert cell["lifts"]["greedy"]["low"] > 0
    assert cell["winner"] is None
    assert "rests on a prior" in cell["decision"]["collect"]
