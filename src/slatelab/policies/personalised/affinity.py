"""Scores every item for one user, a dimension at a time, which suits vector instructions."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Ids, Reals, Visit, score_all, select, with_offer
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key
from slatelab.policies.linear.ridge import add_scaled
from slatelab.policies.scan import Scan

_BISECTIONS = 6


class Scores(NamedTuple):
    values: np.ndarray  # float32 scratch, by candidate

    def score(self, visit: Visit, item: int, key: Key) -> float:
        return self.values[np.uint32(item)]


class Affinity(NamedTuple):
    starts: np.ndarray
    vectors: np.ndarray  # float32 (dimensions, candidates)
    scores: np.ndarray
    best: Scan  # selects by `scores`
    offered: np.ndarray  # scratch: the scores of a visit's candidates
    blocks: np.ndarray  # scratch: the best score in each block
    finalists: np.ndarray  # scratch: candidates

    @staticmethod
    def over(briefing: Briefing, vectors: np.ndarray) -> "Affinity":
        scores = np.zeros(briefing.candidates, np.float32)
        by_dimension = vectors.T.astype(np.float32, order="C")
        best, blocks = (
            Scan.of(Scores(scores), briefing.slots),
            np.zeros(-(-briefing.slots // 20) * 64, np.float32),
        )
        finalists = np.zeros(briefing.candidates + 1, np.int32)
        return Affinity(briefing.starts, by_dimension, scores, best, scores.copy(), blocks, finalists)

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        score_all(self.best, visit, out, key)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        """The top by `scores`. Sorting is slow, so it is left to the few that can make the slate."""
        candidates = visit.candidates
        offered, size = self.offered[: len(candidates)], np.uint64(0)
        for index in range(len(offered)):
            offered[index] = self.scores[np.uint32(candidates[index])]
        floor = _floor(offered, self.blocks, len(slate))
        for index in range(len(offered)):
            self.finalists[size] = candidates[index]
            size += np.uint64(not offered[index] < floor)
        final = with_offer(visit, len(slate), self.finalists[:size], visit.features)
        select(self.best, final, slate, key)


@kernel
def _floor(scores: np.ndarray, blocks: np.ndarray, slots: int) -> float:
    """A score that at least `slots` reach: deal them into blocks, and rank each one's best."""
    if len(scores) < len(blocks):
        return -math.inf
    for block in range(len(blocks)):
        blocks[block] = scores[block]
    for first in range(len(blocks), len(scores), len(blocks)):
        entrants = scores[first : first + len(blocks)]
        for block in range(len(entrants)):
            blocks[block] = entrants[block] if entrants[block] > blocks[block] else blocks[block]
    low, high = blocks[0], blocks[0]
    for block in range(len(blocks)):
        low, high = min(low, blocks[block]), max(high, blocks[block])
    for _ in range(_BISECTIONS):
        middle, reach = np.float32(0.5) * (low + high), 0
        for block in range(len(blocks)):
            reach += blocks[block] >= middle
        low, high = (middle, high) if reach >= slots else (low, middle)
    return low


@kernel
def score_query(affinity: Affinity, query: int, biases: np.ndarray, taste: np.ndarray) -> None:
    """score = bias + taste . vector"""
    first, last = affinity.starts[query], affinity.starts[query + 1]
    scores, biases = affinity.scores[first:last], biases[first:last]
    for index in range(len(scores)):
        scores[index] = biases[index]
    for dimension in range(len(taste)):
        add_scaled(scores, np.float32(taste[dimension]), affinity.vectors[dimension][first:last])  # type: ignore[arg-type]
