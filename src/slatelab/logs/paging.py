"""Requests that are more than one page: later pages of the results, and a list that is seen again."""

import numpy as np

from slatelab.errors import InputError
from slatelab.logs.columns import LOG_COLUMNS, plain, spellings
from slatelab.logs.hints import column_option
from slatelab.logs.sheet import Sheet
from slatelab.logs.values import numbers

_MOST_PAGES = 1000
_SAME_VIEW = 10.0  # seconds, within which a row that comes again was only sent again
_OF_ONE_PAGE = {*map(plain, spellings("request_id")), "impressionid", "queryid", "id", "eventid"} - {
    "visitid"
}


def continued(sheet: Sheet, request: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Positions from 0 that run on over the pages of the results, where the log restarts them."""
    name = next(filter(sheet.filled, ("page_offset", "page")), None)
    if name is None:
        return position
    try:
        page = np.nan_to_num(numbers(sheet, name, LOG_COLUMNS[name]), nan=-1)
        first = int(name == "page" and not (page == 0).any())
        page = (page - first).clip(0).astype(np.int64)
        if name == "page":
            why = "is not the number of a page of results"
            sheet.refuse(name, page >= (1 if np.mean(page == 0) < 0.1 else _MOST_PAGES), why)
    except InputError as error:
        sheet.leave_out(name, error)
        return position
    later = page > 0
    if not later.any() or position[later].min() > position.min():
        return position
    if name == "page":
        # A request that has several pages shows their size. For any other it is that of the longest.
        longest, has_earlier = np.zeros((2, request.max() + 1), np.int64)
        np.maximum.at(longest, request, position + 1)
        np.maximum.at(has_earlier, request, page)
        has_earlier = np.bincount(request, page < has_earlier[request]) > 0
        page *= np.where(has_earlier, longest, longest.max())[request]
    most = LOG_COLUMNS["position"].high
    sheet.refuse(name, position + page >= most, f"puts the row past position {most:,.0f}")
    sheet.reading.notes.append("Positions restart on each page of the results, and were continued.")
    return (position + page).astype(np.int32)


def may_span_views(sheet: Sheet) -> bool:
    """Whether the key of a page is something wider, such as a session."""
    return plain(sheet.reading.columns.get("request_id", "id")) not in _OF_ONE_PAGE


def views(request: np.ndarray, position: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's view, and each view's request. A view begins whenever a request's top is shown anew."""
    top, bottom = np.full(request.max() + 1, position.max()), np.zeros(request.max() + 1, position.dtype)
    np.minimum.at(top, request, position)
    np.maximum.at(bottom, request, position)
    starts = np.flatnonzero(position == top[request])
    starts = starts[np.lexsort((time[starts], request[starts]))]
    starts = starts[
        (np.diff(request[starts], prepend=-1) > 0) | (np.diff(time[starts], prepend=0) > _SAME_VIEW)
    ]
    view = latest(request[starts], time[starts], request, time + _SAME_VIEW / 2)
    owner = request[starts]
    # A lone row that comes later, from a longer page, is its click.
    real = (
        (np.diff(owner, prepend=-1) > 0)
        | (np.bincount(view, minlength=len(owner)) > 1)
        | (top == bottom)[owner]
    )
    return (np.cumsum(real) - 1)[view].astype(np.int32), owner[real]


def latest(keys: np.ndarray, times: np.ndarray, sought: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The place of each sought key's last entry by this time, or else of its first. Entries are in order."""
    rank = np.unique(np.append(times, at), return_inverse=True)[1]
    first, width = np.searchsorted(keys, sought), np.int64(len(rank))
    ordered = np.searchsorted(keys, keys) * width + rank[: len(keys)]
    return np.maximum(np.searchsorted(ordered, first * width + rank[len(keys) :], "right") - 1, first)


def refuse_untimed_views(sheet: Sheet, repeats: np.ndarray) -> None:
    """`repeats` marks the rows that repeat another, in a log with no time of day to part them."""
    if repeats.mean() > 0.01 and "request_id" not in sheet.options.columns:
        theirs = sheet.reading.columns["request_id"]
        why = (
            "shows a position twice, and no time of day tells a second view from a row that was sent again. "
            f"Add the time, or name a key of several columns, as in --column request_id={theirs}+THEIRS. "
            f"If each {theirs} is one page, say {column_option('request_id', theirs)}"
        )
        sheet.refuse("request_id", repeats, why)
