"""Features and rankers' scores as numbers on one scale, each at the coarsest level that holds it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from slatelab.engine.tables import Columns, Tables
from slatelab.logs.log import places_in
from slatelab.worlds.log.model.choices import Choices
from slatelab.worlds.log.model.offers import Listed
from slatelab.worlds.log.model.preference import normal_score

LEVEL = "the level of "  # starts the name of a variable that only says how high another lies for a request
_SAMPLE, _KNOTS = 100_000, 200
_MANY_QUERIES, _MUCH_BETWEEN = 20, 0.3  # the second is a share of a feature's variance
COVERED = 0.9  # of offers or requests, for a table to count as complete


class Sparse(NamedTuple):
    """A variable of some offers."""

    keys: np.ndarray  # request x pairs + pair, rising
    values: np.ndarray
    blank: float = 0.0  # of any other offer


@dataclass
class Variables:
    choices: Choices
    by_pair: Columns = field(default_factory=dict)
    by_request: Columns = field(default_factory=dict)
    by_offer: dict[str, Sparse] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    rerankers: set[str] = field(default_factory=set)  # the rankers that start from the incumbent's choice
    unfinished: set[str] = field(default_factory=set)  # those of them that leave the end of the page unsaid

    def add_features(self, tables: Tables) -> None:
        for name, values in _encoded(tables, "item"):
            self.by_pair[name] = values[tables.item]
        for name, values in _encoded(tables, "user"):
            self.by_request[name] = values[self.choices.requests["user"]]
        self.by_pair |= _encoded(tables, "candidate")
        self.by_request |= _encoded(tables, "request")
        for name, values in _encoded(tables, "offer"):
            self.add_offers(name, Sparse(tables.offers, values[:-1]))

    def add_offers(self, name: str, variable: Sparse) -> None:
        request, pair = np.divmod(variable.keys, self.choices.pairs)
        levels = (
            (self.by_pair, pair, self.choices.pairs),
            (self.by_request, request, len(self.choices.requests)),
        )
        self.by_offer[name] = variable
        for columns, codes, size in levels if self.is_complete(name) else ():
            usual = np.full(size, variable.blank, np.float32)
            usual[codes] = variable.values
            if (usual[codes] == variable.values).all():
                columns[name] = usual
                del self.by_offer[name]
                return

    def is_complete(self, name: str) -> bool:
        return bool(len(self.by_offer[name].keys) >= COVERED * self.choices.widths.sum())

    def listed(self) -> Listed:
        """The variables by offer, in one table."""
        if not self.by_offer:
            return Listed(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros((1, 0), np.float32))
        keys, *others = (variable.keys for variable in self.by_offer.values())
        for other in others:
            keys = keys if keys is other or np.array_equal(keys, other) else np.union1d(keys, other)
        values = np.empty((len(keys) + 1, len(self.by_offer)), np.float32)
        for column, variable in zip(values.T, self.by_offer.values(), strict=True):
            column[:] = variable.blank
            column[slice(-1) if len(variable.keys) == len(keys) else np.searchsorted(keys, variable.keys)] = (
                variable.values
            )
        starts = np.searchsorted(keys, np.arange(len(self.choices.requests) + 1) * self.choices.pairs)
        return Listed(starts, (keys % self.choices.pairs).astype(np.int32), values)

    def split_by_query(self, names: Iterable[str]) -> None:
        """Where a feature differs much between queries, each query's mean becomes a variable of its own.

        What makes a query do well need not make an item do well within it, and only that decides a ranking.
        """
        query = self.choices.query
        sizes = np.bincount(query)
        queries = np.count_nonzero(sizes)
        for name in list(names) if _MANY_QUERIES <= queries < len(query) else ():
            level = (np.bincount(query, values := self.by_pair[name]) / np.maximum(sizes, 1))[query]
            within = (values - level).var() * len(query) / (len(query) - queries)
            if 1e-6 < within < (1 - _MUCH_BETWEEN) * values.var():
                self.by_pair[name], self.by_pair[LEVEL + name] = values - level, level

    def add_bend(self, name: str) -> str:
        """A further variable: how far a ranker's score lies above where it would start to show an item."""
        knee = np.float32(
            max(np.median(normal_score(self.choices.lengths - 0.5, self.choices.widths)) - 0.25, 0)
        )
        bend = f"top of {name}"
        if name in self.by_pair:
            self.by_pair[bend] = np.maximum(self.by_pair[name] - knee, 0)
        else:
            keys, values, blank = self.by_offer[name]
            self.by_offer[bend] = Sparse(keys, np.maximum(values - knee, 0), max(blank - float(knee), 0))
        return bend

    def add_ranks(self, name: str) -> None:
        """Of a variable by offer, within each request."""
        keys, values, blank = self.by_offer[name]
        request = keys // self.choices.pairs
        scores = normal_score(ranks_within(request, values), np.bincount(request)[request])
        self.by_offer[f"rank of {name}"] = Sparse(keys, scores.astype(np.float32), blank)

    def drop(self, names: Iterable[str]) -> None:
        for name in names:
            for level in self.by_pair, self.by_request, self.by_offer:
                level.pop(name, None)

    def at(self, name: str, request: np.ndarray, pair: np.ndarray) -> np.ndarray:
        if name in self.by_offer:
            keys, values, blank = self.by_offer[name]
            place = places_in(keys, request * np.int64(self.choices.pairs) + pair)
            return np.where(
                place >= 0, values.take(place, mode="wrap") if len(keys) else 0, np.float32(blank)
            )
        return self.by_pair[name][pair] if name in self.by_pair else self.by_request[name][request]

    def as_shown(self, name: str) -> np.ndarray:
        """By row."""
        return self.at(name, self.choices.request, self.choices.pages.shown)

    def request_means(self, name: str) -> np.ndarray:
        (keys, values, _), count = self.by_offer[name], len(self.choices.requests)
        request = keys // self.choices.pairs
        return np.bincount(request, values, count) / np.maximum(np.bincount(request, minlength=count), 1)

    def pair_means(self, name: str) -> np.ndarray:
        """Of a variable by offer, over the requests that offered the pair."""
        (keys, values, blank), pairs = self.by_offer[name], self.choices.pairs
        offered = self.choices.over_offers(np.ones(len(self.choices.requests))).reshape(-1, pairs).sum(axis=0)
        listed, sums = (
            np.bincount(pair := keys % pairs, minlength=pairs),
            np.bincount(pair, values - blank, pairs),
        )
        return blank + sums / np.maximum(np.maximum(offered, listed), 1)


def ranks_within(request: np.ndarray, values: np.ndarray) -> np.ndarray:
    """From 0, for the highest. `request` is rising."""
    rank = np.empty(len(request), np.int64)
    rank[np.lexsort((-values, request))] = np.arange(len(request)) - np.searchsorted(request, request)
    return rank


def normal_scores(values: np.ndarray, share: float = 1.0) -> np.ndarray:
    """Each value's normal quantile, were these the top `share` of all. A blank is 0.

    So neither units nor outliers matter.
    """
    sample = values[:: 1 + len(values) // _SAMPLE]
    distinct, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    if not len(distinct):
        return np.zeros(len(values), np.float32)
    scores = -ndtri(share * (1 - (counts.cumsum() - counts / 2) / counts.sum()))
    knots = np.unique(
        np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS)).clip(max=len(scores) - 1)
    )
    return np.nan_to_num(np.interp(values, distinct[knots], scores[knots])).astype(np.float32)


def _encoded(tables: Tables, level: str) -> Iterator[tuple[str, np.ndarray]]:
    names, matrix = tables.encoded(level)  # type: ignore[arg-type]
    for name, values in zip(names, matrix.T, strict=True):
        if (scores := normal_scores(values)).any():
            yield name, scores
