"""A policy that scores every candidate of the visit and shows the best."""

from typing import NamedTuple, Protocol

import numpy as np

from slatelab.engine.contract import Day, Ids, Reals, Visit, propensities, update, wake
from slatelab.engine.kernels import hook
from slatelab.engine.random import Key, child, uniform


class Scorer(Protocol):
    def score(self, visit: Visit, item: int, key: Key) -> float: ...


@hook
def score(scorer: Scorer, visit: Visit, item: int, key: Key) -> float:
    """A candidate's score at this visit."""
    raise NotImplementedError


class Scan(NamedTuple):
    """The top of a scorer's scores. Ties break at random."""

    scorer: Scorer  # may have `wake`, `update` and `propensities`
    scores: np.ndarray  # scratch, by slot
    lots: np.ndarray  # scratch, by slot: what breaks ties

    @staticmethod
    def of(scorer: Scorer, slots: int) -> "Scan":
        return Scan(scorer, np.zeros(slots), np.zeros(slots))

    def wake(self, day: Day) -> None:
        wake(self.scorer, day)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        scores, lots, last = self.scores, self.lots, len(slate) - 1
        for index in range(len(visit.candidates)):
            item = visit.candidates[index]
            value = score(self.scorer, visit, item, child(key, 2 * index))
            if index > last and value < scores[last]:
                continue
            lot, place = uniform(child(key, 2 * index + 1)), min(index, last + 1)
            while place > 0 and (value, lot) > (scores[place - 1], lots[place - 1]):
                place -= 1
                if place < last:
                    slate[place + 1], scores[place + 1], lots[place + 1] = (
                        slate[place],
                        scores[place],
                        lots[place],
                    )
            if place <= last:
                slate[place], scores[place], lots[place] = item, value, lot

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        for index in range(len(out)):
            out[index] = score(self.scorer, visit, visit.candidates[index], child(key, 2 * index))

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        update(self.scorer, visit, slate, rewards)

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        return propensities(self.scorer, visit, slate, out)
