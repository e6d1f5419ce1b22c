"""A call's arguments as whole numbers, which is all that passes from the loop to a plug-in.

The readers serve both paths: they run as Python, or are compiled with the plug-in.
"""

from typing import NamedTuple

import numpy as np

from slatelab.engine.callback import address_of, read, view
from slatelab.engine.contract import Day, Page, Visit, plain_visit
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child


class Frame(NamedTuple):
    """Each array is an address and a length."""

    number: int
    day: int
    user: int
    query: int
    group: int
    slots: int
    candidates_at: int
    candidates: int
    features_at: int
    features: int
    request: int
    memo_at: int
    memo: int
    table_at: int  # float64: a row of features for each candidate
    width: int
    slate_at: int
    shown: int
    values_at: int  # float64, one for each item shown
    answer_at: int  # float64
    wanted: int
    seed_0: int
    seed_1: int
    seed_2: int


class Request(NamedTuple):
    """A visit as a plug-in is given it."""

    number: int
    day: int
    user: int
    query: int
    group: int
    slots: int
    candidates: np.ndarray
    features: np.ndarray
    request: int
    memo: np.ndarray
    candidate_features: np.ndarray


@kernel
def _word(number: int | Key) -> int:
    return np.int64(number)  # type: ignore[return-value]


@kernel
def frame_of(
    visit: Visit, slate: np.ndarray, values: np.ndarray, key: Key, answer: np.ndarray, table: np.ndarray
) -> Frame:
    return Frame(
        _word(visit.number),
        _word(visit.day),
        _word(visit.user),
        _word(visit.query),
        _word(visit.group),
        _word(visit.slots),
        address_of(visit.candidates, np.int32),
        len(visit.candidates),
        address_of(visit.features, np.float64),
        len(visit.features),
        _word(visit.request),
        address_of(visit.memo, np.float64),
        len(visit.memo),
        address_of(table, np.float64),
        len(table) and len(table) // len(visit.candidates),
        address_of(slate, np.int32),
        len(slate),
        address_of(values, np.float64),
        address_of(answer, np.float64),
        len(answer),
        _word(child(key, 0)),
        _word(child(key, 1)),
        _word(child(key, 2)),
    )


@kernel
def morning_frame(day: Day, key: Key, nothing: np.ndarray) -> Frame:
    visit = plain_visit(day.visits, day.number, 0, 0, day.arrived, nothing)
    return frame_of(visit, day.gone, nothing, key, nothing, nothing)


@kernel
def page_frame(page: Page, key: Key, answer: np.ndarray) -> Frame:
    return frame_of(
        plain_visit(0, 0, 0, 0, page.slate, answer), page.slate, page.attraction, key, answer, answer[:0]
    )


@kernel
def visit_in(frame: Frame) -> Request:
    return Request(
        frame.number,
        frame.day,
        frame.user,
        frame.query,
        frame.group,
        frame.slots,
        read(frame.candidates_at, frame.candidates, np.int32),
        read(frame.features_at, frame.features, np.float64),
        frame.request,
        view(frame.memo_at, frame.memo, np.float64),
        read(frame.table_at, frame.candidates * frame.width, np.float64).reshape(
            frame.candidates, frame.width
        ),
    )


@kernel
def day_in(frame: Frame) -> Day:
    return Day(
        frame.day, frame.number, read(frame.candidates_at, frame.candidates, np.int32), slate_in(frame)
    )


@kernel
def slate_in(frame: Frame) -> np.ndarray:
    return read(frame.slate_at, frame.shown, np.int32)


@kernel
def values_in(frame: Frame) -> np.ndarray:
    return read(frame.values_at, frame.shown, np.float64)


READERS = {
    "visit": visit_in,
    "day": day_in,
    "slate": slate_in,
    "rewards": values_in,
    "clicks": values_in,
    "attraction": values_in,
}
"""By parameter. Each path adds its own for `rng`."""
