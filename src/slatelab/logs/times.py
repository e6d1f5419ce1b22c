"""Reads times, however they are spelled, as seconds since 1970 in UTC."""

import numpy as np

from slatelab.logs.columns import plain
from slatelab.logs.hints import option
from slatelab.logs.log import DAY
from slatelab.logs.sheet import Sheet

_EARLIEST, _LATEST = -2.2e9, 7.3e9  # about the years 1900 and 2200
_LOGS_BEGIN = 1e9  # the year 2001
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_HALF_DAY = r"(?i)(:\d\d(?:\.\d+)?) ?([ap])\.?m\b\.?"  # DuckDB would pass over PM in silence
_OFFSET = r" (?:UTC|GMT)?([-+]\d\d(?::?\d\d)?)(?: [A-Za-z]+)?$"  # after a space, as in 09:30:00 -0800 PST
_WEEKDAY = r"(?:[a-z]+day,? |(?:mon|tue|wed|thu|fri|sat|sun),? )?"
_PART = r"(\d\d?|[a-z]+)(?:st|nd|rd|th)?"
_CLOCK = r"(?:(?:,? (?:at )?|t|:)(\d{1,2}:\d\d.*))?"
_DATE = rf"^{_WEEKDAY}{_PART}([-/. ]+){_PART}[-/., ]+(\d{{4}}|\d\d){_CLOCK}$"


def times(sheet: Sheet, name: str) -> np.ndarray:
    """Times without a zone are taken as UTC."""
    cell = f'"{name}"'
    first = f"({sheet.select(cell)} LIMIT 1)"
    counted, iso = sheet.value(
        f"SELECT (try_cast({cell} AS DOUBLE), {_iso(cell)} > {_EARLIEST}) FROM {first}"
    )
    values = f"""coalesce(try_cast(replace({cell}, ',', '.') AS DOUBLE), 'NaN')"""
    if (
        not iso
        or counted is not None
        or not ((seconds := sheet.array(f"coalesce({_iso(cell)}, 'NaN')")) > _EARLIEST).all()
    ):
        seconds = sheet.array(values).copy()
        if (is_number := np.isfinite(seconds)).any():  # one log may hold both kinds
            seconds[is_number] = _counted(sheet.where(f"isfinite({values})"), name, seconds[is_number])
        if not is_number.all():
            seconds[~is_number] = _spelled(sheet.where(f"NOT isfinite({values})"), name)
    possible = (seconds > _EARLIEST) & (seconds < _LATEST)
    sheet.refuse(name, ~possible, "is not a possible time; write it like 2024-01-31 14:30:00+01:00")
    if 2 * np.count_nonzero(seconds > _LOGS_BEGIN) > len(seconds):
        sheet.refuse(
            name, seconds < _LOGS_BEGIN / 10, "stands for a missing time; fill it in, or remove the row"
        )
    return seconds


def _iso(cell: str) -> str:
    """A time whose year comes first. DuckDB is slow with zones, so it is asked about them only if need be."""
    local, zoned = (f"epoch_us(try_cast({cell} AS {kind})) / 1e6" for kind in ("TIMESTAMP", "TIMESTAMPTZ"))
    offset = rf"epoch_us(try_cast(regexp_replace({cell}, '{_OFFSET}', '\1') AS TIMESTAMPTZ)) / 1e6"
    return f"""CASE WHEN {cell} < '1' OR {cell} >= '3' THEN NULL
        WHEN ends_with({cell}, 'Z') OR ends_with({cell}, '+00') OR ends_with({cell}, '+00:00') THEN {local}
        WHEN NOT regexp_matches({cell}, ':.*[-+A-Za-z]') THEN {local}
        WHEN regexp_matches({cell}, '{_HALF_DAY}') THEN NULL
        WHEN regexp_matches({cell}, '{_OFFSET}') THEN {offset}
        WHEN regexp_extract({cell}, ' [A-Za-z]+$') NOT IN ('', ' UTC', ' GMT') THEN NULL -- CST is three zones
        ELSE {zoned} END"""


