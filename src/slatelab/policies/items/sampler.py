"""The top candidates by a fresh Beta draw each, without drawing most of them.

Only draws above a threshold can matter. Candidates are kept in levels by their chance of passing it.
Level 0, the likely ones, is drawn in full. In the other levels geometric skips propose a few, which
are drawn from an envelope of their tail and then accepted or rejected. If too few pass, the rest
are drawn on condition that they lie below. The slates have exactly the distribution of a full scan
whatever the threshold, which decides only the speed.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Reals, Visit
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.marks import prefetch
from slatelab.engine.memory import aligned_zeros, prefetch_stretch
from slatelab.engine.ordering import put_best_first
from slatelab.engine.random import Key, child, exponential
from slatelab.policies.items import beta_tail
from slatelab.policies.items.counts import Counts, count, overnight, prefetch_query
from slatelab.policies.items.threshold import THRESHOLD, move, must_move

_STEP = math.log(2)  # level j proposes each of its candidates with chance exp(-j * _STEP)
_SKIP_RATE = -np.log1p(-np.exp(-_STEP * np.arange(64).clip(1)))
_SKIP_LENGTH = 1 / _SKIP_RATE

_ARM = np.dtype(
    [
        ("a", "f8"),
        ("b", "f8"),
        ("factor", "f8"),
        ("exponent", "f8"),
        ("scale", "f8"),  # the mean excess under the envelope
        ("thinning", "f8"),  # ln(the level's chance / the envelope's mass)
        ("level", "i8"),
        ("place", "i8"),  # in `order`
    ]
)


class Sampler(NamedTuple):
    counts: Counts
    arms: np.ndarray
    order: np.ndarray  # each query's candidates that are on sale, level after level
    edges: np.ndarray  # (queries, levels + 1): where each level begins in `order`
    thresholds: np.ndarray  # by query
    drawn: np.ndarray  # scratch: candidates
    values: np.ndarray  # scratch: their draws

    @staticmethod
    def over(counts: Counts) -> "Sampler":
        size, queries, widest = len(counts.clicks), len(counts.totals), int(np.diff(counts.starts).max())
        levels = 2 + math.ceil(math.log(widest) / _STEP)  # the last proposes under one candidate a visit
        return Sampler(
            counts,
            aligned_zeros(size, _ARM),
            np.zeros(size, np.uint32),
            np.zeros((queries, levels + 1), np.uint32),
            np.zeros(queries, THRESHOLD),
            np.zeros(widest, np.uint32),
            np.zeros(widest),
        )

    def wake(self, day: Day) -> None:
        if overnight(self.counts, day):
            _rebuild(self)

    def score(self, visit: Visit, item: int, key: Key) -> float:
        return beta_tail.draw(key, self.arms[item]["a"], self.arms[item]["b"])

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        edges, threshold = self.edges[visit.query], self.thresholds[visit.query]
        first, end = prefetch_query(self.counts, visit.query)
        prefetch_stretch(self.order, first, end)
        prefetch_stretch(self.arms, first, end)
        likely, passed = _draw_likely(self, edges, threshold, child(key, 0))
        proposed = _propose(self, edges, likely, child(key, 1))
        passed += _accept(self, threshold, likely, proposed, child(key, 2))
        size = proposed
        if passed < len(slate):
            size = _draw_below(self, edges, threshold, likely, size, child(key, 3))
        last = put_best_first(self.drawn, self.values, size, slate)
        if must_move(threshold, last, passed, proposed, len(slate), int(edges[-1]) - int(edges[0])):
            move(threshold)
            _sort_into_levels(self, visit.query)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        edges, threshold = self.edges[visit.query], self.thresholds[visit.query]
        seen = count(self.counts, visit, slate, rewards)
        for slot in range(seen):
            _set_posterior(self, slate[slot])
        for slot in range(seen):
            self.drawn[slot] = _fit_envelope(self.arms[slate[slot]], threshold, len(edges) - 2)
        for slot in range(seen):
            if self.counts.on_sale[slate[slot]]:
                _change_level(self, edges, slate[slot], int(self.drawn[slot]))


@kernel
def _draw_likely(sampler: Sampler, edges: np.ndarray, threshold: np.void, key: Key) -> tuple[int, int]:
    size = passed = 0
    for item in sampler.order[edges[0] : edges[1]]:
        value = beta_tail.draw(child(key, size), sampler.arms[item]["a"], sampler.arms[item]["b"])
        sampler.drawn[size], sampler.values[size] = item, value
        size += 1
        passed += value >= threshold["value"]
    return size, passed


@kernel
def _propose(sampler: Sampler, edges: np.ndarray, size: int, key: Key) -> int:
    """Append each candidate of the higher levels to `drawn` with its level's chance."""
    wait = exponential(child(key, size))
    for level in range(1, len(edges) - 1):
        place, end = np.int64(edges[level]), np.int64(edges[level + 1])
        while True:
            skipped = place + int(wait * _SKIP_LENGTH[level])
            if skipped >= end:
                break
            sampler.drawn[size] = sampler.order[skipped]
            prefetch(sampler.arms, sampler.order[skipped])
            size, place = size + 1, skipped + 1
            wait = exponential(child(key, size))
        wait = max(wait - (end - place) * _SKIP_RATE[level], 0.0)
    return size


