"""Turns a sheet's text into ids and numbers. An impossible value stops the job with its row and column."""

import numpy as np

from slatelab.logs.columns import Column
from slatelab.logs.hints import option
from slatelab.logs.ids import encode, id_table
from slatelab.logs.sheet import Sheet
from slatelab.logs.times import times

_YES, _NO = "('true', 'yes', 't', 'y', 'wahr', 'vrai')", "('false', 'no', 'f', 'n', 'falsch', 'faux')"
_UNAMBIGUOUS = "save the file with commas between cells, decimal points and no thousands marks"
NOTHING = "'', 'na', 'n/a', 'nan', 'null', 'none', '\\n', '-', '(not set)'"
_NUMERIC = r"'[\s\pZ\p{Sc}(+-]*([\d.,\s\pZ]+(e[-+]?\d+)?[\s\pZ\p{Sc}%)]*|inf|infinity)|#.*[!?]|#n/a'"
_DATE = r"'\d{1,4}\.\d\d?\.\d{1,4}'"


def parse(sheet: Sheet, name: str, column: Column) -> np.ndarray:
    """A column's values: float64 for numbers and times, int64 for whole numbers and flags, text for ids."""
    if column.kind == "any":
        word = f'lower(trim("{name}"))'
        plain = f"""isfinite(try_cast("{name}" AS DOUBLE)) AND NOT contains("{name}", '_')"""
        text = f"{word} NOT IN ({NOTHING}) AND {word} NOT SIMILAR TO {_NUMERIC} OR {word} SIMILAR TO {_DATE}"
        if sheet.any(f"CASE WHEN {plain} THEN false ELSE {text} END"):
            return parse(sheet, name, column._replace(kind="id", blank=""))
        return numbers(sheet, name, column._replace(blank=np.nan))
    if column.kind in ("id", "list"):
        codes = encode(sheet, name, column)
        return id_table(sheet, name)[codes]
    if column.kind == "time":
        return times(sheet, name)
    values = numbers(sheet, name, column)
    return values if column.kind in ("number", "count") else values.astype(np.int64)


def numbers(sheet: Sheet, name: str, column: Column) -> np.ndarray:
    """A column as float64, however its numbers are spelled."""
    plainly = (
        f"""CASE "{name}" WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE try_cast("{name}" AS DOUBLE) END"""
    )
    values = sheet.array(f"coalesce({plainly}, 'NaN')")
    empty = np.zeros(len(values), bool)
    if np.isnan(values).any() or sheet.options.decimal == "," or _may_group_with_points(sheet, name, column):
        word = f"""lower(trim(coalesce("{name}", '')))"""
        values = sheet.array(f"""coalesce(CASE WHEN "{name}" IS NULL THEN NULL WHEN {word} IN {_YES} THEN 1
            WHEN {word} IN {_NO} THEN 0 ELSE {_spelled(sheet, name, column)} END, 'NaN')""")
        if column.blank is not None:
            empty = sheet.array(f"{word} IN ({NOTHING})")
            values[empty] = column.blank
    if column.kind == "flag":
        wrong = (values != 0) & (values != 1) & ~empty
        sheet.refuse(name, wrong, "is impossible; give 0 or 1, or true or false")
    sheet.refuse(name, ~(np.isfinite(values) | empty), "is not a number; correct it, or remove the row")
    sheet.refuse(name, values < column.low, f"is impossible; the least is {column.low:g}")
    high = min(column.high, 2**53) if column.kind in ("whole", "count") else column.high
    sheet.refuse(name, values > high, f"is impossible; the most is {high:g}")
    if column.kind == "whole":
        sheet.refuse(name, values != np.floor(values), "is not a whole number")
    return values


def _may_group_with_points(sheet: Sheet, name: str, column: Column) -> bool:
    """Whether 1.234 could be a thousand and more, as it is where spreadsheets separate with semicolons."""
    continental = any(part.file.separator == ";" for part in sheet.parts)
    return continental and column.high > 1000 and sheet.any(f"""contains("{name}", '.')""")


def _spelled(sheet: Sheet, name: str, column: Column) -> str:
    """SQL for numbers with a decimal comma, grouped thousands, a currency sign or a percent sign."""
    bare = rf"""regexp_replace(replace("{name}", chr(8722), '-'), '[\s\pZ\p{{Sc}}%''\x{{2019}}]', '', 'g')"""
    bare = rf"regexp_replace({bare}, '^\((.*)\)$|^(.+)-$', '-\1\2')"
    readings = {}
    for mark, group in ".,", ",.":
        form = rf"[-+]?(\d*|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{mark}\d*)?([eE][-+]?\d+)?"
        number = f"try_cast(replace(replace({bare}, '{group}', ''), '{mark}', '.') AS DOUBLE)"
        readings[mark] = f"(CASE WHEN {bare} SIMILAR TO '{form}' THEN {number} END)"
    chosen = readings[sheet.options.decimal or _decimal_mark(sheet, name, column, readings)]
    return f"""{chosen} / CASE WHEN contains("{name}", '%') THEN 100 ELSE 1 END"""


def _decimal_mark(sheet: Sheet, name: str, column: Column, readings: dict[str, str]) -> str:
    """The mark under which more of the column can be read. Where both serve, the user must say."""
    if not (sheet.any(f"""contains("{name}", ',')""") or _may_group_with_points(sheet, name, column)):
        return "."
    marked = sheet.where(f"""contains("{name}", ',') OR contains("{name}", '.')""")
    likely = {"whole": "x = trunc(x)", "count": "(x = trunc(x) OR x < 1)"}.get(column.kind, "true")
    possible = f"x <= '{column.high}'::DOUBLE AND {likely}"
    point, comma = (
        sheet.value(f"SELECT count(*) FROM ({marked.select(f'{number} AS x')}) WHERE {possible}")
        for number in readings.values()
    )
    if point == comma:
        hint = f"say {option('decimal', '.', ',')}" if sheet.takes_options else _UNAMBIGUOUS
        why = f"could have a decimal mark or a thousands mark; {hint}"
        marked.refuse_where(name, f"{readings['.']} != {readings[',']}", why)
    return "," if comma > point else "."
