"""The visit loop. Every world and policy runs through it, on every device."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import (
    OFFLINE,
    Observer,
    Page,
    Policy,
    Reals,
    Visit,
    WorldState,
    arrive,
    observe,
    open_day,
    page_for,
    respond,
    select,
    update,
    wake,
    with_memo,
)
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, uniform

CLOCK = np.dtype([("visit", "i8"), ("day", "i8"), ("turn", "i8"), ("turns", "i8")])


class Share(NamedTuple):
    """The traffic that a run serves: the visitors whose lot falls from `low` to `high`, as in an A/B test."""

    low: float = 0.0
    high: float = 1.0
    by_user: bool = False
    key: Key = np.uint64(0)


class Tally(NamedTuple):
    """How far a run has come, and what it has earned."""

    clock: np.ndarray  # one CLOCK record
    visits: np.ndarray  # (days, groups)
    outcomes: np.ndarray  # (days, groups, outcomes): sums over visits

    @staticmethod
    def empty(days: int, groups: int, outcomes: int) -> "Tally":
        clock = np.array([(0, -1, 0, 0)], CLOCK)
        return Tally(clock, np.zeros((days, groups), np.int64), np.zeros((days, groups, outcomes)))


class Run(NamedTuple):
    """One policy in one world. All that changes is held in arrays, so a run can pause at any visit."""

    world: WorldState
    policy: Policy
    observer: Observer | None
    tally: Tally
    share: Share
    key: Key  # the policy's own stream
    page: Page
    memo: Reals


@kernel
def play(run: Run, until: int) -> None:
    """Serve visits until `until` have come in all, or the last day is over."""
    clock = run.tally.clock[0]
    while _visit_is_due(run) and clock["visit"] < until:
        visit = arrive(run.world, clock["visit"], clock["day"], clock["turn"])
        if is_served(run.share, visit):
            _serve(run, with_memo(visit, run.memo, True))
        clock["visit"] += 1
        clock["turn"] += 1


@kernel
def _visit_is_due(run: Run) -> bool:
    """Move on to the next day that has visits, if today's are over. False at the end of the run."""
    clock, days = run.tally.clock[0], len(run.tally.visits)
    while clock["turn"] == clock["turns"]:
        if clock["day"] + 1 >= days:
            clock["day"] = days
            return False
        clock["day"] += 1
        day = open_day(run.world, clock["day"])
        clock["turn"], clock["turns"] = 0, day.visits
        wake(run.policy, day)
        wake(run.observer, day)
    return True


@kernel
def _serve(run: Run, visit: Visit) -> None:
    page, outcomes = page_for(visit, run.page), run.tally.outcomes[visit.day, visit.group]
    for index in range(len(run.memo)):
        run.memo[index] = 0.0
    select(run.policy, visit, page.slate, child(run.key, visit.number))
    told = respond(run.world, visit, page, outcomes)
    if visit.request == OFFLINE:
        return
    run.tally.visits[visit.day, visit.group] += 1
    observe(run.observer, run.policy, visit, page)
    if told:
        update(run.policy, visit, page.slate[:told], page.rewards[:told])


@kernel
def is_served(share: Share, visit: Visit) -> bool:
    return share.high - share.low == 1 or falls_in(share, visit.user if share.by_user else visit.number)


@kernel
def falls_in(share: Share, visitor: int) -> bool:
    return share.low <= uniform(child(share.key, visitor)) < share.high
