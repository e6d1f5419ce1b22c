"""Kinds of traffic: who comes, with which query, context, candidates and page length."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Visit, plain_visit
from slatelab.engine.kernels import kernel
from slatelab.engine.marks import prefetch
from slatelab.engine.memory import prefetch_stretch
from slatelab.engine.random import Key, below, child

AHEAD = 3  # visits: how early a request starts to load
_CACHED = 2000  # so few requests stay in the processor's cache

REQUEST = np.dtype(
    [("first", "i8"), ("end", "i8"), *((name, "i4") for name in ("query", "user", "group", "slots"))]
)
"""`first` and `end` bound a request's candidates."""


class Population(NamedTuple):
    """Every user visits once a day, and is offered the whole catalogue."""

    users: int
    slots: int
    catalogue: Ids
    no_features: np.ndarray = np.zeros(0)

    def open_day(self, day: int) -> Day:
        return Day(day, self.users, self.catalogue[:0], self.catalogue[:0])

    def arrive(self, number: int, day: int, turn: int) -> Visit:
        return plain_visit(number, day, turn, self.slots, self.catalogue, self.no_features)


class Requests(NamedTuple):
    """Each visit is one of a table of requests: drawn at random or, without a key, each in its turn."""

    requests: np.ndarray  # REQUEST records
    offers: Ids  # the candidates that they point into
    features: np.ndarray  # (requests, features), or one row that holds for all
    visits: np.ndarray  # by day
    key: Key = np.uint64(0)
    first: int = 0  # where the turns begin
    among: np.ndarray = np.zeros(0, np.int64)  # the requests that are drawn; empty for all

    def open_day(self, day: int) -> Day:
        return Day(day, self.visits[day], self.offers[:0], self.offers[:0])

    def arrive(self, number: int, day: int, turn: int) -> Visit:
        row = row_of(self, number)
        if self.key and len(self.requests) > _CACHED:
            prefetch(self.among, _lot(self, number + AHEAD + 1))
            prefetch(self.requests, row_of(self, number + AHEAD))
            following = self.requests[row_of(self, number + 1)]
            prefetch_stretch(self.offers, following["first"], following["end"])
        like, features = self.requests[row], self.features[min(row, len(self.features) - 1)]
        user, query, group, slots = like["user"], like["query"], like["group"], like["slots"]
        candidates = self.offers[like["first"] : like["end"]]
        return Visit(number, day, user, query, group, slots, candidates, features, row, features[:0], True)


@kernel
def row_of(traffic: Requests, number: int) -> int:
    """The request of this visit."""
    if not traffic.key:
        return traffic.first + number
    return traffic.among[_lot(traffic, number)] if len(traffic.among) else _lot(traffic, number)


@kernel
def _lot(traffic: Requests, number: int) -> int:
    return below(child(traffic.key, number), len(traffic.among) or len(traffic.requests))


def by_query(query: np.ndarray, starts: np.ndarray, slots: int, visits: np.ndarray) -> Requests:
    """A request for each of these queries, which offers all of its candidates."""
    requests = np.zeros(len(query), REQUEST)
    requests["query"], requests["first"], requests["end"] = query, starts[query], starts[query + 1]
    requests["slots"] = np.minimum(np.diff(starts)[query], slots)
    return Requests(requests, np.arange(starts[-1], dtype=np.int32), np.zeros((1, 0)), visits)
