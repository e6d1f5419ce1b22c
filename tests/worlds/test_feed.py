"""The feed world, against closed forms and values from an independent implementation."""

import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import slatelab
from slatelab.worlds.feed import tastes as tastes_module
from slatelab.worlds.feed.world import FeedSettings
from slatelab.worlds.slates.stage import gini

# policy, assumed steepness, further keys: clicks per visit, its standard error, items on the last day, Gini
CHECKS = {
    "greedy": ("greedy", 0, {}, 1.866, 0.004, 80, 0.912),
    "epsilon 0.02": ("greedy", 0, {"epsilon": 0.02}, 1.855, 0.004, 128, 0.869),
    "epsilon 0.10": ("greedy", 0, {"epsilon": 0.1}, 1.812, 0.005, 322, 0.735),
    "epsilon 0.30": ("greedy", 0, {"epsilon": 0.3}, 1.730, 0.004, 526, 0.523),
    "ucb": ("ucb", 0, {}, 1.744, 0.004, 600, 0.252),
    "thompson": ("thompson", 0, {}, 1.686, 0.004, 540, 0.404),
    "exploit_top": ("thompson", 0, {"exploit_top": 1}, 1.670, 0.004, 531, 0.426),
    "aware greedy": ("greedy", 1, {}, 2.029, 0.005, 11, 0.949),
    "aware thompson": ("thompson", 1, {}, 2.030, 0.002, 296, 0.753),
}


def runs_of(policy, runs=100, days=60, **world):
    study = {
        "runs": runs,
        "days": days,
        "world": {"kind": "feed", "seed": 9} | world,
        "policies": {"p": policy},
    }
    return slatelab.run(study).tables["runs"]


def agrees(values, expected, error):
    return abs(values.mean() - expected) <= 3 * math.hypot(values.sem(), error)


@pytest.mark.parametrize("name", CHECKS)
def test_check_values_of_the_policies(name):
    kind, steepness, keys, clicks, error, items, concentration = CHECKS[name]
    runs = runs_of({"kind": kind, "assumed_steepness": steepness, "warmup_days": 2} | keys)
    assert agrees(runs.clicks, clicks, error)
    assert agrees(runs.items_last_day, items, math.hypot(runs.items_last_day.sem(), 0.3))
    # The check values add 1 to each item's impressions, which scales the Gini by exactly this.
    assert agrees(runs.gini * 240_000 / 240_600, concentration, math.hypot(runs.gini.sem(), 0.0003))


@pytest.mark.parametrize(
    ("steepness", "kind", "clicks", "error"),
    [
        (0, "greedy", 6.979, 0.006),
        (0, "thompson", 6.964, 0.002),
        (2, "greedy", 0.894, 0.004),
        (2, "thompson", 0.885, 0.005),
    ],
)
def test_check_values_of_steepness(steepness, kind, clicks, error):
    runs = runs_of(
        {"kind": kind, "assumed_steepness": 0, "warmup_days": 2}, 60, clicks={"steepness": steepness}
    )
    assert agrees(runs.clicks, clicks, error)


def test_the_check_notices_a_wrong_belief_about_position():
    assert not agrees(
        runs_of({"kind": "greedy", "assumed_steepness": 0.3, "warmup_days": 2}).clicks, 1.866, 0.004
    )


def test_random_slates_and_the_best_fixed_slate_have_their_exact_values():
    runs = runs_of({"kind": "random"}, 50)
    assert agrees(runs.clicks, 1.471, 0.0003)
    assert agrees(runs.regret, 2.257 - 1.471, 0.0004)


def test_seed_9_gives_the_published_utilities():
    users, items, quality, _ = FeedSettings(kind="feed", seed=9).load().parts(1, 0, 0, 1).attraction(None)
    assert np.percentile(users @ items.T + quality, [10, 50, 90]) == pytest.approx(
        [-3.13, 0.01, 3.18], abs=0.005
    )


def test_a_world_too_large_for_a_table_gives_the_same_results(monkeypatch):
    with_table = runs_of({"kind": "ucb"}, 3, 5, items=3000)
    monkeypatch.setattr(tastes_module, "LARGEST_TABLE", 0)
    without = runs_of({"kind": "ucb"}, 3, 5, items=3000)
    assert without.clicks.tolist() == with_table.clicks.tolist()
    assert without.regret.tolist() == pytest.approx(with_table.regret.tolist(), abs=1e-5)


def test_the_best_slate_of_a_cascade_is_within_a_percent_of_an_exhaustive_search():
    world = {"kind": "feed", "seed": 3, "items": 12, "slate": 3, "clicks": {"model": "cascade"}}
    stage = FeedSettings.model_validate(world).load().stage(1, 0, 0, 1)
    table = stage.parts.attraction(None).table
    best = max((1 - (1 - table[list(slate)]).prod(axis=0)).mean() for slate in permutations(range(12), 3))
    assert 0.99 * best <= stage.best_clicks <= best + 1e-6


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=30).filter(any))
def test_gini_is_half_the_relative_mean_difference(amounts):
    amounts = np.array(amounts)
    assert gini(amounts) == pytest.approx(np.abs(amounts[:, None] - amounts).mean() / (2 * amounts.mean()))
