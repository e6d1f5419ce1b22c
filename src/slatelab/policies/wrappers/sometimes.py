"""Random slates for a share of the visits: epsilon and warm-up."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Policy, Reals, Visit, select, update, wake
from slatelab.engine.random import Key, child, uniform
from slatelab.policies.random import Uniform, mixed_propensities


class SometimesRandom(NamedTuple):
    inner: Policy
    random: Uniform
    chance: np.ndarray  # of a random slate, by day
    stream: int = -2  # below any that a ranker uses, so the ranker draws as it would unwrapped

    def wake(self, day: Day) -> None:
        wake(self.inner, day)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        stream: int = np.int64(self.stream)  # type: ignore[assignment]  # Python's own would not wrap around
        if uniform(child(key, stream)) < self.chance[visit.day]:
            select(self.random, visit, slate, child(key, stream - 1))
        else:
            select(self.inner, visit, slate, key)

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        return mixed_propensities(self.inner, self.chance[visit.day], visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        update(self.inner, visit, slate, rewards)
