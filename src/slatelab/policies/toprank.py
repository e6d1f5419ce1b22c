"""TopRank (Lattimore, Kveton, Li and Szepesvári, 2018, Algorithm 1)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.contract import Day, Ids, Reals, Visit
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.ordering import count_below, put_best_first
from slatelab.engine.random import Key, child, uniform
from slatelab.errors import InputError
from slatelab.policies.contract import Deployment
from slatelab.policies.top import Top, top_propensities
from slatelab.policies.wrappers.settings import RankerSettings
from slatelab.worlds.contract import Need

_C = 4 * math.sqrt(2 / math.pi) / math.erf(math.sqrt(2))
_MOST_PAIRS = 100_000_000


class Blocks(NamedTuple):
    """Shows the blocks in order, each shuffled. An item sinks below those that are known to be better."""

    starts: np.ndarray
    row: np.ndarray  # by candidate i: its pair with candidate j of the same query is at row[i] + j
    wins: np.ndarray  # by pair: visits at which i was clicked and j, of its block, was not
    beats: np.ndarray  # by pair: i is known to be better
    block: np.ndarray  # by candidate, from 0
    clicked: np.ndarray  # scratch, by candidate
    level: float  # ln(c / delta)
    top: Top

    def wake(self, day: Day) -> None:
        for new in day.arrived:
            query = count_below(self.starts, new + 1) - 1
            for other in range(self.starts[query], self.starts[query + 1]):
                self.wins[self.row[new] + other] = self.wins[self.row[other] + new] = 0
                self.beats[self.row[new] + other] = self.beats[self.row[other] + new] = False
            _partition(self, query)

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        _score(self, visit, out)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        for place in range(len(visit.candidates)):
            self.top.scores[place] = (
                uniform(child(key, place)) - self.block[np.uint32(visit.candidates[place])]
            )
        put_best_first(visit.candidates, self.top.scores, len(visit.candidates), slate)

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        _score(self, visit, self.top.scores)
        return top_propensities(self.top.scores, visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        learned = False
        for slot in range(len(slate)):
            self.clicked[slate[slot]] = rewards[slot] > 0
        for item in slate:
            for other in range(self.starts[visit.query], self.starts[visit.query + 1] * self.clicked[item]):
                if self.block[other] == self.block[item] and not self.clicked[other]:
                    learned |= _win(self, item, other)
        for item in slate:
            self.clicked[item] = False
        if learned:
            _partition(self, visit.query)


@kernel
def _score(policy: Blocks, visit: Visit, out: Reals) -> None:
    for place in range(len(visit.candidates)):
        out[place] = -policy.block[visit.candidates[place]]


@kernel
def _win(policy: Blocks, item: int, other: int) -> bool:
    """Whether it shows that the item is the better of the two."""
    pair = policy.row[item] + other
    policy.wins[pair] += 1
    wins, losses = float(policy.wins[pair]), float(policy.wins[policy.row[other] + item])
    needed = max(wins - losses, 0.0) ** 2 / (2 * (wins + losses)) - policy.level
    policy.beats[pair] = needed >= 0 and needed >= math.log(wins + losses) / 2
    return policy.beats[pair]


@cold_kernel
def _partition(policy: Blocks, query: int) -> None:
    """An item's block is the length of the longest chain of items that beat it."""
    first, end, moved = policy.starts[query], policy.starts[query + 1], True
    for item in range(first, end):
        policy.block[item] = 0
    while moved:
        moved = False
        for item in range(first, end):
            for other in range(first, end):
                if policy.beats[policy.row[item] + other] and policy.block[other] <= policy.block[item]:
                    policy.block[other], moved = policy.block[item] + 1, True


class TopRankSettings(RankerSettings):
    """Sorts items by comparing their clicks in pairs. It assumes no one click model, and starts cold."""

    delta: float = Field(1e-5, gt=0, lt=1)
    """The chance of ordering a pair wrongly. The paper takes 1 over the number of visits."""

    exact = impersonal = True

    def needs(self) -> dict[Need, str]:
        return super().needs() | {Need.WHOLE_QUERIES: self.kind, Need.OWN_PAGES: self.kind}

    def ranker(self, stage: Deployment) -> Blocks:
        briefing, query = stage.briefing, stage.briefing.query_of
        sizes = np.diff(briefing.starts)[query]
        if (pairs := int(sizes.sum())) > _MOST_PAIRS:
            raise InputError(
                f"toprank would compare {pairs:,} pairs of items, and the limit is {_MOST_PAIRS:,}"
            )
        return Blocks(
            briefing.starts,
            np.cumsum(sizes) - sizes - briefing.starts[query],
            np.zeros(pairs, np.int32),
            np.zeros(pairs, np.bool_),
            np.zeros(len(query), np.int32),
            np.zeros(len(query), np.bool_),
            math.log(_C / self.delta),
            Top.over(briefing),
        )


SETTINGS = TopRankSettings
