"""Keeps the pages that a policy is told of, for an export or for a batch policy's training."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Reals, Visit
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
    def empty(briefing: Briefing, features: int = 0) -> "Pages":
        size = max(_ROWS // (briefing.slots + features), 1)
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
