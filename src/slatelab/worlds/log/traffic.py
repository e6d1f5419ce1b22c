"""Who comes and what they may be shown: each visit is like one of the log's pages, picked at random."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from slatelab.engine.briefing import LoggedPages
from slatelab.engine.random import generator
from slatelab.engine.tables import Columns, Tables
from slatelab.errors import InputError
from slatelab.logs.log import DAY, Log
from slatelab.worlds.contract import MAX_SLATE
from slatelab.worlds.log.evidence import Evidence
from slatelab.worlds.log.options import LogOptions
from slatelab.worlds.log.requests import impressions_of

VISITS_WITHOUT_A_RATE = 1000
_PAGES_FROM_COUNTS = 50_000
_OFFERS_SURVEYED = 100_000


class Traffic(NamedTuple):
    requests: np.ndarray  # REQUEST records, one for each page
    offers: np.ndarray  # int32: the candidates that requests point into
    pages: LoggedPages
    like: np.ndarray  # by request: the log's page that it stands for
    rows: np.ndarray | slice  # likewise, the log's row for each one of `pages`
    served: np.ndarray  # the requests that visits are drawn from
    tables: Tables
    impressions: Callable[[], Columns]  # of the fitted pages
    whole_queries: bool
    slots: int
    per_day: int
    week: np.ndarray  # each weekday's share of the usual traffic, from the day after the log ends
    logged_per_day: int  # 0 where the log does not say

    @staticmethod
    def of(evidence: Evidence, settings: LogOptions) -> "Traffic":
        choices, split, tables, served = evidence.choices, evidence.split, evidence.tables, evidence.served
        requests, pages, offers = choices.requests.copy(), choices.pages, choices.offers
        impressions = partial(impressions_of, evidence.train, choices.requests, pages.shown)
        like, rows = np.arange(len(requests)), cast(np.ndarray | slice, slice(None))
        if evidence.train.impressions is not None:
            like, starts, rows = _pages_from_counts(evidence)
            requests, pages = requests[like], LoggedPages(starts, pages.shown[rows])
            tables, served = replace(tables, request_ids=None), np.arange(len(like))
        if settings.reorder_only:
            requests["first"], requests["end"], offers = pages.starts[:-1], pages.starts[1:], pages.shown
        whole_queries = not (choices.by_request or settings.reorder_only) and bool(evidence.on_offer.all())

        offered, lengths = requests["end"] - requests["first"], np.diff(pages.starts)
        slots = settings.slate or min(int(lengths[served].max()), MAX_SLATE)
        if slots > split.train.slots:
            raise InputError(
                f"world.slate is {slots}, but {evidence.train.name} says nothing of positions below "
                f"{split.train.slots}; ask for at most that many"
            )
        if settings.slate and slots > offered.max():
            raise InputError(f"world.slate is {slots}, but no visit has more than {offered.max()} candidates")
        has_pages = choices.whole or evidence.train.impressions is not None
        requests["slots"] = np.minimum(offered, np.minimum(lengths, slots) if has_pages else slots)
        per_day, week = _by_day(evidence.log)
        sizes = (
            whole_queries,
            slots,
            settings.visits_per_day or per_day or VISITS_WITHOUT_A_RATE,
            week,
            per_day,
        )
        return Traffic(requests, offers, pages, like, rows, served, tables, impressions, *sizes)

    @property
    def cases(self) -> np.ndarray:
        """A sample of the requests that are served, spread evenly over the queries."""
        served = self.requests[self.served]
        count = min(max(int(_OFFERS_SURVEYED / np.mean(served["end"] - served["first"])), 50), len(served))
        order = np.lexsort((served["group"], served["query"]))
        return self.served[order[((np.arange(count) + 0.5) * len(served) / count).astype(int)]]

    def visits(self, days: int) -> np.ndarray:
        """By day."""
        so_far = np.cumsum(np.resize(self.week * self.per_day, days))
        return np.diff(so_far.round().astype(np.int64), prepend=0)


def _pages_from_counts(evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts keep no pages. These have an item at each position in proportion to its impressions there.

    Returns the row that each page is like, the pages' bounds, and their rows.
    """
    pages, rng = evidence.split.train, generator("pages from counts")
    shown = pages.impressions * np.isin(np.arange(len(pages)), evidence.served)
    cell = pages.query * np.int64(pages.slots) + pages.position
    order = np.argsort(cell, kind="stable")
    running = np.append(0, np.cumsum(shown[order]))
    weights = shown * (evidence.choices.visits[: len(pages)] > 0)
    like = rng.choice(len(pages), min(_PAGES_FROM_COUNTS, weights.sum()), p=weights / weights.sum())

    wanted = pages.query[like, None] * np.int64(pages.slots) + np.arange(min(pages.slots, MAX_SLATE))
    low, high = (running[np.searchsorted(cell[order], wanted, side)] for side in ("left", "right"))
    page = np.nonzero(high > low)[0]
    rows = order[np.searchsorted(running, rng.integers(low[high > low], high[high > low]), "right") - 1]
    kept = np.sort(np.unique(page * np.int64(pages.pairs) + pages.pair[rows], return_index=True)[1])
    return like, np.searchsorted(page[kept], np.arange(len(like) + 1)), rows[kept]


def _by_day(log: Log) -> tuple[int, np.ndarray]:
    """Visits a day, or 0 if it cannot tell, and their pattern over the week where the log has a whole one."""
    time, flat = log.time, np.ones(7)
    if time is None:
        return 0, flat
    visits = (
        np.ones(log.pages)
        if log.impressions is None
        else log.impressions * (log.position == log.position.min())
    )
    span, moments = np.ptp(time) / DAY, len(np.unique(time))
    if span < 1:
        return 0, flat
    per_day = max(round(visits.sum() / (span * moments / (moments - 1))), 1)
    day = (time // DAY - time.max() // DAY - 1).astype(np.int64)  # -1 is the last
    whole = np.arange(day.min() + 1, -1)  # the first and last days may be cut short
    if len(whole) < 7:
        return per_day, flat
    inside = (day >= whole[0]) & (day <= whole[-1])
    week = np.bincount(day[inside] % 7, visits[inside], 7) / np.bincount(whole % 7)
    return per_day, week / week.mean() if week.any() else flat
