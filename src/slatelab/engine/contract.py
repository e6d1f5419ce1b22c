"""What passes between a world and a policy, and the hooks that each implements as methods."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from slatelab.engine.kernels import hook, kernel, optional_hook, role
from slatelab.engine.random import Key

type Ids = np.ndarray[Any, np.dtype[np.int32]]  # flat and contiguous, like the next
type Reals = np.ndarray[Any, np.dtype[np.float64]]

OFFLINE = -2  # the request of a visit that only tests a ranker: it is not tallied, watched or learned from
FREEZING = -1  # the visits of the last morning that a policy has, before it is frozen to be scored


class Day(NamedTuple):
    """What is known in the morning."""

    number: int
    visits: int
    arrived: Ids  # candidates that are new today, with no history; a number may be reused
    gone: Ids  # candidates withdrawn overnight; withdrawals come before arrivals


class Visit(NamedTuple):
    """One request, as a real system would see it."""

    number: int  # from 0, over the whole run
    day: int
    user: int
    query: int
    group: int  # the row under which the visit is tallied, such as its segment
    slots: int  # the length of the slate to fill
    candidates: Ids  # what may be shown
    features: Reals  # the context
    request: int  # its row in the world's table of requests; -1 where there is none
    memo: Reals  # zeros that `select` may write on, and that `update` gets back with the page
    served: bool  # False for a further draw, whose slate nobody will see


class Page(NamedTuple):
    """A slate and what became of it, by position."""

    slate: Ids  # distinct candidates
    rewards: Reals  # all that the policy is told; clicks as 0 or 1, or money
    attraction: Reals  # hidden: the chance of a click if examined
    attention: Reals  # hidden: the chance of being examined
    group: int = 0  # the visit's

    @staticmethod
    def empty(slots: int) -> "Page":
        return Page(np.zeros(slots, np.int32), np.zeros(slots), np.zeros(slots), np.zeros(slots))


@kernel
def page_for(visit: Visit, room: Page) -> Page:
    end, group = visit.slots, np.int64(visit.group)
    return Page(room.slate[:end], room.rewards[:end], room.attraction[:end], room.attention[:end], group)  # type: ignore[arg-type]


@kernel
def plain_visit(number: int, day: int, user: int, slots: int, candidates: Ids, features: Reals) -> Visit:
    """One with no query, group or logged request."""
    return Visit(number, day, user, 0, 0, slots, candidates, features, -1, features[:0], True)


@kernel
def with_offer(v: Visit, slots: int, candidates: Ids, features: Reals) -> Visit:
    return Visit(
        v.number, v.day, v.user, v.query, v.group, slots, candidates, features, v.request, v.memo, v.served
    )


@kernel
def with_visitor(v: Visit, number: int, day: int, user: int) -> Visit:
    visitor: Any = np.int64(user)  # of one type, whichever branch it came from
    return Visit(
        number, day, visitor, v.query, v.group, v.slots, v.candidates, v.features, v.request, v.memo, v.served
    )


@kernel
def with_memo(v: Visit, memo: Reals, served: bool) -> Visit:
    return Visit(
        v.number, v.day, v.user, v.query, v.group, v.slots, v.candidates, v.features, v.request, memo, served
    )


# A world's hooks. It holds its own keys, so every policy of a run meets the same draws.


@hook
def open_day(world: "Traffic", day: int) -> Day:
    """Do what happens overnight, and say how many visits the day has."""
    raise NotImplementedError


@hook
def arrive(world: "Traffic", number: int, day: int, turn: int) -> Visit:
    """The visit that comes at this turn of the day. Nothing changes, so any turn may be asked for ahead."""
    raise NotImplementedError


@hook
def respond(world: "WorldState", visit: Visit, page: Page, outcomes: Reals) -> int:
    """Fill in the page and add to `outcomes`. Returns how many of its slots the policy is to learn from."""
    raise NotImplementedError


class Traffic(Protocol):
    """Who comes, with which query, context, candidates and page length."""

    def open_day(self, day: int) -> Day: ...

    def arrive(self, number: int, day: int, turn: int) -> Visit: ...


@role(arrive)
class Arrivals(Traffic, Protocol):
    """Traffic that is compiled apart from its reader."""


class WorldState(Traffic, Protocol):
    def respond(self, visit: Visit, page: Page, outcomes: Reals) -> int: ...


# A policy's hooks.


@optional_hook
def wake(part: object, day: Day) -> None:
    """Start a day."""


@hook
def select(policy: "Policy", visit: Visit, slate: Ids, key: Key) -> None:
    """Fill the slate. Another call with another key is an independent draw: nothing is learned here."""
    raise NotImplementedError


@optional_hook
def update(policy: object, visit: Visit, slate: Ids, rewards: Reals) -> None:
    """Learn from a slate that was shown, which need not be the one that this policy selected."""


@optional_hook
def propensities(policy: object, visit: Visit, slate: Ids, out: Reals) -> bool:
    """Write each item's exact chance of standing where it does, or return False."""
    return False


@optional_hook
def report_uncertainty(policy: "Policy", traces: Reals) -> None:
    """Write the trace of each candidate's posterior covariance, if the policy has one."""


@role(wake, select, update, propensities, report_uncertainty)
class Policy(Protocol):
    def select(self, visit: Visit, slate: Ids, key: Key) -> None: ...


@hook
def score_all(ranker: "Ranker", visit: Visit, out: Reals, key: Key) -> None:
    """In place of `select`: write each candidate's score, or -inf for one that it does not rank."""
    raise NotImplementedError


@role(wake, score_all, update)
class Ranker(Protocol):
    def score_all(self, visit: Visit, out: Reals, key: Key) -> None: ...


# An observer's hooks are `wake` and this.


@optional_hook
def observe(observer: "Observer | None", policy: Policy, visit: Visit, page: Page) -> None:
    """Take note of a page, after the world has responded and before the policy learns."""


@role(wake, observe)
class Observer(Protocol):
    def observe(self, policy: Policy, visit: Visit, page: Page) -> None: ...
