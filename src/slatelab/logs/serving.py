"""Reads what a log says of how its pages were served: which were random or shuffled, and the scores."""

import numpy as np

from slatelab.errors import InputError
from slatelab.logs.columns import LOG_COLUMNS, SERVING
from slatelab.logs.pages import Arrangement
from slatelab.logs.sheet import Sheet
from slatelab.logs.values import numbers


def serving_columns(sheet: Sheet, layout: Arrangement) -> dict[str, np.ndarray]:
    """Those of `SERVING` that the sheet has."""
    fields = {}
    for name in SERVING:
        if not sheet.filled(name):
            if name in sheet.columns:  # trackers have a place for it, used or not
                sheet.reading.columns.pop(name, None)
            continue
        try:
            values = numbers(sheet, name, LOG_COLUMNS[name])[layout.source]
        except InputError as error:
            leave_out(sheet, name, error)
        else:
            if not np.isnan(values).all():
                fields[name] = values if name == "score" else _marked(sheet, name, values, layout.starts)
    return fields


def leave_out(sheet: Sheet, name: str, error: InputError) -> None:
    """A log may mean something else by one of these names, so only a column that the user chose must fit."""
    if name in sheet.options.columns:
        raise error
    theirs = sheet.reading.columns.pop(name, name)
    sheet.reading.unused.append(theirs)
    sheet.reading.notes.append(f"The column {theirs!r} was not read as the log's {name}: {error}.")


def _marked(sheet: Sheet, name: str, flags: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """By page: whether its rows, blanks aside, are all marked."""
    every, some = (extreme.reduceat(flags, starts[:-1]) == 1 for extreme in (np.fmin, np.fmax))
    if partly := np.count_nonzero(some & ~every):
        sheet.reading.notes.append(
            f"{partly:,} pages are {name} in some rows only; they count as not {name}."
        )
    return every
