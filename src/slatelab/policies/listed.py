"""Slates from a fixed list of scores for each request, user, query or group."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Ids, Reals, Visit, score_all
from slatelab.engine.kernels import kernel
from slatelab.engine.ordering import count_below, holds
from slatelab.engine.random import Key, below, child, exponential
from slatelab.policies.top import Top, show_top, top_propensities

if TYPE_CHECKING:
    from slatelab.logs.score_codes import Coded

LAST = 1e-250  # the weight of an item that is drawn only when no other is left
_WALK = 32  # a list with more rows than this for each candidate is searched, not walked


class Lists(NamedTuple):
    """Each key's rows, in two orders. Runs share them."""

    strides: tuple[int, ...]  # as in `Coded`
    keys: np.ndarray  # rising
    starts: np.ndarray  # by key: its rows
    items: np.ndarray  # rising within a key
    values: np.ndarray  # of `items`
    ranked: np.ndarray  # the items again, best first within a key
    tied: np.ndarray  # of `ranked`: whether the key's next row has the same value

    @staticmethod
    def of(rows: "Coded") -> "Lists":
        size, opens = len(rows.key), np.diff(rows.key, prepend=-1) > 0
        best = np.argsort(-rows.value)
        best = best[np.sort(np.cumsum(opens)[best] * size + np.arange(size)) % max(size, 1)]
        tied = np.append((np.diff(rows.value[best]) == 0) & ~opens[1:], False)
        ranked = rows.item[best]
        # Equal values go by item, so that the lists do not depend on how NumPy sorts.
        if len(ties := np.flatnonzero(tied[:size] | np.roll(tied, 1)[:size])):
            run = np.cumsum(~tied[ties]) - ~tied[ties]
            ranked[ties] = np.sort(run << 32 | ranked[ties]) & 0xFFFFFFFF
        starts = np.append(np.flatnonzero(opens), size)
        return Lists(rows.strides, rows.key[opens], starts, rows.item, rows.value, ranked, tied)


class Listed(NamedTuple):
    """Looks up each visit's own list. Probabilities become a race: the top of weight / exponential."""

    lists: Lists
    item_of: np.ndarray  # by candidate
    races: bool
    top: Top
    place: np.ndarray  # scratch, by item: where it last stood among a visit's candidates
    pool: Ids  # scratch: candidates that tie

    @staticmethod
    def over(lists: Lists, races: bool, briefing: Briefing) -> "Listed":
        place, pool = np.zeros(len(briefing.tables.item_ids), np.uint32), np.zeros(briefing.widest, np.int32)
        return Listed(lists, briefing.tables.item, races, Top.over(briefing), place, pool)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        first, end = _rows(self.lists, visit)
        if not self.races and end - first <= _WALK * len(visit.candidates):
            _walk(self, first, end, visit.candidates, slate, key)
            return
        score_all(self, visit, self.top.scores, key)
        show_top(self.top, self.top.scores, visit, slate, child(key, 0))

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        first, end = _rows(self.lists, visit)
        _score(self, first, end, visit.candidates, out)
        for place in range(len(visit.candidates) if self.races else 0):
            out[place] = max(out[place], LAST) / (exponential(child(key, 2 + place)) + LAST)

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        if self.races:
            return False
        first, end = _rows(self.lists, visit)
        _score(self, first, end, visit.candidates, self.top.scores)
        return top_propensities(self.top.scores, visit, slate, out)


@kernel
def _rows(lists: Lists, visit: Visit) -> tuple[int, int]:
    by_request, by_user, by_query, by_group = lists.strides
    key = by_request * visit.request + by_user * visit.user + by_query * visit.query + by_group * visit.group
    keys = lists.keys
    index = key if 0 <= key < len(keys) and keys[key] == key else count_below(keys, key)
    return lists.starts[index], lists.starts[index + (index < len(keys) and keys[index] == key)]


@kernel
def _note_places(policy: Listed, candidates: Ids) -> None:
    for place in range(len(candidates)):
        policy.place[np.uint32(policy.item_of[np.uint32(candidates[place])])] = place


@kernel
def _place_of(policy: Listed, candidates: Ids, item: int) -> int:
    """-1 if the item is not on offer, and so has a place from some earlier visit."""
    place = int(policy.place[item])
    return place if place < len(candidates) and policy.item_of[candidates[place]] == item else -1


@kernel
def _walk(policy: Listed, first: int, end: int, candidates: Ids, slate: Ids, key: Key) -> None:
    """Go down the list until the slate is full. Items that it leaves out follow in random order."""
    _note_places(policy, candidates)
    pool, pooled, filled = policy.pool, 0, 0
    for row in range(first, end):
        place = _place_of(policy, candidates, policy.lists.ranked[row])
        if place >= 0:
            pool[pooled] = candidates[place]
            pooled += 1
        while pooled > 0 and filled < len(slate) and not policy.lists.tied[row]:
            drawn = below(child(key, filled), pooled) if pooled > 1 else 0
            slate[filled], pool[drawn] = pool[drawn], pool[pooled - 1]
            filled, pooled = filled + 1, pooled - 1
        if filled == len(slate):
            break
    attempt = len(slate)
    while filled < min(len(slate), len(candidates)):
        slate[filled] = candidates[below(child(key, attempt), len(candidates))]
        filled, attempt = filled + (not holds(slate, filled, slate[filled])), attempt + 1


@kernel
def _score(policy: Listed, first: int, end: int, candidates: Ids, scores: Reals) -> None:
    """An item that the list leaves out gets -inf."""
    items, values = policy.lists.items[first:end], policy.lists.values[first:end]
    for place in range(len(candidates)):
        scores[place] = -math.inf
    if len(items) <= _WALK * len(candidates):
        _note_places(policy, candidates)
        for row in range(len(items)):
            place = _place_of(policy, candidates, items[row])
            if place >= 0:
                scores[place] = values[row]
        return
    for place in range(len(candidates)):
        item = policy.item_of[candidates[place]]
        row = count_below(items, item)
        if row < len(items) and items[row] == item:
            scores[place] = values[row]
