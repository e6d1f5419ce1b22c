"""Uniform random slates."""

from typing import NamedTuple, Self

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Ids, Policy, Reals, Visit, propensities
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, below, child
from slatelab.policies.contract import Deployment, PolicySettings


class Uniform(NamedTuple):
    """The first steps of a Fisher-Yates shuffle, which are then undone."""

    places: np.ndarray  # 0, 1, 2, ... between visits
    swaps: np.ndarray  # scratch, by slot

    @staticmethod
    def over(briefing: Briefing) -> "Uniform":
        return Uniform(np.arange(briefing.widest, dtype=np.uint32), np.zeros(briefing.slots, np.uint32))

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        for slot in range(len(slate)):
            other = self.swaps[slot] = slot + below(child(key, slot), len(visit.candidates) - slot)
            slate[slot] = visit.candidates[self.places[other]]
            self.places[other] = self.places[slot]
        for slot in range(len(slate)):
            self.places[self.swaps[slot]] = self.swaps[slot]

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        for slot in range(len(slate)):
            out[slot] = 1 / len(visit.candidates)
        return True


@kernel
def mixed_propensities(policy: Policy, share: float, visit: Visit, slate: Ids, out: Reals) -> bool:
    """Those of a policy that gives way to uniform slates with this chance."""
    if share < 1 and not propensities(policy, visit, slate, out):
        return False
    for slot in range(len(slate)):
        out[slot] = share / len(visit.candidates) + ((1 - share) * out[slot] if share < 1 else 0.0)
    return True


class RandomSettings(PolicySettings):
    """A uniform random slate at every visit."""

    actions = "any"
    exact = impersonal = fixed = True

    def as_taught_by_log(self) -> Self:
        return self

    def build(self, stage: Deployment) -> Uniform:
        return Uniform.over(stage.briefing)


SETTINGS = RandomSettings
