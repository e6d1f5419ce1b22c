"""Verdicts from a log: what they rest on, and when they are withheld."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import slatelab
from benchmarks.hidden_worlds import Hidden
from slatelab.logs.write import write_log
from slatelab.stats.interval import Interval
from slatelab.study.analysis import findings as running
from slatelab.study.analysis.cross_check import CrossCheck
from slatelab.worlds.log import loading
from slatelab.worlds.log.model import solver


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


@pytest.fixture
def log(study):
    return slatelab.read_log(study["world"]["path"])


def with_log(study, log, **world):
    return study | {"world": study["world"] | {"path": log, **world}}


@pytest.fixture
def offers(study, tmp_path):
    """The log's items, and 20 that it never showed."""
    queries = slatelab.read_log(study["world"]["path"]).query_ids
    rows = [f"{query},{item}" for query in queries for item in (f"new{n}" for n in range(20))]
    header = "query,item_id" if len(queries) > 1 else "unused,item_id"
    (tmp_path / "offers.csv").write_text(
        "\n".join([header, *rows, *(f"{q},i{n}" for q in queries for n in range(100))])
    )
    return str(tmp_path / "offers.csv")


def test_a_lead_that_rests_on_unseen_items_names_no_winner(study, log, offers):
    study = with_log(study, replace(log, randomised=None))  # marked pages would refute the list
    changes = {
        "world.candidates": offers,
        "world.unseen_quality": 50.0,
        "policies.greedy.kind": "thompson",
    }
    cell = slatelab.run(study, set=changes | {"runs": 16, "off_policy": False}).summary["cells"][0]
    assert cell["lifts"]["greedy"]["low"] > 0
    assert cell["winner"] is None
    assert "rests on a prior" in cell["decision"]["collect"]


def test_new_items_among_the_candidates_leave_the_lift_as_it_was(study, offers):
    """A frozen greedy ranker never tries them."""
    frozen = {"policies.greedy.frozen": True, "off_policy": False}
    before, after = (
        slatelab.run(study, set=frozen | more).summary["cells"][0]["lifts"]["greedy"]
        for more in ({}, {"world.candidates": offers})
    )
    assert before["low"] < after["mean"] < before["high"]


def test_varying_pages_of_unknown_origin_give_a_wide_interval_and_no_second_opinion(study, log):
    unmarked = replace(log, randomised=None)
    stated, unknown = (
        slatelab.run(with_log(study, unmarked, incumbent_knows=knows)).summary["cells"][0]
        for knows in ("query", None)
    )
    narrow, wide = stated["lifts"]["greedy"], unknown["lifts"]["greedy"]
    assert wide["low"] < narrow["low"] < narrow["high"] < wide["high"]
    assert wide["high"] - wide["low"] > 3 * (narrow["high"] - narrow["low"])
    assert stated["winner"] == "greedy"
    assert ("off_policy" in stated, "off_policy" in unknown) == (True, False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("vary", [{}, {"vary": {"world.visits_per_day": [100, 200]}}], ids=["one", "sweep"])
@pytest.mark.parametrize("fault", ["does not reproduce", "had not converged"])
def test_an_unsound_world_gives_no_lift_anywhere(study, log, fault, vary, monkeypatch, tmp_path, capsys):
    log = replace(
        log, segment=np.arange(log.pages, dtype=np.int32) % 2, segment_ids=np.array(["a", "b"], object)
    )
    if fault == "had not converged":
        monkeypatch.setattr(solver, "MAX_ITERATIONS", 3)
        monkeypatch.setattr(loading, "_recent", {})
    else:  # half of the held-out pages lose their clicks
        log = replace(log, click=log.click * (log.page_of_row < 0.9 * log.pages).astype(np.int32))
    asked = {"runs": 8, "guardrails": {"gini": {"max_lift": 0.1}}, "stress": {}, "ab_test": {}} | vary
    result = slatelab.run(with_log(study, log) | asked, out=tmp_path)
    result.export(tmp_path / "export")
    for cell in json.loads((tmp_path / "result.json").read_text())["cells"]:
        assert cell["lifts"]["greedy"] == {"mean": None, "low": None, "high": None}
        assert (cell["winner"], cell["leaders"], cell["decision"]["action"]) == (None, [], "cannot_tell")
        assert fault in cell["decision"]["collect"]
        assert cell["decision"]["early_cost"] is None
        assert not {"groups", "stress", "ab_test", "off_policy"} & set(cell)
    assert result.tables["lifts"][["mean", "low", "high"]].isna().all(axis=None)

    result.show()
    assert fault in " ".join(capsys.readouterr().out.split())
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"\bnan\b|% over logged|lift over logged, %", page)
    tables = [pd.read_csv(path, keep_default_na=False) for path in tmp_path.glob("export/*groups*.csv")]
    assert {lift for table in tables for lift in table.query("policy == 'greedy'").lift} == {"n/a"}
