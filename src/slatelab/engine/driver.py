"""The one way to run a policy. Studies, exports, estimators, Gymnasium and the checker all go through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from slatelab.engine.contract import Arrivals, Ids, Visit, arrive
from slatelab.engine.kernels import kernel
from slatelab.engine.loop import Run, Share, is_served, play
from slatelab.errors import InputError, RunError

END = 2**62  # a visit that no run reaches
VISIT = np.dtype(
    [(name, "i8") for name in ("number", "day", "user", "query", "group", "slots", "request", "offered")]
)


class Source(Protocol):
    """Where visits come from: a world, or a log."""

    def prepare(self, visit: int) -> int:
        """Make the block that holds this visit ready, and return the number at which the block ends."""


@kernel
def note_visit(record: np.void, visit: Visit) -> None:
    record["number"], record["day"], record["user"] = visit.number, visit.day, visit.user
    record["query"], record["group"], record["slots"] = visit.query, visit.group, visit.slots
    record["request"], record["offered"] = visit.request, len(visit.candidates)


class Upcoming(NamedTuple):
    """Consecutive visits that have yet to be served."""

    visits: np.ndarray  # VISIT records
    features: np.ndarray  # (visits, features)
    candidates: Ids  # visit after visit, and then anything


class _Listing(NamedTuple):
    traffic: Arrivals
    clock: np.ndarray
    share: Share
    room: Upcoming


@kernel
def _list_ahead(listing: _Listing, until: int) -> int:
    clock, room, count, used = listing.clock[0], listing.room, 0, 0
    for ahead in range(min(clock["turns"] - clock["turn"], until - clock["visit"])):
        visit = arrive(listing.traffic, clock["visit"] + ahead, clock["day"], clock["turn"] + ahead)
        if used + len(visit.candidates) > len(room.candidates):
            break
        if is_served(listing.share, visit):
            note_visit(room.visits[count], visit)
            for index in range(room.features.shape[1]):
                room.features[count, index] = visit.features[index]
            for index in range(len(visit.candidates)):
                room.candidates[used + index] = visit.candidates[index]
            count, used = count + 1, used + len(visit.candidates)
    if clock["turn"] < clock["turns"]:  # a visit under way may keep its candidates in the world's scratch
        arrive(listing.traffic, clock["visit"], clock["day"], clock["turn"])
    return count


class Lookahead:
    """Lists a run's next visits, as far as today goes. Each list replaces the last."""

    def __init__(
        self, source: Source, traffic: Arrivals, clock: np.ndarray, share: Share, features: int
    ) -> None:
        self._source, self._state, self._features = source, (traffic, clock, share), features
        self._lists: dict[tuple[int, int], tuple[Upcoming, Callable[[int], int]]] = {}

    def __call__(self, visits: int, candidates: int) -> Upcoming:
        """At most so many, which offer at most so many in all."""
        if (visits, candidates) not in self._lists:
            from slatelab.engine.linking import bind

            room = Upcoming(
                np.zeros(visits, VISIT), np.zeros((visits, self._features)), np.zeros(candidates, np.int32)
            )
            self._lists[visits, candidates] = room, bind(_list_ahead, [_Listing(*self._state, room)])[0]
        (room, fill), visit = self._lists[visits, candidates], self._state[1].item(0)[0]
        count = fill(min(self._source.prepare(visit), visit + visits))
        return Upcoming(room.visits[:count], room.features[:count], room.candidates)


@dataclass
class Driver:
    """Plays one run."""

    source: Source
    run: Run
    name: str
    label: str = ""  # for errors, as in " of run 3"
    stride: int = END  # the most visits in a step, so that a slow run heeds a stop
    details: dict[str, np.ndarray] = field(default_factory=dict)  # the policy's diagnostics
    _play: Callable[[int], int] | None = field(default=None, init=False)

    @property
    def visit(self) -> int:
        """The number of the next visit."""
        return self.run.tally.clock.item(0)[0]

    @property
    def finished(self) -> bool:
        return self.run.tally.clock.item(0)[1] == len(self.run.tally.visits)

    def step(self, until: int = END) -> None:
        """Play on toward this visit, within one block. Even a step of no visits opens the day that is due."""
        if self._play is None:
            link([self])
        assert self._play
        visit = self.visit
        try:
            self._play(min(until, visit + self.stride, self.source.prepare(visit)))
        except InputError:
            raise
        except Exception as error:
            raise RunError(
                f"policy {self.name!r} failed at visit {self.visit + 1}{self.label}: {error}"
            ) from error

    def play(self, until: int = END) -> None:
        while not self.finished and self.visit < until:
            self.step(until)


def link(drivers: Sequence[Driver], with_propensities: bool = False) -> None:
    """Compile what these runs lack, all at once."""
    from slatelab.engine.linking import bind

    for driver, bound in zip(
        drivers, bind(play, [driver.run for driver in drivers], with_propensities), strict=True
    ):
        driver._play = bound
