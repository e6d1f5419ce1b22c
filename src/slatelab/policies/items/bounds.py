"""c/n + optimism * sqrt(2 ln(sum of n) / n), as a line `base + time * slope`, and sorting by it."""

import math

import numpy as np

from slatelab.engine.contract import Ids, Reals, Visit
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, below, child
from slatelab.policies.items.counts import Counts
from slatelab.policies.top import top_propensities


@kernel
def line(counts: Counts, optimism: float, item: int | np.uint32) -> tuple[float, float]:
    trials = counts.trials[item]
    return counts.clicks[item] / trials, 1 / math.sqrt(trials) if optimism else 0.0


@kernel
def time_of(counts: Counts, optimism: float, query: int) -> float:
    return optimism * math.sqrt(2 * math.log(counts.totals[query])) if optimism else 0.0


@kernel
def bound(counts: Counts, optimism: float, query: int, item: int) -> float:
    base, slope = line(counts, optimism, item)
    return base + time_of(counts, optimism, query) * slope


@kernel
def bound_propensities(
    counts: Counts, optimism: float, scratch: Reals, visit: Visit, slate: Ids, out: Reals
) -> bool:
    for place in range(len(visit.candidates)):
        scratch[place] = bound(counts, optimism, visit.query, visit.candidates[place])
    return top_propensities(scratch, visit, slate, out)


@kernel
def insert(items: np.ndarray, scores: np.ndarray, size: int, item: int, score: float) -> None:
    """Add an item to the first `size`, which are in falling order."""
    place, one = np.uint64(size), np.uint64(1)
    while place and scores[place - one] < score:
        scores[place], items[place] = scores[place - one], items[place - one]
        place -= one
    scores[place], items[place] = score, item


@kernel
def shuffle_ties(items: np.ndarray, scores: np.ndarray, size: int, key: Key) -> None:
    tied = 0
    for slot in range(1, size):
        tied = tied + 1 if scores[slot] == scores[slot - 1] else 0
        if tied:
            other = slot - below(child(key, slot), tied + 1)
            items[slot], items[other] = items[other], items[slot]
