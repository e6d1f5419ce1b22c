"""Joins clicks and purchases to the shown items that they name."""

from typing import NamedTuple

import numpy as np

from slatelab.errors import InputError
from slatelab.logs.columns import LOG_COLUMNS
from slatelab.logs.ids import fingerprints, look_up
from slatelab.logs.log import Log, sort_keys
from slatelab.logs.reading import EXAMPLES
from slatelab.logs.sheet import Sheet
from slatelab.logs.values import numbers


class Events(NamedTuple):
    outcome: str  # click or purchase
    sheet: Sheet
    ledgers: tuple[str, ...]


def join(log: Log, requests: np.ndarray, sources: list[Events]) -> Log:
    """An event belongs to the highest place at which its request showed its item. `requests` are by page."""
    import pandas as pd

    pages, items = pd.Index(requests), np.int64(len(log.item_ids))
    keys, order = sort_keys(log.page_of_row * items + log.item, log.pages * int(items))
    for events in sources:
        sheet = events.sheet
        for name in "request_id", "item_id":
            if name not in sheet.columns:
                raise sheet.missing(name)
        request = pages.get_indexer(fingerprints(sheet, "request_id"))
        item = look_up(sheet, "item_id", key="id")
        wanted = request * items + item
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        matched = (request >= 0) & (item >= 0) & (keys[places] == wanted)
        rows = order[places[matched]]

        sheet.reading.ledgers[f"{events.outcome}s"].read += len(wanted)
        prefix = "purchase_" * (events.outcome == "purchase")
        _reject(events, f"{prefix}unknown_request", np.flatnonzero(request < 0))
        _reject(events, f"{prefix}item_not_shown", np.flatnonzero((request >= 0) & ~matched))
        if events.outcome == "click":
            first = np.zeros(len(rows), bool)
            first[np.unique(rows, return_index=True)[1]] = True
            _reject(events, "repeated_click", np.flatnonzero(matched)[~first | (log.click[rows] > 0)])
            log.click[rows] = 1
            matched[matched], rows = first, rows[first]
        else:
            log = _added(log, "purchase", rows, np.ones(len(rows)))
        for name in filter(sheet.filled, ("revenue", "margin")):
            log = _added(log, name, rows, numbers(sheet, name, LOG_COLUMNS[name])[matched])
    _refuse_too_many(sources[0].sheet)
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
