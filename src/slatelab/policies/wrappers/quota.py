"""A quota for new items: some slots are theirs while they are young, or until each has been shown enough."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Policy, Reals, Visit, select, update, wake
from slatelab.engine.kernels import kernel
from slatelab.engine.ordering import holds
from slatelab.engine.random import Key, below, child
from slatelab.engine.tables import LAUNCH_DATE, Tables


class Quota(NamedTuple):
    inner: Policy
    reserved: np.ndarray  # bool, by slot
    impressions: int  # what a new item is owed
    owed: np.ndarray  # by candidate
    starts: np.ndarray
    whole_queries: bool
    waiting: np.ndarray  # query q's new items are waiting[starts[q] : ends[q]]
    ends: np.ndarray
    place: np.ndarray  # by candidate: where it is in `waiting`
    ranking: np.ndarray  # scratch, by slot
    new_until: np.ndarray  # by candidate: a date; empty without launch dates, like the next
    today: np.ndarray  # by request

    @staticmethod
    def around(
        inner: Policy, reserved: np.ndarray, impressions: int, days: float, briefing: Briefing
    ) -> "Quota":
        """Without launch dates, the new items at the start are those that a log never showed."""
        size, starts, tables = briefing.candidates, briefing.starts, briefing.tables
        owed, new_until, today = np.zeros(size, np.int64), np.zeros(0), np.zeros(0)
        if is_dated(tables) and tables.today is not None:
            new_until, today = tables.features[LAUNCH_DATE].values[tables.item] + days, tables.today
        elif briefing.past:
            owed[briefing.past.counts(np.ones_like(briefing.examination))[1] == 0] = impressions
        waiting, place, ranking = (np.zeros(length, np.int32) for length in (size, size, briefing.slots))
        lists = starts, briefing.whole_queries and not len(today), waiting, starts[:-1].copy(), place
        return Quota(inner, reserved, impressions, owed, *lists, ranking, new_until, today)

    def wake(self, day: Day) -> None:
        wake(self.inner, day)
        for item in day.gone:
            self.owed[item] = 0
        for item in day.arrived:
            self.owed[item] = self.impressions
        for query in range(len(self.ends) if day.number == 0 or len(day.gone) or len(day.arrived) else 0):
            self.ends[query] = self.starts[query]
            for item in range(self.starts[query], self.starts[query + 1]):
                _enlist(self, query, item, False)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        """The policy's items keep their order, and make way."""
        ranking, first = self.ranking[: len(slate)], self.starts[visit.query]
        select(self.inner, visit, ranking, child(key, 0))
        if not self.whole_queries:
            self.ends[visit.query] = first
            for item in visit.candidates:
                is_young = len(self.today) > 0 and self.today[visit.request] < self.new_until[item]
                _enlist(self, visit.query, item, is_young)
        rank, waiting = 0, self.waiting[first : self.ends[visit.query]]
        for slot in range(len(slate)):
            item = _draw(waiting, slate, slot, child(key, slot + 1)) if self.reserved[slot] else -1
            while item < 0 or holds(slate, slot, item):
                item, rank = ranking[rank], rank + 1
            slate[slot] = item

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        update(self.inner, visit, slate, rewards)
        for item in slate:
            if self.owed[item]:
                self.owed[item] -= 1
                if not self.owed[item] and self.whole_queries:
                    self.ends[visit.query] -= 1
                    last = self.waiting[self.ends[visit.query]]
                    self.waiting[self.place[item]], self.place[last] = last, self.place[item]


def is_dated(tables: Tables) -> bool:
    return tables.today is not None and LAUNCH_DATE in tables.named("item")


@kernel
def _enlist(quota: Quota, query: int, item: int, is_young: bool) -> None:
    if is_young or quota.owed[item]:
        quota.waiting[quota.ends[query]], quota.place[item] = item, quota.ends[query]
        quota.ends[query] += 1


@kernel
def _draw(waiting: np.ndarray, slate: np.ndarray, filled: int, key: Key) -> int:
    """One of the waiting items that are not yet on the slate, or -1."""
    left = len(waiting) > filled
    for index in range(0 if left else len(waiting)):
        left |= not holds(slate, filled, waiting[index])
    item, attempt = -1, 0
    while left and (item < 0 or holds(slate, filled, item)):
        item, attempt = waiting[below(child(key, attempt), len(waiting))], attempt + 1
    return item
