"""UCB over a small catalogue, where scoring every item in vector instructions beats a tournament.

Rough scores, in single precision, are folded in half, each keeping the larger of two, until a few
maxima are left. The slate's lowest score is at least the k-th of those, so only the items that come
within rounding of it are scored exactly and sorted.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Reals, Visit
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.random import Key, below, child
from slatelab.policies.items.bounds import bound, bound_propensities, insert, line, shuffle_ties, time_of
from slatelab.policies.items.counts import Counts, count, overnight

LARGEST = 4000  # candidates of a query
_ABSENT = -1.0
_ROUNDING = np.float32(1 - 2e-6)
_BASE, _SLOPE = 0, 1

_GROUP = 8

_WORD = 64
_BIT = np.uint64(1) << np.arange(_WORD, dtype=np.uint64)
_DE_BRUIJN, _TOP_SIX = np.uint64(0x03F79D71B4CB0A89), np.uint64(58)  # a bit times this names its place
_PLACE = np.argsort(_BIT * _DE_BRUIJN >> _TOP_SIX)


class Sweep(NamedTuple):
    counts: Counts
    optimism: float
    lines: np.ndarray  # (2, candidates)
    rough: np.ndarray  # the same in single precision
    folds: np.ndarray  # scratch: the fold of length h is folds[h : 2h], and the longest is the rough scores
    found: np.ndarray  # scratch: places among a query's candidates,
    exact: np.ndarray  # and their scores
    best: np.ndarray  # scratch: places in order,
    scores: np.ndarray  # and their scores

    @staticmethod
    def over(counts: Counts, optimism: float) -> "Sweep":
        lines, room = np.zeros((2, len(counts.clicks))), 2 * int(np.diff(counts.starts).max())
        lists = (np.zeros(room, kind) for kind in (np.uint32, float) * 2)
        return Sweep(
            counts, optimism, lines, lines.astype(np.float32), np.zeros(5 * room, np.float32), *lists
        )

    def wake(self, day: Day) -> None:
        if overnight(self.counts, day):
            _draw_all_lines(self)

    def score(self, visit: Visit, item: int, key: Key) -> float:
        return bound(self.counts, self.optimism, visit.query, item)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        first, last = self.counts.starts[visit.query], self.counts.starts[visit.query + 1]
        time = time_of(self.counts, self.optimism, visit.query)
        top, width = _fold(self, first, last, np.float32(time), len(slate))
        rough, rough_floor = (
            self.folds[width : 2 * width],
            _kth_largest(self.folds[top : 2 * top], len(slate)),
        )
        size = _reaching(self, top, width, rough_floor * _ROUNDING)

        base, slope, floor = self.lines[_BASE, first:], self.lines[_SLOPE, first:], math.inf
        for index in range(size):
            place = self.found[index]
            self.exact[index] = base[place] + time * slope[place]
            floor = min(floor, self.exact[index] if rough[place] >= rough_floor else math.inf)
        _rank(self, size, floor, len(slate), key)
        for slot in range(len(slate)):
            slate[slot] = first + self.best[slot]

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        return bound_propensities(self.counts, self.optimism, self.exact, visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        for slot in range(count(self.counts, visit, slate, rewards)):
            _draw_line(self, np.uint32(slate[slot]))


@kernel
def _fold(sweep: Sweep, first: int, last: int, time: np.float32, slots: int) -> tuple[int, int]:
    """Returns the lengths of the shortest fold and of the longest."""
    top, halvings = last - first, 0
    while top >= 3 * slots + 8:
        top, halvings = (top + 1) >> 1, halvings + 1
    top = (top + 7) & -8 if halvings else top  # whole vectors
    width = top << halvings
    scores, base, slope = sweep.folds[width:], sweep.rough[_BASE, first:], sweep.rough[_SLOPE, first:]
    for place in range(last - first):
        scores[place] = base[place] + time * slope[place]
    padding = scores[last - first : width]
    for place in range(len(padding)):
        padding[place] = _ABSENT
    for halving in range(1, halvings + 1):
        half = width >> halving
        larger, left, right = sweep.folds[half:], sweep.folds[2 * half :], sweep.folds[3 * half :]
        for place in range(half):
            larger[place] = left[place] if left[place] > right[place] else right[place]
    return top, width


@kernel
def _kth_largest(values: np.ndarray, k: int) -> np.float32:
    """The least value that fewer than k exceed, or 0 if that is an absent item's."""
    found = none = np.float32(math.inf)
    for index in range(len(values)):
        value, larger = values[index], np.int32(0)
        for other in range(len(values)):
            larger = np.int32(larger + (values[other] > value))
        found = min(found, value if larger < k else none)
    return max(found, np.float32(0))


