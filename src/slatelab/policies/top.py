"""Slates and exact propensities from a score for each of a visit's candidates. Ties break at random."""

from typing import Any, NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Reals, Visit, score_all, select, update, wake, with_offer
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child
from slatelab.policies.scan import Scan


class _Listed(NamedTuple):
    """Its items are places, and a visit's features are their scores."""

    unused: int = 0

    def score(self, visit: Visit, item: int, key: Key) -> float:
        return visit.features[np.uint32(item)]


class Top(NamedTuple):
    scores: Reals  # scratch for whoever fills it, by place among the visit's candidates
    places: Ids  # 0, 1, 2, ...
    scan: Scan

    @staticmethod
    def over(briefing: Briefing) -> "Top":
        widest = briefing.widest
        return Top(np.zeros(widest), np.arange(widest, dtype=np.int32), Scan.of(_Listed(), briefing.slots))


@kernel
def show_top(top: Top, scores: Reals, visit: Visit, slate: Ids, key: Key) -> None:
    select(top.scan, with_offer(visit, len(slate), top.places[: len(visit.candidates)], scores), slate, key)
    for slot in range(len(slate)):
        slate[slot] = visit.candidates[slate[slot]]


@kernel
def top_propensities(scores: Reals, visit: Visit, slate: Ids, out: Reals) -> bool:
    """Items that tie share their positions evenly."""
    for slot in range(len(slate)):
        found = above = tied = 0
        for place in range(len(visit.candidates)):
            found = max(found, place * (visit.candidates[place] == slate[slot]))
        for place in range(len(visit.candidates)):
            above += scores[place] > scores[found]
            tied += scores[place] == scores[found]
        out[slot] = (above <= slot < above + tied) / tied
    return True


class ByScores(NamedTuple):
    """Makes a policy of a state that has only `score_all`, and perhaps `wake` and `update`."""

    scorer: Any
    top: Top
    is_random: bool = False  # its scores are drawn

    def wake(self, day: Day) -> None:
        wake(self.scorer, day)

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        score_all(self.scorer, visit, out, child(key, 0))

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        score_all(self.scorer, visit, self.top.scores[: len(visit.candidates)], child(key, 0))
        show_top(self.top, self.top.scores, visit, slate, child(key, 1))

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        if self.is_random:
            return False
        score_all(self.scorer, visit, self.top.scores[: len(visit.candidates)], np.uint64(0))
        return top_propensities(self.top.scores, visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        update(self.scorer, visit, slate, rewards)
