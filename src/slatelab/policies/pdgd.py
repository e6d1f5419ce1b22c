"""Pairwise differentiable gradient descent (Oosterhuis and de Rijke, 2018, Algorithm 1)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.contract import OFFLINE, Ids, Reals, Visit
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.ordering import put_best_first
from slatelab.engine.random import Key, child, exponential
from slatelab.policies.contract import Deployment
from slatelab.policies.ranking.documents import (
    Documents,
    LinearRankerSettings,
    is_noted,
    note_slate,
    score_each,
    step,
)
from slatelab.policies.top import Top, show_top

_LEAST = 1e-150  # of the best candidate's weight


class Pdgd(NamedTuple):
    """Its memo holds the slate, the weight of each item on it, and that of all the others."""

    documents: Documents
    weights: np.ndarray
    rate: np.ndarray  # one number
    decay: float
    sharpness: float
    memo: tuple[int, int]
    top: Top
    odds: Reals  # scratch, by place
    left: Reals  # scratch, by slot: the weight that was left to draw from
    steps: Reals  # scratch, by slot, like the next
    places: Ids

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        """Sorted, they are a draw of its ranking."""
        score_each(self.documents, self.weights, visit, visit.candidates, out)
        for place in range(len(out) if visit.request != OFFLINE else 0):
            out[place] = self.sharpness * out[place] - math.log(exponential(child(key, place)))

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        size, scores = len(visit.candidates), self.top.scores
        if visit.request == OFFLINE:
            score_each(self.documents, self.weights, visit, visit.candidates, scores)
            show_top(self.top, scores, visit, slate, key)
            return
        _weigh(self, visit)
        for place in range(size):
            scores[place] = self.odds[place] / exponential(child(key, place))
        put_best_first(self.top.places, scores, size, slate)
        _note(self, visit, slate)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        observed, memo, slots = 0, visit.memo[self.memo[0] : self.memo[1]], len(self.left)
        for slot in range(len(slate)):
            observed = min(slot + 2, len(slate)) if rewards[slot] > 0 else observed
        if not observed:
            return
        if not is_noted(slate, memo):
            _weigh_page(self, visit, slate)
        odds, left = memo[slots:], memo[2 * slots]
        for slot in range(len(slate) - 1, -1, -1):
            left += odds[slot]
            self.left[slot], self.steps[slot] = left, 0.0
        for upper in range(observed):
            for lower in range(upper + 1, observed):
                if (rewards[upper] > 0) != (rewards[lower] > 0):
                    gradient = _gradient(odds, self.left, upper, lower) * (1 if rewards[upper] > 0 else -1)
                    self.steps[upper] += gradient
                    self.steps[lower] -= gradient
        for slot in range(observed):
            step(self.documents, self.weights, visit, slate[slot], self.rate[0] * self.steps[slot])
        self.rate[0] *= self.decay


@kernel
def _weigh(policy: Pdgd, visit: Visit) -> None:
    """The Plackett-Luce weight of each candidate."""
    odds, best = policy.odds[: len(visit.candidates)], -math.inf
    score_each(policy.documents, policy.weights, visit, visit.candidates, odds)
    for value in odds:
        best = max(best, value)
    for place in range(len(odds)):
        odds[place] = max(math.exp(policy.sharpness * (odds[place] - best)), _LEAST)


@kernel
def _note(policy: Pdgd, visit: Visit, slate: Ids) -> None:
    """Turns a slate of places into one of candidates, and writes the memo."""
    memo, slots, others = visit.memo[policy.memo[0] : policy.memo[1]], len(policy.left), 0.0
    for slot in range(len(slate)):
        place = slate[slot]
        slate[slot], memo[slots + slot], policy.odds[place] = visit.candidates[place], policy.odds[place], 0.0
    for place in range(len(visit.candidates)):
        others += policy.odds[place]
    memo[2 * slots] = others
    note_slate(slate, memo)


@cold_kernel
def _weigh_page(policy: Pdgd, visit: Visit, slate: Ids) -> None:
    """For a page that it did not draw."""
    places = policy.places[: len(slate)]
    _weigh(policy, visit)
    for slot in range(len(slate)):
        places[slot] = 0
        for place in range(len(visit.candidates)):
            places[slot] = place if visit.candidates[place] == slate[slot] else places[slot]
    _note(policy, visit, places)


@kernel
def _gradient(odds: Reals, left: Reals, upper: int, lower: int) -> float:
    """That of the chance of the pair's order, times the swapped page's share of both pages' chance."""
    ours = 1.0  # this page's chance, over that of the page with the two swapped
    for slot in range(upper + 1, lower + 1):
        ours *= (max(left[slot] - odds[lower], 0.0) + odds[upper]) / left[slot]
    chance = odds[upper] / (odds[upper] + odds[lower])
    return chance * (1 - chance) / (1 + ours)


class PdgdSettings(LinearRankerSettings):
    """Draws a ranking from a softmax of linear scores, and learns from pairs of clicked and skipped items."""

    learning_rate: float = Field(0.1, gt=0, le=1e3)
    """The length of a step."""
    decay: float = Field(0.9999977, gt=0, le=1)
    """It is multiplied by this after each step."""
    sharpness: float = Field(1.0, gt=0, le=1e3)
    """Multiplies the scores in the softmax."""

    def ranker(self, stage: Deployment) -> Pdgd:
        briefing, slots = stage.briefing, stage.briefing.slots
        documents = self.documents(briefing)
        return Pdgd(
            documents,
            documents.weights(),
            np.array([self.learning_rate]),
            self.decay,
            self.sharpness,
            stage.reserve_memo(2 * slots + 1),
            Top.over(briefing),
            np.zeros(briefing.widest),
            np.zeros(slots),
            np.zeros(slots),
            np.zeros(slots, np.int32),
        )


SETTINGS = PdgdSettings
