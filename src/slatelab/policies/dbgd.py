"""Dueling bandit gradient descent (Yue and Joachims, 2009), by team draft (Radlinski et al., 2008)."""

import math
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from slatelab.engine.contract import OFFLINE, Ids, Reals, Visit
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.ordering import holds
from slatelab.engine.random import Key, child, normal, uniform
from slatelab.policies.contract import Deployment
from slatelab.policies.linear.ridge import add_scaled
from slatelab.policies.ranking.documents import (
    Documents,
    LinearRankerSettings,
    is_noted,
    note_slate,
    score_each,
)
from slatelab.policies.top import Top, show_top
from slatelab.worlds.contract import Need


class Duel(NamedTuple):
    """Its memo holds the slate, each slot's team, and the two halves of the key of the direction."""

    documents: Documents
    weights: np.ndarray
    exploration: float
    rate: float
    memo: tuple[int, int]
    top: Top
    rival: np.ndarray  # scratch: weights
    rankings: np.ndarray  # scratch (2, slots)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        if visit.request == OFFLINE:
            _rank(self, self.weights, visit, slate, key)
            return
        memo, slots, direction = (
            visit.memo[self.memo[0] : self.memo[1]],
            self.rankings.shape[1],
            child(key, 0),
        )
        scale = self.exploration * _draw_direction(self.rival, direction)
        for index in range(len(self.rival)):
            self.rival[index] = self.weights[index] + scale * self.rival[index]
        _rank(self, self.weights, visit, self.rankings[0][: len(slate)], child(key, 1))
        _rank(self, self.rival, visit, self.rankings[1][: len(slate)], child(key, 2))
        _draft(self.rankings, slate, memo[slots:], child(key, 3))
        note_slate(slate, memo)
        memo[2 * slots], memo[2 * slots + 1] = direction >> np.uint64(32), direction & np.uint64(2**32 - 1)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        memo, slots, lead = visit.memo[self.memo[0] : self.memo[1]], self.rankings.shape[1], 0.0
        for slot in range(len(slate)):
            lead += rewards[slot] * (2 * memo[slots + slot] - 1)
        if lead > 0 and is_noted(slate, memo):
            direction = np.uint64(memo[2 * slots]) << np.uint64(32) | np.uint64(memo[2 * slots + 1])
            add_scaled(self.weights, self.rate * _draw_direction(self.rival, direction), self.rival)


@kernel
def _draw_direction(out: np.ndarray, key: Key) -> float:
    """Returns the factor that gives it the length 1."""
    squares = 0.0
    for index in range(len(out)):
        out[index] = value = normal(child(key, index))
        squares += value * value
    return 1 / math.sqrt(squares)


@cold_kernel
def _rank(policy: Duel, weights: np.ndarray, visit: Visit, slate: Ids, key: Key) -> None:
    score_each(policy.documents, weights, visit, visit.candidates, policy.top.scores)
    show_top(policy.top, policy.top.scores, visit, slate, key)


@kernel
def _draft(rankings: np.ndarray, slate: Ids, teams: Reals, key: Key) -> None:
    """A coin says which team picks first in each round. Each picks its best item that is still free."""
    team = 0
    for slot in range(len(slate)):
        team, rank = 1 - team if slot % 2 else int(uniform(child(key, slot)) < 0.5), 0
        while holds(slate, slot, rankings[team, rank]):
            rank += 1
        slate[slot], teams[slot] = rankings[team, rank], team


class DbgdSettings(LinearRankerSettings):
    """Interleaves its linear ranker with one a random step away, and moves toward that if it wins."""

    exploration: float = Field(1.0, gt=0, le=1e6)
    """The distance to the rival."""
    learning_rate: float = Field(0.01, gt=0, le=1e6)
    """The length of a step."""

    @model_validator(mode="after")
    def _interleaves(self) -> Self:
        if self.has_rules or self._rearranges:
            raise ValueError(
                "dbgd learns only from whole pages that it interleaved, so nothing may rearrange them"
            )
        return self

    def needs(self) -> dict[Need, str]:
        return super().needs() | {Need.OWN_PAGES: self.kind}

    def ranker(self, stage: Deployment) -> Duel:
        briefing, documents = stage.briefing, self.documents(stage.briefing)
        return Duel(
            documents,
            documents.weights(),
            self.exploration,
            self.learning_rate,
            stage.reserve_memo(2 * briefing.slots + 2),
            Top.over(briefing),
            documents.weights(),
            np.zeros((2, briefing.slots), np.int32),
        )


SETTINGS = DbgdSettings
