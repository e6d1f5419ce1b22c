"""Who comes and what they may be shown: each visit is like one of the log's pages, picked at random."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import LoggedPages
from slatelab.engine.random import generator
from slatelab.engine.tables import Columns, Tables
from slatelab.errors import InputError
from slatelab.logs.log import Pairs
from slatelab.worlds.contract import MAX_SLATE
from slatelab.worlds.log.fitted import FittedLog
from slatelab.worlds.log.options import LogOptions
from slatelab.worlds.log.requests import DAY, impressions_of, logged_requests, logged_tables
from slatelab.worlds.offers import Described, Listed, offer_by_query, offer_by_request
from slatelab.worlds.traffic import REQUEST

VISITS_WITHOUT_A_RATE = 1000
_PAGES_FROM_COUNTS = 50_000
_MOST_CASES = 5000


class Traffic(NamedTuple):
    requests: np.ndarray  # REQUEST records, one for each page
    offers: np.ndarray  # int32: the candidates that requests point into
    pages: LoggedPages
    tables: Tables
    impressions: Callable[[], Columns]  # of the fitted pages
    whole_queries: bool
    cases: tuple[np.ndarray, np.ndarray]  # the requests that differ, and their shares
    slots: int
    per_day: int
    week: np.ndarray  # each weekday's share of the usual traffic, from the day after the log ends
    notes: list[str]

    @staticmethod
    def of(fitted: FittedLog, listed: Listed | None, settings: LogOptions) -> "Traffic":
        split, logs, segments = fitted.split, (fitted.train, fitted.held_out), fitted.segments
        pairs = Pairs(
            split.query, split.item, np.append(split.train.pair, split.held_out.pair), fitted.starts
        )
        logged, pages = logged_requests(logs, pairs, np.append(segments.train, segments.held_out))
        lists = [Described.of_lists(listed, split.listed, len(split.item))] if listed else []
        tables = logged_tables(
            logs, pairs, np.array(segments.names, object) if segments.names else None, *lists
        )
        by_request = listed is not None and listed.request is not None
        impressions, requests = partial(impressions_of, fitted.train, logged, pages.shown), logged.copy()
        if fitted.train.impressions is not None:
            requests, pages = _pages_from_counts(fitted)
            if tables.named("request", "offer") or by_request:
                raise InputError(f"{fitted.train.name} holds counts, so nothing can be given by request")
            tables = replace(tables, request_ids=None)

        offers, notes = pages.shown, []
        if listed and listed.request is not None:
            offers = offer_by_request(requests, offers, listed.request, split.listed)
            if unlisted := np.count_nonzero(requests["first"] < len(pages.shown)):
                notes = [f"{unlisted:,} of {len(requests):,} requests have no candidates but their own page."]
        elif not settings.reorder_only:
            offers = offer_by_query(requests, fitted.starts, np.flatnonzero(fitted.on_offer))
        whole_queries = not (by_request or settings.reorder_only) and bool(fitted.on_offer.all())

        offered, lengths = requests["end"] - requests["first"], np.diff(pages.starts)
        slots = settings.slate or min(int(np.bincount(lengths).argmax()), MAX_SLATE)
        if slots > split.train.slots:
            raise InputError(
                f"world.slate is {slots}, but {fitted.train.name} says nothing of positions below "
                f"{split.train.slots}; ask for at most that many"
            )
        if settings.slate and slots > offered.max():
            raise InputError(f"world.slate is {slots}, but no visit has more than {offered.max()} candidates")
        requests["slots"] = np.minimum(offered, slots if settings.slate else np.minimum(lengths, slots))
        per_day, week = _by_day(fitted)
        traffic = _distinct(requests), slots, settings.visits_per_day or per_day, week
        return Traffic(requests, offers, pages, tables, impressions, whole_queries, *traffic, notes)

    def visits(self, days: int) -> np.ndarray:
        """By day."""
        so_far = np.cumsum(np.resize(self.week * self.per_day, days))
        return np.diff(so_far.round().astype(np.int64), prepend=0)


def _distinct(requests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The requests that differ in candidates, group or length, with their shares; a sample, if many."""
    for step in (1, -(-len(requests) // _MOST_CASES)):
        some = requests[::step]
        keys = (some["first"] * 256 + some["group"]) * 256 + some["slots"]
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        if len(first) <= _MOST_CASES:
            break
    return first * step, counts / counts.sum()


def _pages_from_counts(fitted: FittedLog) -> tuple[np.ndarray, LoggedPages]:
    """Counts keep no pages. These have an item at each position in proportion to its impressions there."""
    pages, rng = fitted.split.train, generator("pages from counts")
    cell = pages.query * np.int64(pages.slots) + pages.position
    order = np.argsort(cell, kind="stable")
    running = np.append(0, np.cumsum(pages.impressions[order]))
    top = np.full(len(fitted.starts), pages.slots)
    np.minimum.at(top, pages.query, pages.position)
    weights = pages.impressions * (pages.position == top[pages.query])
    like = rng.choice(len(pages), min(_PAGES_FROM_COUNTS, weights.sum()), p=weights / weights.sum())

    wanted = pages.query[like, None] * np.int64(pages.slots) + np.arange(min(pages.slots, MAX_SLATE))
    low, high = (running[np.searchsorted(cell[order], wanted, side)] for side in ("left", "right"))
    page = np.nonzero(high > low)[0]
    pair = pages.pair[
        order[np.searchsorted(running, rng.integers(low[high > low], high[high > low]), "right") - 1]
    ]
    requests = np.zeros(len(like), REQUEST)
    kept = np.sort(np.unique(page * np.int64(pages.pairs) + pair, return_index=True)[1])
    starts = np.searchsorted(page[kept], np.arange(len(like) + 1))
    requests["first"], requests["end"] = starts[:-1], starts[1:]
    requests["query"], requests["group"] = pages.query[like], fitted.segments.train[like]
    return requests, LoggedPages(starts, pair[kept])


def _by_day(fitted: FittedLog) -> tuple[int, np.ndarray]:
    """Visits a day, and their pattern over the week where the log has a whole one."""
    logs, flat = (fitted.train, fitted.held_out), np.ones(7)
    if any(log.time is None for log in logs):
        return VISITS_WITHOUT_A_RATE, flat
    time = np.concatenate([log.time for log in logs])
    top = min(log.position.min(initial=MAX_SLATE) for log in logs)
    visits = np.concatenate(
        [
            np.ones(log.pages) if log.impressions is None else log.impressions * (log.position == top)
            for log in logs
        ]
    )
    span, moments = np.ptp(time) / DAY, len(np.unique(time))
    if span < 1:
        return VISITS_WITHOUT_A_RATE, flat
    per_day = max(round(visits.sum() / (span * moments / (moments - 1))), 1)
    day = (time // DAY - time.max() // DAY - 1).astype(np.int64)  # -1 is the last
    whole = np.arange(day.min() + 1, -1)  # the first and last days may be cut short
    if len(whole) < 7:
        return per_day, flat
    inside = (day >= whole[0]) & (day <= whole[-1])
    week = np.bincount(day[inside] % 7, visits[inside], 7) / np.bincount(whole % 7)
    return per_day, week / week.mean() if week.any() else flat