@kernel
def _accept(sampler: Sampler, threshold: np.void, likely: int, proposed: int, key: Key) -> int:
    """Give each proposal its draw, or -inf where that does not pass after all. Returns how many pass."""
    passed = 0
    for index in range(likely, proposed):
        arm = sampler.arms[sampler.drawn[index]]
        excess = exponential(child(key, 2 * index)) * arm["scale"]
        budget = exponential(child(key, 2 * index + 1)) - arm["thinning"]
        passes = beta_tail.under_envelope(budget, arm["a"], threshold["odds_against"], excess)
        sampler.values[index] = threshold["value"] + excess if passes else -math.inf
        passed += passes
    return passed


@cold_kernel
def _draw_below(
    sampler: Sampler, edges: np.ndarray, threshold: np.void, likely: int, size: int, key: Key
) -> int:
    """Draw every candidate that has no draw yet, given that it did not pass."""
    proposal, end = likely, size
    for item in sampler.order[edges[1] : edges[-1]]:
        if proposal < end and sampler.drawn[proposal] == item:  # they were proposed in this order
            place, proposal = proposal, proposal + 1
            if sampler.values[place] > -math.inf:
                continue
        else:
            place, size = size, size + 1
        value, attempt = math.inf, child(key, item)
        while value > threshold["value"]:
            value = beta_tail.draw(attempt, sampler.arms[item]["a"], sampler.arms[item]["b"])
            attempt = child(attempt, 2)
        sampler.drawn[place], sampler.values[place] = item, value
    return size


@kernel
def _set_posterior(sampler: Sampler, item: int) -> None:
    arm, clicks = sampler.arms[item], sampler.counts.clicks[item]
    a, b = 1 + clicks, 1 + max(sampler.counts.trials[item] - clicks, 0.0)
    arm["a"], arm["b"] = a, b
    arm["factor"], arm["exponent"] = beta_tail.normaliser(a, b)


@kernel
def _fit_envelope(arm: np.void, threshold: np.void, last_level: int) -> int:
    """Returns the highest level whose chance covers the envelope's mass."""
    rate = beta_tail.envelope_rate(arm["a"], arm["b"], threshold["odds_against"])
    if rate <= 0 or threshold["value"] == 0:
        return 0
    arm["scale"] = 1 / rate
    log_height = (arm["a"] - 1) * threshold["log_x"] - arm["b"] * threshold["value"] + arm["exponent"]
    log_mass = log_height + math.log(arm["factor"] * arm["scale"])
    level = int(min(max(-log_mass * (1 / _STEP), 0.0), last_level))
    arm["thinning"] = -level * _STEP - log_mass
    return level


@kernel
def _change_level(sampler: Sampler, edges: np.ndarray, item: int, target: int) -> None:
    """Cross one edge at a time, by a swap with the candidate that stands at it."""
    arm = sampler.arms[item]
    level, place = arm["level"], arm["place"]
    while level != target:
        rising = int(level < target)
        step = 2 * rising - 1
        edge = np.int64(edges[level + rising])
        edges[level + rising] = edge - step
        sampler.order[place] = item
        other = sampler.order[edge - rising]
        sampler.order[place], sampler.arms[other]["place"] = other, place
        level, place = level + step, edge - rising
    sampler.order[place], arm["level"], arm["place"] = item, level, place


@cold_kernel
def _sort_into_levels(sampler: Sampler, query: int) -> None:
    """A counting sort."""
    edges, threshold, on_sale = sampler.edges[query], sampler.thresholds[query], sampler.counts.on_sale
    first, last = sampler.counts.starts[query], sampler.counts.starts[query + 1]
    for level in range(len(edges)):
        edges[level] = 0
    for item in range(first, last):
        level = sampler.arms[item]["level"] = _fit_envelope(sampler.arms[item], threshold, len(edges) - 2)
        edges[level] += on_sale[item]
    end = first
    for level in range(len(edges)):
        end += edges[level]
        edges[level] = end
    for item in range(first, last):
        if on_sale[item]:
            arm = sampler.arms[item]
            arm["place"] = edges[arm["level"]] = edges[arm["level"]] - 1
            sampler.order[arm["place"]] = item


@cold_kernel
def _rebuild(sampler: Sampler) -> None:
    for item in range(len(sampler.arms)):
        _set_posterior(sampler, item)
    for query in range(len(sampler.thresholds)):
        _sort_into_levels(sampler, query)
