"""Oracles read the world's hidden attractions. They show what there is to gain, and never win a study."""

from typing import Literal, NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Page, Visit, arrive
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key
from slatelab.policies.contract import Deployment, PolicySettings
from slatelab.policies.top import Top, show_top, top_propensities
from slatelab.worlds.attraction import Truth, attract_all

_POLLED_VISITS = 500


class Oracle(NamedTuple):
    world: Truth
    polls_until: int  # the last day on whose morning it polls the visitors
    sums: np.ndarray  # by candidate: its attraction to the visitors who were polled, and how many they were
    polled: np.ndarray
    opening: np.ndarray  # one number: that of the day's first visit
    top: Top
    page: Page  # scratch

    def wake(self, day: Day) -> None:
        first, sample = self.opening[0], min(day.visits, _POLLED_VISITS)
        self.opening[0] += day.visits
        if day.number > self.polls_until:
            return
        for item in range(len(self.sums)):
            self.sums[item], self.polled[item] = 0.0, 0
        for index in range(sample):
            turn = index * day.visits // sample
            visit = arrive(self.world, first + turn, day.number, turn)
            attract_all(self.world, visit, self.page, self.top.scores)
            for place in range(len(visit.candidates)):
                self.sums[visit.candidates[place]] += self.top.scores[place]
                self.polled[visit.candidates[place]] += 1

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        _score(self, visit)
        show_top(self.top, self.top.scores, visit, slate, key)

    def propensities(self, visit: Visit, slate: Ids, out: np.ndarray) -> bool:
        _score(self, visit)
        return top_propensities(self.top.scores, visit, slate, out)


@kernel
def _score(oracle: Oracle, visit: Visit) -> None:
    scores, unpolled = oracle.top.scores, False
    for item in visit.candidates:
        unpolled |= oracle.polled[item] == 0
    if unpolled:
        attract_all(oracle.world, visit, oracle.page, scores)
    for place in range(len(visit.candidates) if oracle.polls_until >= 0 else 0):
        item = visit.candidates[place]
        scores[place] = oracle.sums[item] / oracle.polled[item] if oracle.polled[item] else scores[place]


class OracleSettings(PolicySettings):
    """The truly most attractive items, the best first. It plans no further than the visit."""

    oracle = exact = True

    knows: Literal["user", "population"] = "user"
    """`user`: what attracts this visitor now. `population`: what attracts the day's visitors on average, from
    500 of them; no policy that shows everyone the same can know more."""

    def build(self, stage: Deployment) -> Oracle:
        briefing, size = stage.briefing, stage.briefing.candidates
        assert stage.truth
        polls_until = -1 if self.knows == "user" else 0 if self.frozen or stage.static else briefing.days
        tallies = np.zeros(size), np.zeros(size, np.int32), np.zeros(1, np.int64)
        return Oracle(stage.truth, polls_until, *tallies, Top.over(briefing), Page.empty(briefing.slots))


SETTINGS = OracleSettings
