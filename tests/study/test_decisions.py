"""Verdicts, guardrails, tuning and stress tests."""

import pytest
from scipy import stats

import slatelab
from slatelab.stats.interval import Interval
from slatelab.study.analysis import comparison
from slatelab.study.analysis.stress import _flips_in_range

WORLD = {"kind": "feed", "seed": 4, "users": 100, "items": 40, "slate": 3}
GREEDY, RANDOM = {"kind": "greedy", "warmup_days": 1}, {"kind": "greedy", "epsilon": 1.0}


def cell_of(policies, **keys):
    return slatelab.run({"runs": 40, "days": 20, "world": WORLD, "policies": policies} | keys).summary[
        "cells"
    ][0]


def false_winners(studies, **keys):
    twins = {"a": GREEDY, "b": GREEDY | {"seed": 1}}
    study = {"runs": 8, "days": 2, "world": WORLD, "policies": twins, "vary": {"seed": list(range(studies))}}
    return sum(cell["winner"] is not None for cell in slatelab.run(study | keys).summary["cells"])


@pytest.mark.parametrize(
    "keys",
    [{}, pytest.param({"runs": 4, "max_runs": 16, "useful_lift": 1e-9}, marks=pytest.mark.slow)],
    ids=["fixed", "sequential"],
)
def test_twins_get_a_winner_at_most_one_time_in_twenty(keys):
    assert stats.binomtest(false_winners(400, **keys), 400, 0.05, alternative="greater").pvalue > 0.01


def test_the_twin_test_notices_narrow_intervals(monkeypatch):
    monkeypatch.setattr(comparison, "sampling_of", lambda *_: comparison.Sampling(error_rate=0.2))
    assert stats.binomtest(false_winners(200), 200, 0.05, alternative="greater").pvalue < 0.01


def test_the_three_verdicts():
    better = cell_of({"random": RANDOM, "greedy": GREEDY, "twin": GREEDY})
    assert (better["winner"], better["leaders"]) == (None, ["greedy", "twin"])
    assert (better["decision"]["action"], better["decision"]["policy"]) == ("test", "greedy")
    worse = cell_of({"greedy": GREEDY, "random": RANDOM})
    assert (worse["winner"], worse["decision"]["action"]) == ("greedy", "keep")
    unclear = cell_of({"a": GREEDY, "b": GREEDY | {"seed": 1}}, runs=2, useful_lift=1e-6)
    assert (unclear["winner"], unclear["decision"]["action"]) == (None, "cannot_tell")


def test_where_less_is_better_the_lowest_wins():
    assert cell_of({"greedy": GREEDY, "random": RANDOM}, metric="gini")["winner"] == "random"


def test_a_policy_that_breaks_a_guardrail_is_not_recommended():
    policies = {"random": RANDOM, "greedy": GREEDY, "half": GREEDY | {"epsilon": 0.5}}
    assert cell_of(policies)["winner"] == "greedy"
    cell = cell_of(policies, guardrails={"gini": {"max": 0.6}})
    assert [check["status"] for check in cell["guardrails"]] == ["holds", "broken", "holds"]
    assert cell["winner"] == cell["decision"]["policy"] == "half"


def test_the_break_even_day_is_where_the_cumulative_clicks_cross():
    policies = {"quick": {"kind": "greedy", "epsilon": 0.5}, "slow": {"kind": "greedy", "warmup_days": 5}}
    result = slatelab.run({"runs": 40, "days": 20, "world": WORLD, "policies": policies})
    days = (
        result.tables["days"].query("metric == 'clicks'").pivot(index="day", columns="policy", values="mean")
    )
    ahead = (days.slow - days.quick).cumsum()
    cost = result.summary["cells"][0]["decision"]["early_cost"]
    assert (cost["worst_day"], cost["break_even"]) == (5, ahead[ahead < 0].index.max() + 1)
    assert cost["days_lost"]["mean"] == pytest.approx(-ahead[5] / days.quick.loc[:5].mean())


def test_runs_are_added_until_the_verdict_is_clear():
    cell = cell_of({"a": GREEDY | {"epsilon": 0.3}, "b": GREEDY | {"epsilon": 0.2}}, runs=2, max_runs=1024)
    assert 2 < cell["runs"] < 1024
    assert cell["winner"] == "b"


def test_tuning_finds_the_better_setting_on_runs_of_its_own():
    tune = {"trials": 8, "runs": 8, "policies.b.epsilon": [0, 1], "policies.b.warmup_days": [1, 3]}
    cell = cell_of({"a": RANDOM, "b": RANDOM}, tune=tune)
    (tuned,) = cell["tuned"]
    epsilon, warmup = tuned["chosen"].values()
    assert (epsilon < 0.3, type(warmup)) == (True, int)
    assert (
        cell["lifts"]
        == cell_of({"a": RANDOM, "b": RANDOM | {"epsilon": epsilon, "warmup_days": warmup}})["lifts"]
    )


def test_stress_finds_a_flip_point_that_is_known():
    """The two are the same policy at an epsilon of 0.4."""
    policies = {"a": GREEDY | {"epsilon": 0.4}, "b": GREEDY | {"epsilon": 0.1}}
    stress = cell_of(policies, stress={"policies.b.epsilon": [0.1, 0.9], "world.users": [99, 101]})["stress"]
    weighty, slight = stress["sweeps"]
    (flip,) = weighty["flips"]
    assert (weighty["key"], slight["flips"]) == ("policies.b.epsilon", [])
    assert (flip["rival"], flip["side"], flip["clear"]) == ("a", "above", True)
    assert flip["low"] < 0.4 < flip["high"] < flip["low"] + 0.2
    assert stress["wins"]["b"]["low"] < 3 / 8 < stress["wins"]["b"]["high"]


def test_flips_of_a_lead_that_falls_and_rises():
    leads = [Interval(mean, mean - 0.5, mean + 0.5) for mean in (1, -1, 0.25)]
    below, above = _flips_in_range("rival", [0, 1, 2], leads)
    assert (below.side, below.clear, above.side, above.clear) == ("below", True, "above", False)
    assert [below.value, below.low, below.high, above.value] == pytest.approx(
        [0.5, 0.25, 0.75, 1.8], abs=0.005
    )
