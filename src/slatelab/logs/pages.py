"""Gathers a row per shown item into pages, in time order, and checks that each page agrees with itself."""

from typing import NamedTuple

import numpy as np

from slatelab.logs.columns import LOG_COLUMNS
from slatelab.logs.hints import option
from slatelab.logs.ids import fingerprints, refuse_bad_ids
from slatelab.logs.log import DAY, sort_keys
from slatelab.logs.paging import continued, may_span_views, refuse_untimed_views, views
from slatelab.logs.sheet import Sheet
from slatelab.logs.times import times
from slatelab.logs.values import numbers


class Arrangement(NamedTuple):
    """How a sheet's rows become a log's. A repeated row shares its place with its first copy."""

    starts: np.ndarray
    position: np.ndarray  # by place
    source: np.ndarray  # by place: the sheet's row
    repeats: np.ndarray  # the sheet's rows that repeat another
    repeated: np.ndarray  # the place of each of them
    page: np.ndarray  # by the sheet's row
    requests: np.ndarray | None  # by page: its request id's fingerprint, which later views share
    time: np.ndarray | None  # by page

    def by_row(self, values: np.ndarray, combine: np.ufunc = np.maximum) -> np.ndarray:
        """A column in the log's order. A row is combined with its repeats."""
        arranged = values[self.source]
        combine.at(arranged, self.repeated, values[self.repeats])
        return arranged

    def by_page(self, sheet: Sheet, name: str, values: np.ndarray) -> np.ndarray:
        arranged = values[self.source[self.starts[:-1]]]
        why = "differs from another row of the same request; each page needs its own request id"
        sheet.refuse(name, arranged[self.page] != values, why)
        return arranged


def arrange(sheet: Sheet, item: np.ndarray, paged: bool) -> Arrangement:
    """Without `paged`, each row is a page."""
    rows = np.arange(len(item), dtype=np.int32)
    request, marks = _requests(sheet) if paged else (rows, None)
    pages = int(request.max()) + 1
    if pages < len(rows) and "position" not in sheet.columns:
        raise sheet.missing("position")
    position = continued(sheet, request, _positions(sheet, pages < len(rows)))
    moments = times(sheet, "timestamp") if sheet.filled("timestamp") else None
    layout = _in_order(request, marks, position, moments)
    if len(layout.repeats) and marks is not None and may_span_views(sheet):
        if moments is None or not (moments % DAY).any():
            refuse_untimed_views(sheet, np.isin(rows, layout.repeats))
        else:
            view, owner = views(request, position, moments)
            layout = _in_order(view, marks[owner], position, moments)
            if more := len(owner) - pages:
                theirs = sheet.reading.columns["request_id"]
                sheet.reading.notes.append(f"{more:,} pages are later views under the same {theirs}.")
    source, repeats, repeated = layout.source, layout.repeats, layout.repeated
    clash = np.zeros(len(rows), bool)
    clash[repeats] = item[repeats] != item[source[repeated]]
    why = "is taken by another item in the same request; each page needs its own request id"
    sheet.refuse("position" if "position" in sheet.reading.columns else "request_id", clash, why)
    if 2 * len(repeats) > len(rows):
        clash[repeats] = True
        why = (
            "is shared by pages that look alike: most rows repeat another. Each page needs its own request id"
        )
        sheet.refuse("request_id", clash, why)
    return layout


def _in_order(
    request: np.ndarray, marks: np.ndarray | None, position: np.ndarray, moments: np.ndarray | None
) -> Arrangement:
    pages, time = int(request.max()) + 1, None
    order: np.ndarray = np.arange(pages, dtype=np.int32)
    if moments is not None:
        time = np.full(pages, np.inf)
        np.minimum.at(time, request, moments)
        time = time[order := np.argsort(time, kind="stable")]
    page_of_request = np.empty(pages, np.int32)
    page_of_request[order] = np.arange(pages, dtype=np.int32)
    page, width = page_of_request[request], int(position.max()) + 1
    keys, source = sort_keys(page * np.int64(width) + position, pages * width)
    again = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    repeats, repeated = source[again], again - np.arange(len(again)) - 1
    source = np.delete(source, again)
    starts = np.searchsorted(page[source], np.arange(pages + 1, dtype=np.int32))
    requests = None if marks is None else marks[order]
    return Arrangement(starts, position[source], source, repeats, repeated, page, requests, time)


def _requests(sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
    """Each row's request, numbered in file order, and each request's fingerprint."""
    import pandas as pd

    refuse_bad_ids(sheet, "request_id", LOG_COLUMNS["request_id"])
    request, marks = pd.factorize(fingerprints(sheet, "request_id"), size_hint=1 << 16)
    return request.astype(np.int32), marks


def _positions(sheet: Sheet, paged: bool) -> np.ndarray:
    """Positions from 0, whichever way the log counts them."""
    if "position" not in sheet.columns:
        return np.zeros(len(sheet), np.int32)
    position = numbers(sheet, "position", LOG_COLUMNS["position"]).astype(np.int32)
    if "position" not in sheet.reading.columns:
        return position - 1  # the places in a list
    first = sheet.options.first_position
    if first is None:
        zeros, ones = np.count_nonzero(position == 0), np.count_nonzero(position == 1)
        first = 0 if zeros else 1
        if zeros * (2 if paged else 10) <= ones:
            why = (
                f"is impossible where most pages start at 1; correct it, or say {option('first_position', 0)}"
            )
            sheet.refuse("position", position == 0, why)
    if first == 0 and paged and len(sheet.parts) > 1 and sheet.options.first_position is None:
        file = np.searchsorted([part.first for part in sheet.parts], sheet.array(sheet.record), "right")
        why = "is this file's top position, and another file's is 0; count alike in all of them"
        sheet.refuse("position", (position == 1) & ~np.isin(file, file[position == 0]), why)
    sheet.refuse("position", position < first, f"is impossible where positions start at {first}")
    sheet.reading.first_position = first
    return position - np.int32(first)
