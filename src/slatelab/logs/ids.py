"""Ids are text, kept as they are spelled. They are numbered through a table of their distinct spellings."""

import numpy as np

from slatelab.files import UNGUARD
from slatelab.logs.columns import Column
from slatelab.logs.sheet import Sheet, blank
from slatelab.logs.sql import literal

_ROUNDED = r"'\s*\d\.\d+[eE]\+\d\d\s*'"
_BATCH = 500_000


def encode(sheet: Sheet, name: str, column: Column) -> np.ndarray:
    """Each row's code (int32). Codes follow the order of the ids: whole numbers by value, then the rest."""
    refuse_bad_ids(sheet, name, column)
    spellings = sheet.select(f'DISTINCT "{name}" AS text')
    sheet.db.execute(f"""CREATE OR REPLACE TABLE {name}_spellings AS
        SELECT text, id, (dense_rank() OVER (ORDER BY try_cast(id AS HUGEINT), id) - 1)::INT AS code
        FROM (SELECT text, coalesce({_tidy(sheet, name, "text")}, '') AS id FROM ({spellings}))""")
    return look_up(sheet, name)


def refuse_bad_ids(sheet: Sheet, name: str, column: Column) -> None:
    if column.blank is None:
        sheet.refuse_where(name, blank(name), "is not an id; fill it in, or remove the row")
    rounded = f"""CASE WHEN contains("{name}", '+') THEN "{name}" SIMILAR TO {_ROUNDED} END"""
    sheet.refuse_where(name, rounded, "is an id that was rounded as a number; export the column as text")


def look_up(sheet: Sheet, name: str, key: str = "text") -> np.ndarray:
    """Each row's code among those that `encode` gave, or -1: by its exact `text`, or by its tidied `id`."""
    cell = f'"{name}"' if key == "text" else _tidy(sheet, name, f'"{name}"')
    cells = sheet.select(f"rowid::INT AS row, {cell} AS cell")
    query = f"SELECT row, code FROM ({cells}) JOIN {name}_spellings ON cell IS NOT DISTINCT FROM {key}"
    found = sheet.db.execute(query).fetchnumpy()
    count, end = sheet.value(sheet.select("(count(*), coalesce(max(rowid) + 1, 0))"))
    codes = np.full(end, -1, np.int32)
    codes[found["row"]] = found["code"]
    return codes if count == end else codes[sheet.array("rowid::INT")]


def fingerprints(sheet: Sheet, name: str) -> np.ndarray:
    """A 64-bit hash of each row's id, for a column with too many distinct ids to sort them as text.

    The chance that any two of ten million ids share one is 3 in a million.
    """
    return sheet.array(f"hash({_tidy(sheet, name, name)})")


def packed_texts(sheet: Sheet, name: str, rows: np.ndarray) -> np.ndarray:
    """The ids in these rows. They are fetched in batches and packed, since Python's strings are large."""
    texts = np.empty(len(rows), np.dtypes.StringDType())
    order, rowids, tidy = np.argsort(rows), sheet.array("rowid::INT"), _tidy(sheet, name, name)
    for start in range(0, len(rows), _BATCH):
        places = order[start : start + _BATCH]
        wanted = rowids[rows[places]]
        sheet.db.register("wanted", {"row": wanted, "place": places})
        found = sheet.db.execute(f"""SELECT coalesce({tidy}, '') AS id, place FROM {sheet.table}
            JOIN wanted ON rowid = row WHERE rowid BETWEEN {wanted[0]} AND {wanted[-1]}""").fetchnumpy()
        texts[found["place"]] = found["id"]
    return texts


def id_table(sheet: Sheet, name: str) -> np.ndarray:
    """The ids that `encode` found, by code."""
    found = sheet.db.execute(f"SELECT id, code FROM {name}_spellings").fetchnumpy()
    ids = np.empty(np.max(found["code"], initial=-1) + 1, object)
    ids[found["code"]] = found["id"]
    return ids


def _tidy(sheet: Sheet, name: str, raw: str) -> str:
    """SQL for an id without what saving it added: spaces, a guarding apostrophe, or .0 all down a column."""
    spaced = f"{raw} < '!' OR ends_with({raw}, ' ') OR strlen({raw}) > length({raw})"
    cell = f"CASE WHEN {spaced} THEN nfc_normalize(trim({raw})) ELSE {raw} END"
    if not sheet.any(rf"""NOT {blank(name)} AND trim("{name}") NOT SIMILAR TO '-?\d+\.0'"""):
        return f"left({cell}, -2)"
    if any(part.file.separator for part in sheet.parts):
        unguarded = rf"regexp_replace({cell}, {literal(UNGUARD)}, '\1')"
        return f"CASE WHEN contains({raw}, chr(39)) THEN {unguarded} ELSE {cell} END"
    return cell
