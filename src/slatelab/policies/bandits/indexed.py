"""A bandit that shows the candidates with the highest index."""

from typing import NamedTuple, Protocol

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Reals, Visit, wake
from slatelab.engine.kernels import hook
from slatelab.engine.random import Key, child
from slatelab.policies.bandits.observations import Observations, take_in
from slatelab.policies.top import Top, show_top, top_propensities

UNSEEN = 1e9  # the index of a candidate that has never been observed


class Index(Protocol):
    def indices(self, seen: Observations, visit: Visit, out: Reals, key: Key) -> None: ...


@hook
def indices(index: Index, seen: Observations, visit: Visit, out: Reals, key: Key) -> None:
    """Write the index of each of the visit's candidates."""
    raise NotImplementedError


class Indexed(NamedTuple):
    rule: Index
    seen: Observations
    top: Top
    is_random: bool  # its indices are drawn

    @staticmethod
    def of(index: Index, seen: Observations, briefing: Briefing, is_random: bool = False) -> "Indexed":
        return Indexed(index, seen, Top.over(briefing), is_random)

    def wake(self, day: Day) -> None:
        wake(self.seen, day)

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        indices(self.rule, self.seen, visit, out, child(key, 0))

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        indices(self.rule, self.seen, visit, self.top.scores, child(key, 0))
        show_top(self.top, self.top.scores, visit, slate, child(key, 1))

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        if self.is_random:
            return False
        indices(self.rule, self.seen, visit, self.top.scores, np.uint64(0))
        return top_propensities(self.top.scores, visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        take_in(self.seen, visit, slate, rewards)
