"""Exploration in some slots only."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Policy, Reals, Visit, select, update, wake
from slatelab.engine.random import Key, child


class SplitSlots(NamedTuple):
    """The exploiter's best go to its slots, and the explorer's best of the others to the rest. Both learn."""

    exploiter: Policy
    explorer: Policy
    explores: np.ndarray  # bool, by slot
    ranking: np.ndarray  # scratch, by slot
    taken: np.ndarray  # scratch, by candidate: False between visits

    @staticmethod
    def between(exploiter: Policy, explorer: Policy, explores: np.ndarray, candidates: int) -> "SplitSlots":
        ranking = np.zeros(len(explores), np.int32)
        return SplitSlots(exploiter, explorer, explores, ranking, np.zeros(candidates, np.bool_))

    def wake(self, day: Day) -> None:
        wake(self.exploiter, day)
        wake(self.explorer, day)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        ranking, rank = self.ranking[: len(slate)], 0
        select(self.exploiter, visit, ranking, child(key, 0))
        for slot in range(len(slate)):
            if not self.explores[slot]:
                slate[slot] = ranking[rank]
                self.taken[slate[slot]] = True
                rank += 1
        select(self.explorer, visit, ranking, child(key, 1))
        rank = 0
        for slot in range(len(slate)):
            if self.explores[slot]:
                while self.taken[ranking[rank]]:
                    rank += 1
                slate[slot] = ranking[rank]
                rank += 1
        for item in slate:
            self.taken[item] = False

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        update(self.exploiter, visit, slate, rewards)
        update(self.explorer, visit, slate, rewards)
