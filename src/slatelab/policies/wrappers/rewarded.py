"""A policy that learns from purchases, revenue or margin in place of clicks."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import PastTraffic
from slatelab.engine.contract import Day, Ids, Policy, Reals, Visit, propensities, select, update, wake
from slatelab.engine.kernels import forwarding
from slatelab.engine.random import Key
from slatelab.errors import InputError


class Rewarded(NamedTuple):
    inner: Policy
    earned: Reals  # by slot: the world writes here what the last page earned
    unit: float
    rewards: Reals  # scratch

    def wake(self, day: Day) -> None:
        wake(self.inner, day)

    @forwarding
    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        select(self.inner, visit, slate, key)

    @forwarding
    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        return propensities(self.inner, visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        for slot in range(len(slate)):
            self.rewards[slot] = self.earned[slot] / self.unit
        update(self.inner, visit, slate, self.rewards[: len(slate)])


def unit_for_counting(amounts: np.ndarray, name: str) -> float:
    """In this unit a sum of amounts has a variance equal to its mean, as a count of clicks does."""
    if amounts.min() < 0:
        raise InputError(
            f"reward: some orders have a {name} below 0, which only a model or a linear bandit can take"
        )
    return float(amounts @ amounts / amounts.sum())


def rewarded_past(past: PastTraffic, name: str, unit: float) -> PastTraffic:
    """The log with these amounts in the place of its clicks."""
    assert past.money
    candidate, amounts = past.money(name)

    def counts(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        trials = past.counts(weights)[1]
        return np.bincount(candidate, amounts, len(trials)) / unit, trials

    def impressions() -> dict[str, np.ndarray]:
        return past.impressions() | {"reward": amounts / unit}

    return past._replace(counts=counts, impressions=impressions, reward=name)
