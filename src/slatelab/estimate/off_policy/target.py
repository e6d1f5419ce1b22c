"""A policy to be scored, as each item's chance at each position. It never takes a rows x items array."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from slatelab.logs.log import Log, Pairs, number_keys
from slatelab.policies.propensities import Propensities


class Menu(NamedTuple):
    """What may be shown. Pages with the same context, such as their query, have the same entries."""

    of_page: np.ndarray  # each page's context
    context: np.ndarray  # by entry, in order
    item: np.ndarray  # by entry; a code past the log's own is an item that it never shows

    @staticmethod
    def by_query(log: Log, pairs: Pairs) -> "Menu":
        return Menu(log.query, pairs.query, pairs.item)

    @staticmethod
    def by_page(log: Log) -> "Menu":
        return Menu(np.arange(log.pages), log.page_of_row, log.item)

    @property
    def contexts(self) -> int:
        return int(max(self.of_page.max(), self.context.max(initial=0))) + 1

    def sizes(self) -> np.ndarray:
        """How many entries each context has."""
        return np.bincount(self.context, minlength=self.contexts)

    def by_context(self, by_page: np.ndarray) -> np.ndarray:
        """A value that a context's pages share."""
        values = np.zeros(self.contexts, by_page.dtype)
        values[self.of_page] = by_page
        return values

    def pairs_in(self, log: Log, pairs: Pairs) -> np.ndarray:
        """Each entry's pair; one past the last for any other."""
        pair = find((pairs.query, pairs.item), (self.by_context(log.query)[self.context], self.item))
        return np.where(pair >= 0, pair, len(pairs.item))


class Rest(NamedTuple):
    """The candidates that a target does not list. They tie for the positions that it leaves open."""

    offered: Menu  # all the candidates
    within: np.ndarray  # by the target's entry: whether it is one of them
    chance: np.ndarray  # (the target's contexts, slots): that of each one that is not listed


@dataclass(frozen=True)
class Target:
    """A policy laid over the pages of a log."""

    log: Log
    pairs: Pairs  # the candidates that a reward model can tell apart
    menu: Menu
    propensities: Propensities
    blind: bool = False  # the menu stands in for choices that the log does not list
    rest: Rest | None = None

    @cached_property
    def chance(self) -> np.ndarray:
        """By row: the target's chance of showing this item at this position."""
        return self._of_shown(lambda table: table, self.log.position)

    def exposure(self, attention: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """By row: the attention that the target gives this item, over the first `slots` positions."""
        return self._of_shown(lambda table: np.cumsum(table * attention, axis=1), slots - 1)

    def expect(self, values: np.ndarray) -> np.ndarray:
        """By row: the mean value of what the target puts here. `values` is by pair, then any other."""
        return self._sum(values) / self._mass

    def demand(self, attention: np.ndarray) -> np.ndarray:
        """By pair, then for all others: the attention that the target gives it over the whole log."""
        asked = np.bincount(
            self._cell, attention[self.log.position] / self._mass, self.menu.contexts * len(attention)
        )
        by_entry = np.zeros(len(self._pair))
        for slot, of_context in enumerate(asked.reshape(-1, len(attention)).T):
            by_entry += (
                of_context[self.menu.context] * self.propensities.table[self.propensities.profile, slot]
            )
        size = len(self.pairs.item) + 1
        if (rest := self.rest) is None:
            return np.bincount(self._pair, by_entry, size)
        each = (asked.reshape(rest.chance.shape) * rest.chance).sum(axis=1)
        by_offer = np.bincount(self._offer_of_context, each, rest.offered.contexts)[rest.offered.context]
        listed = np.bincount(self._pair, by_entry - each[self.menu.context] * rest.within, size)
        return listed + np.bincount(self._offered_pair, by_offer, size)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        by_entry, starts = values[self._pair], np.concatenate([[0], np.cumsum(self.menu.sizes())])
        spread = csr_array(
            (by_entry, self.propensities.profile, starts), (len(starts) - 1, len(self.propensities.table))
        )
        sums = spread @ self.propensities.table
        if rest := self.rest:
            offered = np.bincount(rest.offered.context, values[self._offered_pair])[self._offer_of_context]
            sums += (
                rest.chance
                * (offered - np.bincount(self.menu.context, by_entry * rest.within, len(sums)))[:, None]
            )
        return sums.ravel()[self._cell]

    def _of_shown(self, of: Callable[[np.ndarray], np.ndarray], column: np.ndarray) -> np.ndarray:
        unlisted = of(self.rest.chance)[self._context_of_row, column] if self.rest else 0.0
        return np.where(
            self._profile_of_row >= 0, of(self.propensities.table)[self._profile_of_row, column], unlisted
        )

    @cached_property
    def _context_of_row(self) -> np.ndarray:
        return self.menu.of_page[self.log.page_of_row].astype(np.int64)

    @cached_property
    def _cell(self) -> np.ndarray:
        return self._context_of_row * self.propensities.table.shape[1] + self.log.position

    @cached_property
    def _mass(self) -> np.ndarray:
        return np.maximum(self._sum(np.ones(len(self.pairs.item) + 1)), 1e-300)

    @cached_property
    def _profile_of_row(self) -> np.ndarray:
        entry = find((self.menu.context, self.menu.item), (self._context_of_row, self.log.item))
        return np.append(self.propensities.profile, -1)[entry]

    @cached_property
    def _pair(self) -> np.ndarray:
        return self.menu.pairs_in(self.log, self.pairs)

    @cached_property
    def _offered_pair(self) -> np.ndarray:
        assert self.rest
        return self.rest.offered.pairs_in(self.log, self.pairs)

    @cached_property
    def _offer_of_context(self) -> np.ndarray:
        assert self.rest
        return self.menu.by_context(self.rest.offered.of_page)


def find(known: tuple[np.ndarray, np.ndarray], sought: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The place of each sought pair of codes among the known ones, or -1."""
    width = np.int64(max(known[1].max(initial=0), sought[1].max(initial=0))) + 1
    keys = np.concatenate([(group + np.int64(1)) * width + member for group, member in (known, sought)])
    distinct, number = number_keys(keys, int(keys.max(initial=0)) + 1)
    place = np.full(len(distinct), -1, np.int64)
    place[number[: len(known[0])]] = np.arange(len(known[0]))
    return place[number[len(known[0]) :]]
