"""A bandit that shows the candidates with the highest index."""

from typing import NamedTuple, Protocol

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Reals, Visit, wake
from slatelab.engine.kernels import hook
from slatelab.engine.random import Key
from slatelab.policies.bandits.observations import Observations, take_in
from slatelab.policies.top import ByScores, Top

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

    @staticmethod
    def of(index: Index, seen: Observations, briefing: Briefing, is_random: bool = False) -> ByScores:
        return ByScores(Indexed(index, seen), Top.over(briefing), is_random)

    def wake(self, day: Day) -> None:
        wake(self.seen, day)

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        indices(self.rule, self.seen, visit, out, key)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        take_in(self.seen, visit, slate, rewards)
