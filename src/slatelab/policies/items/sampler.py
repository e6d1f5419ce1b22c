"""The top candidates by a fresh Beta draw each, without drawing most of them.

Only draws above a threshold can matter. Candidates are kept in levels by their chance of passing it.
Level 0, the likely ones, is drawn in full. In the other levels a Poisson process proposes a few, which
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
_RATE = -np.log1p(-np.exp(-_STEP * np.arange(64).clip(1)))
_LENGTH = 1 / _RATE
_FEW = 32

_ARM = np.dtype(
    [
        ("a", "f8"),
        ("b", "f8"),
        ("factor", "f8"),  # of the normaliser, like the next; 0 until it is needed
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
    values: np.ndarray  # scratch: their draws, as odds
    rough: np.ndarray  # scratch: a few of those in single precision
    ranked: np.ndarray  # scratch: places in `values`, best first
    ends: np.ndarray  # scratch, by level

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
            np.zeros(widest + 1, np.uint32),
            np.zeros(max(widest, _FEW)),
            np.zeros(_FEW, np.float32),
            np.zeros(max(widest, _FEW), np.uint32),
            np.zeros(levels),
        )

    def wake(self, day: Day) -> None:
        if overnight(self.counts, day):
            _rebuild(self)

    def score(self, visit: Visit, item: int, key: Key) -> float:
        return math.log(1 + _draw(self, item, key))

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        edges, threshold = self.edges[visit.query], self.thresholds[visit.query]
        first, end = prefetch_query(self.counts, visit.query)
        prefetch_stretch(self.order, first, end)
        prefetch_stretch(self.arms, first, end)
        likely = len(self.order[edges[0] : edges[1]])
        proposed = _propose(self, edges, likely, child(key, 1)) if edges[1] < edges[-1] else likely
        passed = _draw_likely(self, edges, threshold, child(key, 0))
        size = _accept(self, threshold, likely, proposed, child(key, 2))
        passed += size - likely
        if passed < len(slate):
            size = _draw_below(self, edges, threshold, likely, size, child(key, 3))
        last = math.log(1 + _rank(self, size, slate))
        if must_move(threshold, last, passed, proposed, len(slate), int(edges[-1]) - int(edges[0])):
            move(threshold)
            _sort_into_levels(self, visit.query)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        edges, threshold = self.edges[visit.query], self.thresholds[visit.query]
        seen, moving = count(self.counts, visit, slate, rewards), 0
        for slot in range(seen):
            item = np.uint32(slate[slot])
            arm = _set_posterior(self, item)
            self.drawn[moving] = item
            moving += (arm["level"] > 0) | (not _is_likely(arm, threshold))
        for item in self.drawn[:moving]:
            level = _fit_envelope(self.arms[item], threshold, len(edges) - 2)
            if self.counts.on_sale[item]:
                _change_level(self, edges, item, level)


@kernel
def _draw(sampler: Sampler, item: int, key: Key) -> float:
    return beta_tail.draw_odds(key, sampler.arms[item]["a"], sampler.arms[item]["b"])


@kernel
def draw_under(sampler: Sampler, item: int, odds_against: float, key: Key) -> float:
    """A draw's odds, given that it lies under the point with these odds against it."""
    value = math.inf
    while not value * odds_against <= 1:
        value, key = _draw(sampler, item, key), child(key, 2)
    return value


@kernel
def draw_at(sampler: Sampler, slot: int) -> float:
    """The draw that took this slot of the last slate."""
    odds = sampler.values[sampler.ranked[slot]]
    return odds / (1 + odds)


@kernel
def _draw_likely(sampler: Sampler, edges: np.ndarray, threshold: np.void, key: Key) -> int:
    """Returns how many pass."""
    passed, items = 0, sampler.order[edges[0] : edges[1]]
    for index in range(len(items)):
        value = _draw(sampler, items[index], child(key, index))
        sampler.drawn[index], sampler.values[index] = items[index], value
        passed += (value * threshold["odds_against"] >= 1) | (threshold["value"] == 0)
    return passed


