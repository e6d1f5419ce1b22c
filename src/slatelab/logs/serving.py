"""Reads what a log says of how its pages were served: random or shuffled, by which arm, and their scores."""

import numpy as np

from slatelab.errors import InputError, unknown
from slatelab.logs.columns import LOG_COLUMNS, SERVING
from slatelab.logs.hints import column_option
from slatelab.logs.ids import encode, id_table
from slatelab.logs.log import Log
from slatelab.logs.pages import Arrangement
from slatelab.logs.sheet import Sheet
from slatelab.logs.values import numbers


def serving_columns(sheet: Sheet, layout: Arrangement) -> dict[str, np.ndarray]:
    """Those of `SERVING` that the sheet has."""
    fields: dict[str, np.ndarray] = {}
    for name in SERVING:
        if not sheet.filled(name):
            if name in sheet.columns:  # trackers have a place for it, used or not
                sheet.reading.columns.pop(name, None)
            continue
        try:
            fields |= _arms(sheet, layout) if name == "arm" else _numeric(sheet, name, layout)
        except InputError as error:
            leave_out(sheet, name, error)
    return fields


def arm_code(log: Log, name: str, setting: str) -> int:
    if log.arm_ids is None:
        notes = "".join(
            f" {note}" for note in (log.reading.notes if log.reading else ()) if "log's arm" in note
        )
        raise InputError(
            f"{log.name}: it has no column 'arm'; name yours with {column_option('arm', 'THEIRS')}.{notes}"
        )
    if not name or name not in (arms := log.arm_ids.tolist()):
        raise InputError(f"{setting}: {unknown('arm', name, [arm for arm in log.arm_ids[:30] if arm])}")
    return arms.index(name)


def _arms(sheet: Sheet, layout: Arrangement) -> dict[str, np.ndarray]:
    codes = layout.by_page(sheet, "arm", encode(sheet, "arm", LOG_COLUMNS["arm"]))
    return {"arm": codes, "arm_ids": id_table(sheet, "arm")}


def _numeric(sheet: Sheet, name: str, layout: Arrangement) -> dict[str, np.ndarray]:
    values = numbers(sheet, name, LOG_COLUMNS[name])[layout.source]
    if np.isnan(values).all():
        return {}
    return {name: values if name == "score" else _marked(sheet, name, values, layout.starts)}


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
