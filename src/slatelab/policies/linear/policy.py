"""A linear bandit as a policy of the engine: its arms are candidates, and it fills one slot."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Ids, Reals, Visit
from slatelab.engine.random import Key
from slatelab.policies.linear.bandit import Bandit, choose, covariance_trace, reinforce, see


class Linear(NamedTuple):
    bandit: Bandit
    columns: np.ndarray  # uint32: the visit's features that it reads
    arms: np.ndarray  # int32: 0, 1, 2, ...
    candidate_of: np.ndarray  # int32, by arm
    arm_of: np.ndarray  # int32, by candidate; -1 for one that it never shows

    @staticmethod
    def over(bandit: Bandit, columns: np.ndarray, chosen: np.ndarray, candidates: int) -> "Linear":
        """The policy whose arms are the `chosen` candidates."""
        arms, arm_of = np.arange(len(chosen), dtype=np.int32), np.full(candidates, -1, np.int32)
        arm_of[chosen] = arms
        return Linear(bandit, columns.astype(np.uint32), arms, chosen.astype(np.int32), arm_of)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        see(self.bandit, visit.features, self.columns)
        slate[0] = self.candidate_of[choose(self.bandit, self.arms, key)]

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        if self.arm_of[slate[0]] >= 0:
            see(self.bandit, visit.features, self.columns)
            reinforce(self.bandit, self.arm_of[slate[0]], rewards[0])

    def report_uncertainty(self, traces: Reals) -> None:
        for arm in self.arms:
            traces[self.candidate_of[arm]] = covariance_trace(self.bandit, arm)