@kernel
def _propose(sampler: Sampler, edges: np.ndarray, size: int, key: Key) -> int:
    """Append each candidate of the higher levels to `drawn` with its level's chance.

    They lie end to end, each as long as its level's rate, and those that a Poisson process hits are taken.
    """
    ends, total = sampler.ends, 0.0
    for span in range(1, len(edges) - 1):
        ends[span] = total = total + (np.int64(edges[span + 1]) - np.int64(edges[span])) * _RATE[span]
    point, hits, last = exponential(child(key, 0)), 1, np.uint32(edges[-1])
    while point < total:
        level = np.uint32(1)
        for lower in range(1, len(edges) - 2):
            level = np.uint32(level + (point >= ends[lower]))
        within = np.uint32((point - ends[np.uint32(level - 1)]) * _LENGTH[level])
        place = np.uint32(min(edges[level] + within, edges[np.uint32(level + 1)] - np.uint32(1)))
        sampler.drawn[np.uint32(size)] = item = sampler.order[place]
        prefetch(sampler.arms, item)
        size, last = size + (place != last), place
        point, hits = point + exponential(child(key, hits)), hits + 1
    return size


@kernel
def _accept(sampler: Sampler, threshold: np.void, likely: int, proposed: int, key: Key) -> int:
    """Keep the proposals that pass, each with its draw. Returns where they end."""
    size = likely
    for index in range(likely, proposed):
        item = sampler.drawn[np.uint32(index)]
        arm = sampler.arms[item]
        excess = exponential(child(key, 2 * index)) * arm["scale"]
        budget = exponential(child(key, 2 * index + 1)) - arm["thinning"]
        sampler.drawn[np.uint32(size)], sampler.values[np.uint32(size)] = item, excess
        size += beta_tail.under_envelope(budget, arm["a"], threshold["odds_against"], excess)
    for index in range(likely, size):
        sampler.values[np.uint32(index)] = math.exp(threshold["value"] + sampler.values[np.uint32(index)]) - 1
    return size


@cold_kernel
def _draw_below(
    sampler: Sampler, edges: np.ndarray, threshold: np.void, likely: int, size: int, key: Key
) -> int:
    """Draw every candidate that has no draw yet, given that it did not pass."""
    accepted, end = likely, size
    for item in sampler.order[edges[1] : edges[-1]]:
        if accepted < end and sampler.drawn[accepted] == item:  # they were proposed in this order
            accepted += 1
            continue
        sampler.drawn[size] = item
        sampler.values[size] = draw_under(sampler, item, threshold["odds_against"], child(key, item))
        size += 1
    return size


@kernel
def _rank(sampler: Sampler, size: int, slate: Ids) -> float:
    """As `put_best_first`. Counting the larger values has no branch to mispredict, so it suits a few."""
    values, rough, ranked, checksum = sampler.values, sampler.rough, sampler.ranked, 0
    if size <= _FEW:
        for index in range(_FEW):
            rough[index] = values[index] if index < size else 0.0
        for index in range(size):
            value, larger = rough[index], np.int32(0)
            for other in range(len(rough)):
                larger = np.int32(larger + (rough[other] > value))
            ranked[np.uint32(larger)] = index
            checksum += int(larger)
        if 2 * checksum == size * (size - 1):  # rounding made no two equal
            for slot in range(len(slate)):
                slate[slot] = sampler.drawn[ranked[slot]]
            return values[ranked[len(slate) - 1]]
    for slot in range(len(slate)):
        ranked[slot] = slot
    return put_best_first(sampler.drawn, values, size, slate)


@kernel
def _set_posterior(sampler: Sampler, item: int | np.uint32) -> np.void:
    arm, clicks = sampler.arms[item], sampler.counts.clicks[item]
    arm["a"], arm["b"], arm["factor"] = 1 + clicks, 1 + max(sampler.counts.trials[item] - clicks, 0.0), 0.0
    return arm


@kernel
def set_normaliser(arm: np.void) -> None:
    if not arm["factor"]:
        arm["factor"], arm["exponent"] = beta_tail.normaliser(arm["a"], arm["b"])


@kernel
def _is_likely(arm: np.void, threshold: np.void) -> bool:
    return beta_tail.is_near(arm["a"], arm["b"], threshold["odds_against"]) | (threshold["value"] == 0)


@kernel
def _fit_envelope(arm: np.void, threshold: np.void, last_level: int) -> int:
    """Returns the highest level whose chance covers the envelope's mass."""
    if _is_likely(arm, threshold):
        return 0
    set_normaliser(arm)
    arm["scale"] = 1 / beta_tail.envelope_rate(arm["a"], arm["b"], threshold["odds_against"])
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
