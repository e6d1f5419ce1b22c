"""Reads what a log says of how its pages were served: from what, how, by which arm, and how far seen."""

import numpy as np

from slatelab.errors import InputError, unknown
from slatelab.logs.columns import LOG_COLUMNS, SERVING, Column
from slatelab.logs.hints import column_option
from slatelab.logs.ids import encode, id_table
from slatelab.logs.lists import as_list
from slatelab.logs.log import Log
from slatelab.logs.pages import Arrangement
from slatelab.logs.sheet import Sheet
from slatelab.logs.values import numbers

_STRAYS = 0.05  # the share of rows that may contradict a column


def serving_columns(sheet: Sheet, layout: Arrangement) -> dict[str, np.ndarray]:
    """Those of these columns that the sheet has."""
    fields: dict[str, np.ndarray] = {}
    readers = dict.fromkeys(SERVING, _numeric) | {"arm": _arms, "seen": _seen, "candidates": _candidates}
    for name, read in readers.items():
        if not sheet.filled(name):
            if name in sheet.columns:  # trackers have a place for it, used or not
                sheet.reading.columns.pop(name, None)
            continue
        try:
            fields |= read(sheet, name, layout)
        except InputError as error:
            sheet.leave_out(name, error)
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


def _arms(sheet: Sheet, name: str, layout: Arrangement) -> dict[str, np.ndarray]:
    codes = layout.by_page(sheet, name, encode(sheet, name, LOG_COLUMNS[name]))
    return {name: codes, f"{name}_ids": id_table(sheet, name)}


def _seen(sheet: Sheet, name: str, layout: Arrangement) -> dict[str, np.ndarray]:
    seen = numbers(sheet, name, LOG_COLUMNS[name]) > 0
    if "click" in sheet.columns:
        clicked = numbers(sheet, "click", Column("number")) > 0
        if (clicked & ~seen).sum() > _STRAYS * clicked.sum():
            sheet.refuse(name, clicked & ~seen, "stands beside a click")
        seen |= clicked
    return {name: layout.by_row(seen)}


def _candidates(sheet: Sheet, name: str, layout: Arrangement) -> dict[str, np.ndarray]:
    """Each distinct list is kept once, as JSON."""
    sheet.db.execute(f"""CREATE TABLE offers AS
        SELECT text, list, (dense_rank() OVER (ORDER BY list) - 1)::INT AS code
        FROM (SELECT {name} AS text, list_sort({as_list(sheet, name)}) AS list
        FROM ({sheet.select(f"DISTINCT {name}")}))""")
    rows = sheet.select(f"rowid AS row, {name} AS cell, trim(item_id) AS item")
    found = sheet.db.execute(f"""SELECT code,
        coalesce(len(list) > 0 AND NOT list_contains(list, item), true) AS lacks
        FROM ({rows}) JOIN offers ON cell IS NOT DISTINCT FROM text ORDER BY row""").fetchnumpy()
    if np.mean(found["lacks"]) > _STRAYS:
        sheet.refuse(name, found["lacks"], "lacks the item that was shown")
    lists = sheet.db.execute("""SELECT any_value(coalesce(to_json(list)::VARCHAR, '[]')) AS list,
        any_value(len(list)) AS size FROM offers GROUP BY code ORDER BY code""").fetchnumpy()
    codes = layout.by_page(sheet, name, found["code"])
    fields = {name: codes, f"{name}_ids": np.asarray(lists["list"], object)}
    sizes = np.ma.filled(lists["size"], 0).astype(np.int32)[codes]
    return fields | ({"actions": sizes} if sizes.all() else {})


def _numeric(sheet: Sheet, name: str, layout: Arrangement) -> dict[str, np.ndarray]:
    values = numbers(sheet, name, LOG_COLUMNS[name])[layout.source]
    if np.isnan(values).all():
        return {}
    return {name: values if name == "score" else _marked(sheet, name, values, layout.starts)}


def _marked(sheet: Sheet, name: str, flags: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """By page: whether its rows, blanks aside, are all marked."""
    every, some = (extreme.reduceat(flags, starts[:-1]) == 1 for extreme in (np.fmin, np.fmax))
    if partly := np.count_nonzero(some & ~every):
        sheet.reading.notes.append(
            f"{partly:,} pages are {name} in some rows only; they count as not {name}."
        )
    return every
