"""Puts a slatelab policy in front of a log's visits: to train it on them, or to see what it would show."""

from typing import Any, NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Visit, select, update, wake
from slatelab.engine.kernels import compiled, kernel
from slatelab.engine.loop import Run
from slatelab.engine.random import Key, child, root_key
from slatelab.errors import InputError, RunError
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy, is_gapless
from slatelab.estimate.off_policy.target import Menu, Propensities, Target
from slatelab.logs.log import Log
from slatelab.policies.contract import PolicySettings
from slatelab.worlds.contract import MAX_SLATE, Briefing, Measures, Stage
from slatelab.worlds.names import Names

_SECONDS_A_DAY = 86_400
_MOST_DAYS = 100_000
_DRAWS, _LEAST_DRAWS = 100_000, 64  # slates that show what a policy does: in all, and for any one context


class Visits(NamedTuple):
    """A log's pages as a policy meets them."""

    starts: np.ndarray  # of each page's rows
    day: np.ndarray
    query: np.ndarray
    slots: np.ndarray
    first: np.ndarray  # a page's candidates are pool[first:last]
    last: np.ndarray
    pool: np.ndarray
    shown: np.ndarray  # by row: its candidate
    position: np.ndarray
    reward: np.ndarray

    @staticmethod
    def of(logger: LoggingPolicy, reward: np.ndarray, slots: int) -> "Visits":
        log, pairs = logger.log, logger.pairs
        if slots > MAX_SLATE:
            raise InputError(f"{log.name} has {slots} positions, and a policy fills at most {MAX_SLATE}")
        first, last, pool = log.starts[:-1], log.starts[1:], pairs.of_row
        if not logger.reorders:
            first, last = pairs.starts[log.query], pairs.starts[log.query + 1]
            pool = np.arange(len(pairs.item), dtype=np.int32)
        wanted = np.minimum(last - first, slots)
        return Visits(
            log.starts, _days(log), log.query, wanted, first, last, pool, pairs.of_row, log.position, reward
        )


@kernel
def visit_at(visits: Visits, page: int, number: int, day: int) -> Visit:
    candidates = visits.pool[visits.first[page] : visits.last[page]]
    return Visit(
        number, day, 0, int(visits.query[page]), 0, visits.slots[page], candidates, visits.reward[:0]
    )


@kernel
def wake_until(policy: Any, visits: Visits, today: int, day: int) -> int:
    """Start each day after `today`, up to `day`."""
    for number in range(today + 1, day + 1):
        wake(policy, Day(number, 0, visits.pool[:0], visits.pool[:0]))
    return day


class _LogStage(Stage):
    """A log is no world: it only briefs the policy."""

    def __init__(self, briefing: Briefing) -> None:
        self.briefing = briefing

    def start(self, policy: Any, key: Key) -> Run:
        raise NotImplementedError

    def measure(self, run: Run) -> Measures:
        raise NotImplementedError


def build(settings: PolicySettings, logger: LoggingPolicy, slots: int) -> Any:
    """A policy that knows this log's candidates, and nothing of its clicks."""
    if settings.oracle or settings.actions == "templates":
        raise InputError(f"a policy of kind {settings.kind!r} needs a simulated world; run it in a study")
    days = int(_days(logger.log)[-1]) + 2
    names = Names(logger.pairs.item, logger.log.item_ids, logger.log.query_ids)
    briefing = Briefing(slots, days, logger.pairs.starts, whole_queries=not logger.reorders, own_names=names)
    return settings.build(_LogStage(briefing))


def train(policy: Any, logger: LoggingPolicy, reward: np.ndarray, day: int | None = None) -> int:
    """Show the policy every page, then wake it on `day`, by default the next. Returns that day."""
    visits = Visits.of(logger, reward, logger.slots)
    if logger.has_slates and not is_gapless(logger.log):
        raise InputError(f"{logger.log.name}: a policy learns from whole pages, and some skip positions")
    day = int(visits.day[-1]) + 1 if day is None else day
    _train(policy, visits._replace(day=np.minimum(visits.day, day)), day)
    return day


def frozen_target(policy: Any, logger: LoggingPolicy, day: int, key: Key | None = None) -> Target:
    """What the policy shows in each context without learning any more, from many draws of its slate."""
    menu, visits = logger.menu(), Visits.of(logger, np.zeros(0), logger.slots)
    pages = np.bincount(menu.of_page, minlength=menu.contexts)
    page = np.zeros(menu.contexts, np.int64)
    page[menu.of_page] = np.arange(logger.log.pages)
    draws = np.maximum(pages * max(_DRAWS // logger.log.pages, 4), _LEAST_DRAWS) * (pages > 0)
    counts = np.zeros((len(menu.item), logger.slots))
    scratch = np.full(len(logger.pairs.item), -1), np.zeros(logger.slots, np.int32)
    if not _tally(policy, visits, page, draws, day, key or root_key("frozen"), counts, *scratch):
        raise RunError("the target policy chose an item that is not one of the page's candidates")
    used = counts.any(axis=1)
    shares = counts[used] / draws[menu.context[used], None]
    menu = Menu(menu.of_page, menu.context[used], menu.item[used])
    return Target(logger.log, logger.pairs, menu, Propensities(np.arange(len(shares)), shares))


@compiled
def _train(policy: Any, visits: Visits, last_day: int) -> None:
    today = -1
    for page in range(len(visits.day)):
        today = wake_until(policy, visits, today, visits.day[page])
        first, last = visits.starts[page], visits.starts[page + 1]
        update(
            policy, visit_at(visits, page, page, today), visits.shown[first:last], visits.reward[first:last]
        )
    wake_until(policy, visits, today, last_day)


@compiled
def _tally(
    policy: Any,
    visits: Visits,
    page: np.ndarray,
    draws: np.ndarray,
    day: int,
    key: Key,
    counts: np.ndarray,
    entry: np.ndarray,
    slate: np.ndarray,
) -> bool:
    """Count each candidate at each position, on one page of each context. `entry` is scratch."""
    for context in range(len(page)):
        visit, first = visit_at(visits, page[context], context, day), visits.first[page[context]]
        for index in range(len(visit.candidates)):
            entry[visit.candidates[index]] = first + index
        for draw in range(draws[context]):
            select(policy, visit, slate[: visit.slots], child(child(key, context), draw))
            for slot in range(visit.slots):
                if not (0 <= slate[slot] < len(entry) and entry[slate[slot]] >= 0):
                    return False
                counts[entry[slate[slot]], slot] += 1
        for candidate in visit.candidates:
            entry[candidate] = -1
    return True


def _days(log: Log) -> np.ndarray:
    if log.time is None:
        return np.zeros(log.pages, np.int64)
    days = log.time // _SECONDS_A_DAY
    return np.minimum(days - days[0], _MOST_DAYS).astype(np.int64)
