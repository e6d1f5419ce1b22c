"""The A/B plan, against closed forms and against splitting a log's own users at random."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import slatelab
from slatelab.stats.power import LogNoise
from slatelab.study.analysis.ab_test import plan_ab_test
from slatelab.study.execution.runner import Runner
from slatelab.study.file.settings import AbTest
from slatelab.worlds.contract import WorldSettings

Z = stats.norm.ppf([0.975, 0.8]).sum()
FEED = {"kind": "feed", "seed": 4, "users": 400, "items": 40, "slate": 3}
GREEDY, RANDOM = {"kind": "greedy", "warmup_days": 1}, {"kind": "greedy", "epsilon": 1.0}
ITEMS, SLOTS = 12, 3


def visits(rng, users, days, per_day):
    """Returning users of unequal keenness, and rare orders of uneven size."""
    keenness, habit = rng.gamma(1.5, 1 / 1.5, users), rng.lognormal(0, 0.6, users)
    user = rng.choice(users, days * per_day, p=habit / habit.sum())
    item = rng.random((len(user), ITEMS)).argsort(axis=1)[:, :SLOTS]
    click = rng.random(item.shape) < np.linspace(0.03, 0.2, ITEMS)[item] * keenness[user, None]
    page = np.repeat(np.arange(len(user)), SLOTS)
    columns = {
        "request_id": page,
        "user_id": user[page],
        "timestamp": 1_700_006_400 + page * 86_400 // per_day,
        "item_id": item.ravel(),
        "position": np.tile(np.arange(1, SLOTS + 1), len(user)),
        "click": click.ravel(),
        "revenue": (click * (rng.random(item.shape) < 0.1) * rng.lognormal(3, 0.9, item.shape)).ravel(),
    }
    return pd.DataFrame(columns).assign(randomised=True)


def by_splitting(log, column, share=0.5):
    """The detectable lift, from the spread of 2,000 A/A tests."""
    users = log.groupby("user_id").agg(amount=(column, "sum"), pages=("request_id", "nunique"))
    lot = np.random.default_rng(1).random((2000, len(users)))
    first, second = ((arm @ users.amount) / (arm @ users.pages) for arm in (lot < share, lot >= 1 - share))
    return Z * np.std(first - second) / np.mean(second)


def first_days(log, days):
    return log[log.timestamp < log.timestamp.min() + days * 86_400]


@pytest.fixture(scope="module")
def long_log():
    return visits(np.random.default_rng(0), 1500, 48, 1500)


def cell_from(log, **keys):
    policies = {"logged": {"kind": "logged"}, "best": {"kind": "greedy", "frozen": True}}
    world = {"kind": "log", "path": log, "visits_per_day": 500}
    study = {"runs": 32, "world": world, "policies": policies, "off_policy": False, "ab_test": {}}
    return slatelab.run(study | keys).summary["cells"][0]


@pytest.mark.parametrize(("metric", "column"), [("clicks", "click"), ("revenue", "revenue")])
@pytest.mark.parametrize("days", [4, 12, 48], ids=["shorter than the log", "as long", "far longer"])
def test_the_detectable_lift_is_that_of_splitting_the_logs_users(long_log, metric, column, days):
    plans = cell_from(first_days(long_log, 12), days=days, metric=metric)["ab_test"]
    assert [plan["share"] for plan in plans] == [0.1, 0.25, 0.5]
    for plan in plans:
        assert (plan["visits_per_day"], plan["variance_from"]) == (1500, "users")
        wanted = by_splitting(first_days(long_log, days), column, plan["share"])
        assert plan["detectable_lift"] == pytest.approx(wanted, rel=0.25)


def test_a_plan_that_takes_visits_for_independent_is_caught(long_log):
    log = first_days(long_log, 12)
    plan = cell_from(log.drop(columns="user_id"), days=12)["ab_test"][-1]
    assert (plan["variance_from"], plan["cuped"]) == ("visits", None)
    assert plan["detectable_lift"] < 0.75 * by_splitting(log, "click")
    clicks = log.groupby("request_id").click.sum()
    assert plan["detectable_lift"] == pytest.approx(Z * 2 * clicks.sem() / clicks.mean(), rel=0.1)


def test_the_days_go_past_the_studys_and_are_none_where_only_more_users_would_do(long_log):
    log = first_days(long_log, 12)
    near, far = (cell_from(log, days=1, useful_lift=lift)["ab_test"][-1] for lift in (0.17, 0.02))
    assert near["days"] > 1
    assert by_splitting(first_days(long_log, near["days"]), "click") == pytest.approx(0.17, rel=0.15)
    assert far["days"] is None
    more = cell_from(log, days=1, useful_lift=0.02, ab_test={"visits_per_day": 150_000})["ab_test"][-1]
    assert more["detectable_lift"] == pytest.approx(far["detectable_lift"] / 10)
    assert more["days"]


def test_cuped_saves_what_the_plan_says(long_log):
    before, test = first_days(long_log, 12), long_log[long_log.request_id.between(18_000, 36_000 - 1)]
    plan = cell_from(first_days(long_log, 24), days=12)["ab_test"][-1]
    lift = slatelab.readout(test.assign(arm=test.user_id % 2), "0", before=before).lifts["1"]["clicks"]
    assert plan["cuped"]["detectable_lift"] < 0.75 * plan["detectable_lift"]
    assert plan["cuped"]["detectable_lift"] == pytest.approx(Z * (lift.high - lift.low) / 3.92, rel=0.2)


def test_over_the_logs_own_length_the_variance_is_the_clustered_one():
    rng = np.random.default_rng(0)
    user, day = rng.integers(200, size=5000), rng.random(5000) * 10
    amounts = rng.poisson(rng.gamma(2, 1, 200)[user]) * 1.0
    clustered = (np.bincount(user, amounts - amounts.mean()) ** 2).sum() / amounts.sum() ** 2
    assert LogNoise.of(amounts, user, day, 10).plain.variance(np.array([10])) == pytest.approx(clustered)


def feed_cell(policies, world=FEED, **keys):
    return slatelab.run({"runs": 16, "world": world, "policies": policies} | keys).summary["cells"][0]


def test_the_simulated_plan_matches_the_closed_form_for_independent_visits():
    """With one random slot every visit is a coin toss at about one half, whoever the user is."""
    world, test = FEED | {"items": 2000, "slate": 1}, {"shares": [0.125, 0.5], "runs": 400}
    cell = feed_cell(
        {"a": RANDOM, "b": RANDOM | {"epsilon": 0.999}}, world, ab_test=test, useful_lift=1e-4, days=30
    )
    rate = cell["policies"]["a"]["clicks"]["mean"]
    for plan in cell["ab_test"]:
        error = np.sqrt(2 * (1 - rate) / rate / (400 * plan["share"] * 30))
        assert plan["detectable_lift"] == pytest.approx(Z * error, rel=0.12)


def test_the_spread_between_worlds_is_no_part_of_a_tests_error():
    """Three fixed items beat random ones in some worlds, and lose in others."""
    scores = pd.DataFrame({"item_id": [0, 1, 2], "score": [3, 2, 1]})
    policies = {"random": {"kind": "random"}, "fixed": {"kind": "scores", "path": scores}}

    def detectable(world):
        comparison = (
            slatelab.run({"runs": 8, "world": world, "policies": policies, "days": 6})._cells[0].comparison
        )
        return plan_ab_test(comparison, "fixed", AbTest(shares=[0.5]), Runner())[0].detectable_lift

    drawn = {key: FEED[key] for key in FEED if key != "seed"}
    wanted = np.sqrt(np.mean([detectable(FEED | {"seed": seed}) ** 2 for seed in range(8)]))
    assert detectable(drawn) == pytest.approx(wanted, rel=0.25)
    with patch.object(WorldSettings, "instances", lambda self, count: [self]):
        assert detectable(drawn) > 1.5 * wanted


def test_a_learner_on_a_small_share_learns_less():
    """With many users, since on a share of very few a learner gains by fitting just their tastes."""
    world, test = FEED | {"users": 2000}, {"shares": [0.03, 0.5], "runs": 400}
    small, large = feed_cell({"random": RANDOM, "greedy": GREEDY}, world, ab_test=test, days=3)["ab_test"]
    assert small["expected_lift"]["high"] < large["expected_lift"]["low"]


def test_a_rejected_policy_gets_no_plan():
    cell = feed_cell({"greedy": GREEDY, "random": RANDOM}, ab_test={}, days=6)
    assert cell["decision"]["action"] == "keep"
    assert "ab_test" not in cell
