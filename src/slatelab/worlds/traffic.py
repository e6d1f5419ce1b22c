"""Kinds of traffic: who comes, with which query, context, candidates and page length."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Visit, plain_visit
from slatelab.engine.random import Key, below, child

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
        row = self.first + number
        if self.key:
            row = below(child(self.key, number), len(self.among) or len(self.requests))
            row = self.among[row] if len(self.among) else row
        like, features = self.requests[row], self.features[min(row, len(self.features) - 1)]
        user, query, group, slots = like["user"], like["query"], like["group"], like["slots"]
        candidates = self.offers[like["first"] : like["end"]]
        return Visit(number, day, user, query, group, slots, candidates, features, row, features[:0], True)


def by_query(query: np.ndarray, starts: np.ndarray, slots: int, visits: np.ndarray) -> Requests:
    """A request for each of these queries, which offers all of its candidates."""
    requests = np.zeros(len(query), REQUEST)
    requests["query"], requests["first"], requests["end"] = query, starts[query], starts[query + 1]
    requests["slots"] = np.minimum(np.diff(starts)[query], slots)
    return Requests(requests, np.arange(starts[-1], dtype=np.int32), np.zeros((1, 0)), visits)