def _counted(sheet: Sheet, name: str, values: np.ndarray) -> np.ndarray:
    """Numbers: seconds (or milliseconds and so on) since 1970, 20240131, or a spreadsheet's days."""
    sheet.refuse(name, values < 0, "is not a possible time")
    typical = np.median(values)
    for digits, layout in (8, "%Y%m%d"), (14, "%Y%m%d%H%M%S"):
        if 1990 <= typical / 10 ** (digits - 4) < 2100:
            dates = sheet.array(f"""coalesce(epoch(try_strptime(trim("{name}"), '{layout}')), 'NaN')""")
            if np.isfinite(dates).mean() > 0.5:
                return dates
    if values.min() >= 36_526 and values.max() < 55_000:
        sheet.reading.notes.append("Times were read as a spreadsheet's day numbers.")
        return np.round((values - 25_569) * DAY, 3)
    if typical < 36_526 and plain(sheet.parts[0].names.get(name, "")) in ("day", "date"):
        return values * DAY
    return values / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], values)


def _spelled(sheet: Sheet, name: str) -> np.ndarray:
    """Times spelled otherwise. Each is rewritten with its year first, in both orders of day and month."""
    tidy = r"regexp_replace(trim(regexp_replace(text, '[\s\pZ]+', ' ', 'g')), '(:\d\d),(\d)', '\1.\2')"
    tidy = rf"regexp_replace({tidy}, '{_HALF_DAY}', '\1')"
    hour = r"try_cast(regexp_extract(text, '(\d\d?):\d\d', 1) AS INT)"
    shift = f"""CASE lower(regexp_extract(text, '{_HALF_DAY}', 2))
        WHEN 'p' THEN ({hour} < 12)::INT WHEN 'a' THEN -({hour} = 12)::INT ELSE 0 END * {DAY // 2}"""
    parts = f"regexp_extract(lower(tidy), '{_DATE}', ['a', 'mark', 'b', 'year', 'clock'])"
    distinct = sheet.select(f'DISTINCT "{name}" AS text')
    sheet.db.execute(rf"""CREATE OR REPLACE TABLE spelled AS
        WITH split AS (SELECT text, {shift} AS shift, {tidy} AS tidy, {parts} AS p FROM ({distinct})),
        rewritten AS (SELECT *, regexp_replace(tidy, '^(\d{{4}})\.(\d+)\.(\d+)', '\1-\2-\3') AS iso,
            {_year_first("p.a", "p.b")} AS day_first, {_year_first("p.b", "p.a")} AS month_first FROM split)
        SELECT text, shift, p.mark = '.' AS dotted, CASE WHEN p.year = '' THEN {_iso("iso")} END AS plain,
            {_iso("day_first")} AS dmy, {_iso("month_first")} AS mdy FROM rewritten""")
    order = sheet.options.date_order or _date_order(sheet, name)
    named = "CASE WHEN regexp_matches(text, '^[^:]*[a-zA-Z]{3}') THEN coalesce(dmy, mdy) END"
    rows = sheet.select(f'rowid AS row, "{name}" AS text')
    found = sheet.db.execute(f"""SELECT coalesce(coalesce(plain, {order}, {named}) + shift, 'NaN') AS seconds
        FROM ({rows}) LEFT JOIN spelled USING (text) ORDER BY row""")
    return np.asarray(found.fetchnumpy()["seconds"])


def _year_first(day: str, month: str) -> str:
    year = "CASE WHEN length(p.year) = 2 THEN '20' || p.year ELSE p.year END"
    month = f"coalesce(try_cast({month} AS INT), list_position(split('{_MONTHS}', ' '), left({month}, 3)))"
    clock = r"regexp_replace(upper(p.clock), '^(\d+:\d\d)($|[^:])', '\1:00\2')"
    clock = rf"regexp_replace({clock}, ' (GMT|UTC)?([-+]\d)', '\2')"
    return f"trim({year} || '-' || {month} || '-' || {day} || ' ' || {clock})"


def _date_order(sheet: Sheet, name: str) -> str:
    day_first, month_first, dotted = sheet.value(
        "SELECT (count(dmy), count(mdy), bool_or(dotted)) FROM spelled"
    )
    if day_first == month_first and not dotted:
        why = f"could have the day or the month first; say {option('date_order', 'dmy', 'mdy')}"
        sheet.refuse_where(name, f'"{name}" IN (SELECT text FROM spelled WHERE dmy != mdy)', why)
    return "mdy" if month_first > day_first else "dmy"
