"""Each candidate's clicks and trials."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Reals, Visit
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.memory import prefetch_stretch


class Counts(NamedTuple):
    starts: np.ndarray  # query q has candidates starts[q] to starts[q + 1]
    clicks: np.ndarray  # from 0
    trials: np.ndarray  # from 1
    on_sale: np.ndarray
    totals: np.ndarray  # the sum of trials, by query; set each time that `overnight` reports a change
    weights: np.ndarray  # what an impression adds to trials, by position
    cascade: bool  # positions below the last click count for nothing
    retention: float  # the share of the evidence that outlasts a night


@kernel
def prefetch_query(counts: Counts, query: int) -> tuple[int, int]:
    """Starts loading its counts. Returns the bounds of its candidates, or of none if it is the only query."""
    if len(counts.totals) == 1:
        return 0, 0
    first, last = counts.starts[query], counts.starts[query + 1]
    prefetch_stretch(counts.clicks, first, last)
    prefetch_stretch(counts.trials, first, last)
    prefetch_stretch(counts.on_sale, first, last)
    return first, last


@kernel
def count(counts: Counts, visit: Visit, slate: Ids, rewards: Reals) -> int:
    """Add a page to the counts. Returns how many of its slots, from the top, were counted."""
    seen = len(slate)
    if counts.cascade:
        for slot in range(len(slate)):
            if rewards[slot] > 0:
                seen = slot + 1
    added = 0.0
    for slot in range(seen):
        item = np.uint32(slate[slot])
        counts.clicks[item] += rewards[slot]
        counts.trials[item] += counts.weights[slot]
        added += counts.weights[slot]
    counts.totals[visit.query] += added
    return seen


@cold_kernel
def overnight(counts: Counts, day: Day) -> bool:
    """Restock and forget. Returns whether anything built on the counts must be built again."""
    forgetting = counts.retention < 1 and day.number > 0
    if not (day.number == 0 or forgetting or len(day.gone) or len(day.arrived)):
        return False
    for item in day.gone:
        counts.on_sale[item] = False
    for item in day.arrived:
        counts.on_sale[item], counts.clicks[item], counts.trials[item] = True, 0.0, 1.0
    for query in range(len(counts.totals)):
        total = 0.0
        for item in range(counts.starts[query], counts.starts[query + 1]):
            if forgetting:
                counts.clicks[item] *= counts.retention
                counts.trials[item] = 1 + (counts.trials[item] - 1) * counts.retention
            total += counts.trials[item] * counts.on_sale[item]
        counts.totals[query] = max(total, 1.0)
    return True
