"""Keeps the pages that a policy is told of, for an export, a metric or a batch policy's training."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Page, Policy, Reals, Visit, update, wake
from slatelab.engine.driver import VISIT, note_visit
from slatelab.engine.tables import Columns

_ROWS = 500_000


class Pages(NamedTuple):
    visits: np.ndarray  # VISIT records
    features: np.ndarray  # (visits, features); no columns unless asked for
    slate: np.ndarray  # (visits, slots), like the next two
    generation: np.ndarray  # how many new items had taken over the candidate's number
    rewards: np.ndarray
    used: np.ndarray  # one count of visits
    generations: np.ndarray  # by candidate, as of today

    @staticmethod
    def empty(briefing: Briefing, features: int = 0, size: int = 0) -> "Pages":
        size = size or max(_ROWS // (briefing.slots + features), 1)
        by_slot = (np.zeros((size, briefing.slots), kind) for kind in (np.int32, np.int32, float))
        tallies = np.zeros(1, np.int64), np.zeros(briefing.candidates, np.int32)
        return Pages(np.zeros(size, VISIT), np.zeros((size, features)), *by_slot, *tallies)  # type: ignore[call-arg]

    def wake(self, day: Day) -> None:
        for candidate in day.arrived:
            self.generations[candidate] += 1

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        index = self.used[0]
        self.used[0] += 1
        note_visit(self.visits[index], visit)
        self.visits[index]["slots"] = len(slate)
        for column in range(self.features.shape[1]):
            self.features[index, column] = visit.features[column]
        for slot in range(len(slate)):
            self.slate[index, slot], self.rewards[index, slot] = slate[slot], rewards[slot]
            self.generation[index, slot] = self.generations[slate[slot]]

    def drain(self, **more: np.ndarray) -> Columns:
        """Takes out a row for each impression so far. `more` are by visit, or by visit and slot."""
        page, slot = np.nonzero(np.arange(self.slate.shape[1]) < self.visits["slots"][: self.used[0], None])
        self.used[0] = 0
        by_visit = {
            name: self.visits[name] for name in ("number", "request", "user", "query", "group", "day")
        }
        columns = (
            by_visit | {"candidate": self.slate, "generation": self.generation, "reward": self.rewards} | more
        )
        rows = {
            name: values[page] if values.ndim == 1 else values[page, slot] for name, values in columns.items()
        }
        return rows | {"position": slot + 1}


class Recorder(NamedTuple):
    """An observer that keeps the hidden truth of each page, too."""

    pages: Pages
    clock: np.ndarray  # the run's
    time: np.ndarray  # by visit, in days
    attraction: np.ndarray  # (visits, slots), like the next
    attention: np.ndarray
    earned: np.ndarray  # the world's
    money: np.ndarray  # (metrics, visits, slots)

    @staticmethod
    def of(pages: Pages, clock: np.ndarray, earned: np.ndarray) -> "Recorder":
        shape = pages.slate.shape
        by_slot = np.zeros(shape), np.zeros(shape)
        return Recorder(pages, clock, np.zeros(shape[0]), *by_slot, earned, np.zeros((len(earned), *shape)))

    def wake(self, day: Day) -> None:
        wake(self.pages, day)

    def observe(self, policy: Policy, visit: Visit, page: Page) -> None:
        index, clock = self.pages.used[0], self.clock[0]
        update(self.pages, visit, page.slate, page.rewards)
        self.time[index] = visit.day + clock["turn"] / clock["turns"]
        for slot in range(visit.slots):
            self.attraction[index, slot] = page.attraction[slot]
            self.attention[index, slot] = page.attention[slot]
            for metric in range(len(self.earned)):
                self.money[metric, index, slot] = self.earned[metric, slot]

    def drain(self, money: tuple[str, ...], /, **more: np.ndarray) -> Columns:
        """As for its pages. `money` names the world's metrics."""
        seen = {"time": self.time, "attraction": self.attraction, "attention": self.attention}
        return self.pages.drain(**more, **seen, **dict(zip(money, self.money, strict=True)))
