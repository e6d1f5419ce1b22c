"""A log as a source of real visits: each comes in its turn, and earns what it earned then."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing, LoggedPages
from slatelab.engine.contract import Day, Page, Reals, Traffic, Visit, arrive, open_day
from slatelab.engine.loop import Tally
from slatelab.engine.random import Key, child, uniform
from slatelab.errors import InputError
from slatelab.logs.log import DAY, Log, Pairs
from slatelab.worlds.contract import MAX_SLATE, Stage
from slatelab.worlds.log.requests import logged_requests, logged_tables
from slatelab.worlds.offers import offer_by_query
from slatelab.worlds.traffic import Requests

_MOST_DAYS = 100_000


class Replay(NamedTuple):
    """A policy plays the first position, and hears only of the rows that it would have chosen."""

    keep: np.ndarray  # by row: the chance that it hears of a match
    matched: np.ndarray  # by row, filled in, like the next
    heard: np.ndarray
    key: Key


class LoggedVisits(NamedTuple):
    traffic: Traffic
    pages: LoggedPages
    rewards: np.ndarray  # by row
    replay: Replay  # empty, unless the policy chooses for itself

    def open_day(self, day: int) -> Day:
        return open_day(self.traffic, day)

    def arrive(self, number: int, day: int, turn: int) -> Visit:
        return arrive(self.traffic, number, day, turn)

    def respond(self, visit: Visit, page: Page, outcomes: Reals) -> int:
        row, replay = self.pages.starts[visit.number], self.replay
        slots = min(self.pages.starts[visit.number + 1] - row, visit.slots)
        for slot in range(slots):
            page.rewards[slot] = self.rewards[row + slot]
        if not len(replay.keep):
            return slots
        replay.matched[row] = page.slate[0] == self.pages.shown[row] and replay.keep[row] > 0
        replay.heard[row] = (
            replay.matched[row] and uniform(child(replay.key, visit.number)) < replay.keep[row]
        )
        return int(replay.heard[row])


NO_REPLAY = Replay(np.zeros(0), np.zeros(0), np.zeros(0, np.bool_), np.uint64(0))


class LogSource(Stage):
    """A policy is briefed on the log's candidates, ids and features, and on none of its clicks."""

    simulated = False

    def __init__(
        self,
        log: Log,
        pairs: Pairs,
        offered: LoggedPages | None,
        rewards: np.ndarray,
        replay: Replay = NO_REPLAY,
    ) -> None:
        """`offered` has each page's own candidates, where they are not all of its query's."""
        slots = 1 if len(replay.keep) else int(log.position.max()) + 1
        if slots > MAX_SLATE:
            raise InputError(f"{log.name} has {slots} positions, and a policy fills at most {MAX_SLATE}")
        requests, self.pages = logged_requests(
            [log], pairs, np.zeros(1) if log.segment is None else log.segment
        )
        if offered is None:
            offers = offer_by_query(requests, pairs.starts, np.arange(len(pairs.item)))
        else:
            requests["first"], requests["end"], offers = (
                offered.starts[:-1],
                offered.starts[1:],
                offered.shown,
            )
        requests["slots"] = np.minimum(requests["end"] - requests["first"], slots)
        day = np.zeros(log.pages) if log.time is None else log.time // DAY
        self.day = np.minimum(day - day[0], _MOST_DAYS).astype(np.int64)  # by page
        visits, tables = np.bincount(self.day), logged_tables([log], pairs, requests, log.segment_ids)
        names, features = tables.encoded("request")
        self._world = LoggedVisits(Requests(requests, offers, features, visits), self.pages, rewards, replay)
        users = log.user.max() + 1 if log.user is not None and log.has_users else 0
        self.briefing = Briefing(
            slots,
            len(visits) + 1,
            pairs.starts,
            int(users),
            offered is None,
            feature_names=names,
            own_tables=tables,
        )

    def start(self) -> tuple[LoggedVisits, None, Tally]:
        segments = self.briefing.tables.segment_ids
        return (
            self._world,
            None,
            Tally.empty(self.briefing.days - 1, 1 if segments is None else len(segments), 0),
        )
