"""Purchases and order values in a fitted world."""

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab.stats.regression import RegressedRates

PAGES = 20_000
CLICK, BUY, PRICE = np.array([0.6, 0.5, 0.3, 0.2]), np.array([0.1, 0.3, 0.3, 0.2]), np.array([5, 10, 60, 20])


@pytest.fixture(scope="module")
def world():
    rng = np.random.default_rng(0)
    item = rng.integers(4, size=PAGES)
    click = rng.random(PAGES) < CLICK[item]
    purchase = click & (rng.random(PAGES) < BUY[item])
    revenue = purchase * PRICE[item] * rng.gamma(2, 1 / 2, PAGES)
    log = pd.DataFrame({"item_id": item, "click": click, "purchase": purchase, "revenue": revenue})
    return {"kind": "log", "path": log.assign(margin=0.3 * revenue - 2 * purchase, randomised=True)}


def test_purchases_are_drawn_and_their_values_keep_their_spread(world):
    study = {"days": 40, "world": world, "policies": {"random": {"kind": "random"}}}
    log = slatelab.export_log(study)
    item, bought = log.item_ids[log.item].astype(int), log.purchase > 0
    assert set(log.purchase) == {0, 1}
    assert log.click[bought].all()
    assert not log.revenue[~bought].any()
    assert np.bincount(item, bought) / np.bincount(item, log.click) == pytest.approx(BUY, abs=0.04)
    luck = log.revenue[bought] / PRICE[item[bought]]
    assert [luck.mean(), luck.std()] == pytest.approx([1, np.sqrt(1 / 2)], rel=0.12)
    assert np.corrcoef(log.revenue[bought], log.margin[bought])[0, 1] > 0.95
    assert log.margin.min() < 0


@pytest.mark.parametrize("start", ["log", "cold"])
def test_a_policy_follows_the_reward_that_it_is_given(world, start):
    policies = {
        name: {"kind": "thompson", "reward": name, "start": start}
        for name in ("clicks", "purchases", "revenue")
    }
    study = {"days": 10, "world": world, "policies": policies}
    logs = [slatelab.export_log(study, name, draws=1) for name in policies]
    assert [log.item_ids[np.bincount(log.item[-1000:]).argmax()] for log in logs] == ["0", "1", "2"]


def test_a_policy_that_counts_refuses_a_margin_below_zero(world):
    with pytest.raises(slatelab.InputError, match="margin below 0"):
        slatelab.run({"world": world, "policies": {"a": {"kind": "greedy", "reward": "margin"}}})


def test_an_item_that_never_sold_is_priced_by_its_features():
    rng = np.random.default_rng(0)
    size, unit = rng.normal(size=(200, 1)), rng.integers(150, size=2000)
    value = 20 * np.exp(0.7 * size[:, 0])
    rates = RegressedRates.of(value[unit] * rng.gamma(4, 1 / 4, 2000), np.ones(2000), unit, size, "gamma")
    assert rates.mean[150:] == pytest.approx(value[150:], rel=0.1)
