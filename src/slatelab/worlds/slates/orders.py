"""What clicks go on to buy: purchases are drawn, and so are their values."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Page, Reals
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, below, child, uniform


class Spending(NamedTuple):
    """An order's amount is its item's mean, plus its item's scale times the luck of one logged order."""

    purchases: np.ndarray = np.zeros(0)  # by candidate, per click
    means: np.ndarray = np.zeros((0, 0))  # (candidates, metrics), per purchase
    scales: np.ndarray = np.zeros((0, 0))
    luck: np.ndarray = np.zeros((0, 0))  # (orders, metrics), of mean 0


class Orders(NamedTuple):
    spending: Spending
    earned: np.ndarray  # (metrics, slots): by the last page
    key: Key


@kernel
def buy(orders: Orders, page: Page, number: int, outcomes: Reals) -> None:
    """Adds to two outcomes for each metric: the amount drawn, and the amount expected of the page."""
    spending, earned = orders.spending, orders.earned
    for slot in range(len(page.slate)):
        candidate, key = np.uint32(page.slate[slot]), child(child(orders.key, number), slot)
        rate = spending.purchases[candidate]
        expected = page.attention[slot] * page.attraction[slot] * rate
        for metric in range(len(earned)):
            earned[metric, slot] = 0.0
            outcomes[2 * metric + 1] += expected * spending.means[candidate, metric]
        for order in range(int(rate + uniform(child(key, 0))) if page.rewards[slot] else 0):
            luck = spending.luck[below(child(key, 1 + order), len(spending.luck))]
            for metric in range(len(earned)):
                amount = spending.means[candidate, metric] + spending.scales[candidate, metric] * luck[metric]
                earned[metric, slot] += amount
                outcomes[2 * metric] += amount
