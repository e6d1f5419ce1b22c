"""Joins clicks and purchases to the shown items that they name."""

from typing import NamedTuple

import numpy as np

from slatelab.errors import InputError
from slatelab.logs.columns import LOG_COLUMNS
from slatelab.logs.ids import fingerprints, look_up, packed_texts
from slatelab.logs.log import Log, places_in, sort_keys
from slatelab.logs.matching import Join
from slatelab.logs.orders import sent_again
from slatelab.logs.paging import latest
from slatelab.logs.reading import EXAMPLES
from slatelab.logs.sheet import Sheet, blank
from slatelab.logs.times import times
from slatelab.logs.values import numbers


class Events(NamedTuple):
    outcome: str  # click, purchase or seen
    sheet: Sheet
    ledgers: tuple[str, ...]


def join(log: Log, requests: np.ndarray, sources: list[Events]) -> Log:
    """An event belongs to the highest place at which its request showed its item, in the last view before it.

    `requests` are by page.
    """
    import pandas as pd

    request_of_page, distinct = pd.factorize(requests)
    pages, items = pd.Index(distinct), np.int64(len(log.item_ids))
    keys, order = sort_keys(request_of_page[log.page_of_row] * items + log.item, log.pages * int(items))
    for events in sources:
        sheet = events.sheet
        for name in "request_id", "item_id":
            if name not in sheet.columns:
                raise sheet.missing(name)
        request = pages.get_indexer(fingerprints(sheet, "request_id"))
        item = look_up(sheet, "item_id", key="id")
        wanted = request * items + item
        places = np.where((request >= 0) & (item >= 0), places_in(keys, wanted), -1)
        matched = places >= 0
        if len(pages) < log.pages and log.time is not None and not sheet.any(_untimed(sheet)):
            shown_at = log.time[log.page_of_row[order]]
            places[matched] = latest(keys, shown_at, wanted[matched], times(sheet, "timestamp")[matched])
        _account(events, log, request, item, matched)
        log = _RECORD[events.outcome](log, events, order[places[matched]], matched)
    _refuse_too_many(sources[0].sheet)
    return log


def _untimed(sheet: Sheet) -> str:
    return blank("timestamp") if "timestamp" in sheet.columns else "true"


def _account(events: Events, log: Log, request: np.ndarray, item: np.ndarray, matched: np.ndarray) -> None:
    sheet, prefix = events.sheet, "" if events.outcome == "click" else f"{events.outcome}_"
    if events.outcome != "seen":
        sheet.reading.ledgers[f"{events.outcome}s"].read += len(request)
    pageless = sheet.array(blank("request_id")) & sheet.of_tracker
    _reject(events, f"{prefix}no_request", np.flatnonzero(pageless))
    _reject(events, f"{prefix}unknown_request", np.flatnonzero((request < 0) & ~pageless))
    _reject(events, f"{prefix}item_not_shown", np.flatnonzero((request >= 0) & ~matched))
    if events.outcome == "purchase":  # many may belong to no page, but none for its spelling
        side = Join(f"the purchases of {sheet.name}", "the pages", sheet.options.max_unmatched)
        for key, codes, ours in ("request_id", request, log.request_ids), ("item_id", item, log.item_ids):
            if ours is not None and len(strange := np.flatnonzero(codes < 0)):
                side.refuse_misspelt(key, packed_texts(sheet, key, strange), ours, len(codes))


def _clicked(log: Log, events: Events, rows: np.ndarray, matched: np.ndarray) -> Log:
    first = np.zeros(len(rows), bool)
    first[np.unique(rows, return_index=True)[1]] = True
    _reject(events, "repeated_click", np.flatnonzero(matched)[~first | (log.click[rows] > 0)])
    log.click[rows] = 1
    matched[matched] = first
    return _with_money(log, events.sheet, rows[first], matched)


def _purchased(log: Log, events: Events, rows: np.ndarray, matched: np.ndarray) -> Log:
    if "rows" in events.ledgers:  # a list may name an item once for each that was bought
        _reject(events, "repeated_purchase", np.flatnonzero(again := sent_again(events.sheet, matched, True)))
        rows, matched = rows[~again[matched]], matched & ~again
    return _with_money(_added(log, "purchase", rows, np.ones(len(rows))), events.sheet, rows, matched)


def _seen(log: Log, events: Events, rows: np.ndarray, matched: np.ndarray) -> Log:
    """A page with no such event is taken as seen whole, since its tracker may send none."""
    seen = np.bincount(rows, minlength=log.rows) > 0
    tracked = np.logical_or.reduceat(seen, log.starts[:-1])[log.page_of_row]
    return log.with_columns({"seen": seen | ~tracked | (log.click > 0)})


_RECORD = {"click": _clicked, "purchase": _purchased, "seen": _seen}


def _with_money(log: Log, sheet: Sheet, rows: np.ndarray, counted: np.ndarray) -> Log:
    for name in filter(sheet.filled, ("revenue", "margin")):
        log = _added(log, name, rows, numbers(sheet, name, LOG_COLUMNS[name])[counted])
    return log


def _added(log: Log, name: str, rows: np.ndarray, amounts: np.ndarray) -> Log:
    before = log.present(name).get(name, 0.0)
    return log.with_columns({name: before + np.bincount(rows, amounts, log.rows)})


def _reject(events: Events, reason: str, indices: np.ndarray) -> None:
    examples = (events.sheet.example(int(index)) for index in indices[:EXAMPLES])
    events.sheet.reading.reject(events.ledgers, reason, len(indices), examples)


def _refuse_too_many(sheet: Sheet) -> None:
    clicks, most = sheet.reading.ledgers["clicks"], sheet.options.max_unmatched
    reasons = [reason for reason in ("unknown_request", "item_not_shown") if reason in clicks.rejected]
    unmatched = sum(clicks.rejected[reason] for reason in reasons)
    if unmatched > most * clicks.read:
        examples = "".join(
            f"\n  {why.replace('_', ' ')}: {sheet.reading.examples[why][0]}" for why in reasons
        )
        raise InputError(
            f"{sheet.name}: {unmatched / clicks.read:.1%} of the clicks are unmatched, and at most "
            f"{most * 100:g}% may be.\nClicks: {clicks}. For example:{examples}\n"
            "Check that pages and clicks cover the same period and spell their ids alike, "
            "or raise --max-unmatched (in a study file, max_unmatched)"
        )
