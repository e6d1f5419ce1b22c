"""Late feedback: the policy learns in batches, and from pages that reach it late."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import (
    Day,
    Ids,
    Policy,
    Reals,
    Visit,
    propensities,
    report_uncertainty,
    select,
    update,
    wake,
)
from slatelab.engine.driver import VISIT, note_visit
from slatelab.engine.kernels import forwarding, kernel
from slatelab.engine.random import Key
from slatelab.worlds.contract import Delay

_QUEUE = np.dtype(
    [(name, "i8") for name in ("oldest", "size", "since_batch", "first_today", "visits_today", "restocked")]
)
_ROUNDING = 1e-10  # of a day


class Delayed(NamedTuple):
    """A policy whose pages wait in a ring, each with its visit's features and memo."""

    learner: Policy
    delay: Delay
    pending: np.ndarray  # VISIT records
    times: np.ndarray  # by place in the ring, like the next four
    slates: np.ndarray
    rewards: np.ndarray
    features: np.ndarray
    memos: np.ndarray
    queue: np.ndarray  # one _QUEUE record
    arrived_on: np.ndarray  # by candidate
    delivered: np.ndarray  # scratch: a page's rewards

    @staticmethod
    def around(
        policy: Policy, delay: Delay, briefing: Briefing, memo: int, of_clicks: bool = True
    ) -> "Delayed":
        room, slots = delay.room, briefing.slots
        return Delayed(
            policy,
            delay,
            np.zeros(room, VISIT),
            np.zeros(room),
            np.zeros((room, slots), np.int32),
            np.zeros((room, slots), np.bool_ if of_clicks and not briefing.templates else float),
            np.zeros((room, briefing.features)),
            np.zeros((room, memo)),
            np.zeros(1, _QUEUE),
            np.zeros(briefing.candidates, np.int32),
            np.zeros(slots),
        )

    def wake(self, day: Day) -> None:
        queue = self.queue[0]
        if self.delay.batch_visits <= 1:
            _deliver(self, float(day.number))
        queue["first_today"] += queue["visits_today"]
        queue["visits_today"] = day.visits
        for candidate in day.arrived:
            self.arrived_on[candidate] = queue["restocked"] = day.number
        wake(self.learner, day)

    @forwarding
    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        select(self.learner, visit, slate, key)

    @forwarding
    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        return propensities(self.learner, visit, slate, out)

    @forwarding
    def report_uncertainty(self, traces: Reals) -> None:
        report_uncertainty(self.learner, traces)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        queue, room = self.queue[0], len(self.pending)
        place = queue["oldest"] + queue["size"]
        place = np.uint64(place - room if place >= room else place)
        note_visit(self.pending[place], visit)
        self.times[place] = visit.day + (visit.number - queue["first_today"] + 1) / queue["visits_today"]
        for slot in range(len(slate)):
            self.slates[place, slot], self.rewards[place, slot] = slate[slot], rewards[slot]
        for column in range(self.features.shape[1]):
            self.features[place, column] = visit.features[column]
        for column in range(self.memos.shape[1]):
            self.memos[place, column] = visit.memo[column]
        queue["size"] += 1
        queue["since_batch"] += 1
        if queue["since_batch"] == self.delay.batch_visits:
            queue["since_batch"] = 0
            _deliver(self, self.times[place])


@kernel
def _deliver(delayed: Delayed, now: float) -> None:
    """Hand over the pages that have waited out the lag.

    A page is cut short at an item that has since been replaced. No slot can be left out without moving
    those below it, and the new item must not inherit the old one's clicks.
    """
    queue, due = delayed.queue[0], now - delayed.delay.lag_days + _ROUNDING
    while queue["size"] and delayed.times[queue["oldest"]] <= due:
        place = np.uint64(queue["oldest"])
        queue["oldest"] = queue["oldest"] + 1 if queue["oldest"] + 1 < len(delayed.pending) else 0
        queue["size"] -= 1
        page, slate = delayed.pending[place], delayed.slates[place]
        number, day, slots = page["number"], page["day"], page["slots"]
        for slot in range(slots - 1 if day < queue["restocked"] else -1, -1, -1):
            slots = slot if delayed.arrived_on[slate[slot]] > day else slots
        slate, rewards = slate[:slots], delayed.delivered[:slots]
        for slot in range(slots):
            rewards[slot] = delayed.rewards[place, slot]
        if slots:
            user, query, group, request = page["user"], page["query"], page["group"], page["request"]
            features, memo = delayed.features[place], delayed.memos[place]
            visit = Visit(number, day, user, query, group, slots, slate, features, request, memo, True)
            update(delayed.learner, visit, slate, rewards)