@kernel
def _reaching(sweep: Sweep, top: int, width: int, floor: np.float32) -> int:
    """Lists in `found` the places whose rough scores reach the floor, and returns how many they are.

    It looks first in a shorter fold, each of whose entries is the largest of a group of scores.
    """
    length = max(top, width // _GROUP)
    groups, size = _list_reaching(sweep.folds[length : 2 * length], floor, sweep.best), 0
    rough, stride, nothing = sweep.folds[width:], np.uint64(length), np.uint64(0)
    for index in range(groups):
        first, bits = sweep.best[index], nothing
        for member in range(_GROUP):
            place = first + np.uint64(member) * stride
            bits |= np.uint64(rough[place] >= floor) << np.uint64(member)
        bits &= _BIT[width // length] - np.uint64(1)  # a short fold's groups have fewer members
        size = _append(bits, first, length, sweep.found, size)
    return size


@kernel
def _list_reaching(scores: np.ndarray, floor: np.float32, found: np.ndarray) -> int:
    """Compares a word of bits at a time, since a branch for each score would be a coin flip."""
    size, nothing = 0, np.uint64(0)
    for first in range(0, len(scores), _WORD):
        part, bits = scores[first : first + _WORD], nothing
        for place in range(len(part)):
            bits |= _BIT[place] if part[place] >= floor else nothing
        size = _append(bits, first, 1, found, size)
    return size


@kernel
def _append(bits: np.uint64, first: int, stride: int, found: np.ndarray, size: int) -> int:
    while bits:
        lowest = bits & ~(bits - np.uint64(1))
        found[size] = first + stride * _PLACE[lowest * _DE_BRUIJN >> _TOP_SIX]
        size, bits = size + 1, bits ^ lowest
    return size


@kernel
def _rank(sweep: Sweep, size: int, floor: float, slots: int, key: Key) -> None:
    """Sort what was found above the floor into `best`, and draw any further slots from those on it."""
    found, best = sweep.found, sweep.best
    above = tied = 0
    for index in range(size):
        if sweep.exact[index] > floor:
            insert(best, sweep.scores, above, found[index], sweep.exact[index])
            above += 1
        elif sweep.exact[index] == floor:
            found[tied] = found[index]
            tied += 1
    shuffle_ties(best, sweep.scores, above, child(key, 0))
    for slot in range(above, slots):
        pick = below(child(key, 1 + slot), tied)
        tied -= 1
        best[slot] = found[pick]
        found[pick] = found[tied]


@kernel
def _draw_line(sweep: Sweep, item: int | np.uint32) -> None:
    base, slope = line(sweep.counts, sweep.optimism, item) if sweep.counts.on_sale[item] else (_ABSENT, 0.0)
    sweep.lines[_BASE, item], sweep.lines[_SLOPE, item] = base, slope
    sweep.rough[_BASE, item], sweep.rough[_SLOPE, item] = base, slope


@cold_kernel
def _draw_all_lines(sweep: Sweep) -> None:
    for item in range(len(sweep.counts.clicks)):
        _draw_line(sweep, item)
