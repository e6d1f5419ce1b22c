"""What each of a log's requests offered, and what was shown of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slatelab.engine.briefing import LoggedPages
from slatelab.logs.log import stretches


@dataclass(frozen=True)
class Choices:
    """The fitted pages, then the held-out ones. Where rows stand alone, each is a request."""

    requests: np.ndarray  # REQUEST records
    offers: np.ndarray  # the pairs that they point into
    pages: LoggedPages
    query: np.ndarray  # by pair, like the next
    item: np.ndarray
    position: np.ndarray  # by row
    weight: np.ndarray  # by request: its impressions in a log of counts, else 1
    random: np.ndarray  # by request, among the incumbent's own
    shuffled: np.ndarray
    whole: bool  # rows are grouped into pages
    by_request: bool  # requests list their own candidates
    stride: int  # a unit is pair + group x stride

    @property
    def pairs(self) -> int:
        return len(self.query)

    @property
    def units(self) -> int:
        return self.pairs + self.stride * int(self.requests["group"].max())

    @cached_property
    def request(self) -> np.ndarray:
        """By row."""
        return np.repeat(np.arange(len(self.requests), dtype=np.int32), np.diff(self.pages.starts))

    @cached_property
    def unit(self) -> np.ndarray:
        """By row."""
        return self.pages.shown + self.requests["group"][self.request] * self.stride

    @cached_property
    def lengths(self) -> np.ndarray:
        """By request: how many positions the incumbent filled."""
        if self.whole:
            return self.position[self.pages.starts[1:] - 1] + 1
        deepest = np.zeros(self.query.max() + 1, np.int32)
        np.maximum.at(deepest, self.requests["query"], self.position + 1)
        return deepest[self.requests["query"]]

    @cached_property
    def widths(self) -> np.ndarray:
        """By request: how many candidates it had."""
        return np.maximum(self.requests["end"] - self.requests["first"], self.lengths)

    @cached_property
    def visits(self) -> np.ndarray:
        """By request: how many visits it stands for. Of rows that stand alone, only the top ones count."""
        if self.whole:
            return self.weight
        top = np.full(self.query.max() + 1, self.position.max())
        np.minimum.at(top, self.requests["query"], self.position)
        return self.weight * (self.position == top[self.requests["query"]])

    def within_pages(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The values of these rows, each less the mean of those on its page."""
        request, values = self.request[rows], values[rows]
        return values - (np.bincount(request, values) / np.maximum(np.bincount(request), 1))[request]

    def shown_on(self, requests: np.ndarray) -> np.ndarray:
        """What these showed, each as its request's place among them x pairs + its pair."""
        row, which = stretches(self.pages.starts[requests], self.pages.starts[requests + 1])
        return which * self.pairs + self.pages.shown[row]

    def over_offers(self, values: np.ndarray) -> np.ndarray:
        """By unit: the sum of these, which are by request, over the visits that offered it."""
        sums, size = np.zeros(self.units), len(self.offers) + 1
        for group in range(self.units // self.pairs):
            ours = values * self.visits * (self.requests["group"] == group if self.stride else 1)
            steps = np.bincount(self.requests["first"], ours, size) - np.bincount(
                self.requests["end"], ours, size
            )
            sums[group * self.pairs :][: self.pairs] = np.bincount(
                self.offers, steps.cumsum()[:-1], self.pairs
            )
        return sums.round(6)
