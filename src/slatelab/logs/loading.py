"""Finds each file's layout, checks its columns before any work starts, and loads it."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path

from slatelab.errors import InputError, unknown
from slatelab.logs.columns import LOG_COLUMNS, OPTIONAL, SERVING, known_names, missing, plain
from slatelab.logs.files import File, explained, open_file
from slatelab.logs.hints import column_option, option
from slatelab.logs.layouts import Selection, columnar, metarank, mind, ubi, vw, vw_text
from slatelab.logs.nested import OF_OBJECTS, unwrap_ids, within
from slatelab.logs.paths import Frame
from slatelab.logs.sheet import Sheet
from slatelab.logs.sql import Database

NOT_SHOWN = (
    "what was shown and passed over is unknown, so no click rate can be learned. "
    "Export every shown item, clicked or not"
)
_TRACKERS = (metarank.select, ubi.select, vw.select, vw_text.select, mind.select)


def load(sheet: Sheet, parts: list[Path | Frame], event_parts: list[Path | Frame]) -> dict[str, str]:
    """Returns the sheet's name for each context column."""
    mapping = sheet.options.columns
    for ours in mapping.keys() - LOG_COLUMNS.keys():
        raise InputError(f"columns: {unknown('column', ours, LOG_COLUMNS)}")
    known = known_names(LOG_COLUMNS, mapping)
    named = [*mapping.values(), *sheet.options.context]

    def without_header(path: Path, start: str) -> File | None:
        return vw_text.open_examples(sheet.db, path, start) or mind.open_behaviours(path, start)

    files = [open_file(sheet.db, part, known, named, without_header) for part in parts + event_parts]
    selections = [_select(file, mapping) for file in files]
    has_pages = any(found.cells.keys() & {"items", "position"} for found in selections)
    for index, found in enumerate(selections):
        only_ids = not found.cells.keys() & {"click", "cost", "items", "position"}
        if "event" not in found.cells and (index >= len(parts) or (has_pages and only_ids)):
            selections[index] = _as_clicks(files[index], found)
    chosen = list(zip(files, selections, strict=True))
    _check_mapping(chosen, mapping)
    for file, found in chosen:
        _check_needs(sheet.db, file, found, joined=any("event" in other.cells for other in selections))
    _check_alike([(file, found) for file, found in chosen if "event" not in found.cells])

    context = _context(files, sheet.options.context)
    for file, found in chosen:
        further = {ours: theirs for theirs, ours in context.items() if theirs in file.cells}
        cells = found.cells | {ours: file.cells[theirs] for ours, theirs in further.items()}
        sheet.append(file, cells, found.names | further)
        sheet.reading.columns |= {k: v for k, v in found.names.items() if k not in sheet.reading.columns}
        if not any(select(file) for select in _TRACKERS):
            taken = {
                "",
                *found.names.values(),
                *context,
                *sheet.reading.unused,
                *chain(*file.derived.values()),
            }
            sheet.reading.unused += [name for name in file.header if name not in taken]
    sheet.reading.layout = ", ".join(dict.fromkeys(found.layout for found in selections))
    sheet.of_tracker = any(found.layout in (metarank.NAME, ubi.NAME) for found in selections)
    for ours, theirs in sheet.reading.columns.items():
        if any(theirs in file.derived for file in files) and not sheet.filled(ours):
            raise missing(files[0].name, [n for n in files[0].header if n != theirs], ours, theirs)
    if "cost" not in sheet.columns:  # an action without a tag is known by its features
        unwrap_ids(
            sheet,
            [
                name
                for name in sheet.reading.columns
                if name in LOG_COLUMNS and LOG_COLUMNS[name].kind == "id"
            ],
        )
    return context


def _select(file: File, mapping: Mapping[str, str]) -> Selection:
    found = next(filter(None, (select(file) for select in _TRACKERS)), None)
    if found is None:
        return columnar.select(file, mapping)
    beside = file.match({name: LOG_COLUMNS[name] for name in (*SERVING, "order_id")}, {})
    for ours, theirs in (beside | dict(mapping)).items():
        if theirs in file.cells and ours not in within(mapping, found.names.get("items", "")):
            found.cells[ours], found.names[ours] = file.cells[theirs], theirs
        elif not theirs and ours in found.cells:
            del found.cells[ours], found.names[ours]
    return found


def _as_clicks(file: File, found: Selection) -> Selection:
    if "click" in found.cells:
        raise InputError(
            f"{file.name}: a file of events has a row per click, and no column {found.names['click']!r}; "
            f"if every row is a click, leave the column out with {column_option('click')}"
        )
    filled = f"trim(concat({', '.join(found.cells.values()) or 'NULL'})) != ''"
    return Selection(
        "row per event", found.cells | {"event": f"CASE WHEN {filled} THEN 'click' END"}, found.names
    )


def _check_mapping(chosen: list[tuple[File, Selection]], mapping: Mapping[str, str]) -> None:
    for ours, theirs in mapping.items():
        if theirs and not any(plain(theirs) in map(plain, file.header) for file, _ in chosen):
            raise missing(chosen[0][0].name, chosen[0][0].header, ours, theirs)


def _check_needs(db: Database, file: File, found: Selection, joined: bool) -> None:
    cells = found.cells
    if not cells.keys() & {"item_id", "items"} and found.layout not in (metarank.NAME, ubi.NAME):
        raise missing(file.name, file.header, "item_id")
    if joined and "request_id" not in cells:
        error = missing(file.name, file.header, "request_id")
        raise InputError(f"{error}.\nIt joins events to their impressions, without which {NOT_SHOWN}")
    if not joined and not cells.keys() & {"click", "cost"} and not _lists_objects(db, file, cells):
        if {"rating", "ratings", "stars"} & set(map(plain, file.header)):
            raise InputError(
                f"{file.name}: it has ratings, but no impressions and no column 'click'; {NOT_SHOWN}"
            )
        raise InputError(
            f"{missing(file.name, file.header, 'click')}.\nIf the clicks are in another file, add it with "
            f"{option('events', 'FILE')}.\nIf this is a log of clicks only, with no impressions, {NOT_SHOWN}"
        )
    if "request_id" in cells and not cells.keys() & {"position", "items", "event", "impressions", "cost"}:
        early = f"SELECT {cells['request_id']} AS id FROM {file.serial} LIMIT 1000"
        with explained(file.name):
            [(shared,)] = db.sql(f"SELECT count(id) > count(DISTINCT id) FROM ({early})").fetchall()
        if shared and "propensity" not in cells:
            raise missing(file.name, file.header, "position")


def _lists_objects(db: Database, file: File, cells: Mapping[str, str]) -> bool:
    """Whether its items are objects, which may hold their own clicks."""
    early = f"SELECT {cells.get('items', 'NULL::VARCHAR')} AS items FROM {file.serial} LIMIT 1000"
    with explained(file.name):
        return bool(db.sql(f"SELECT bool_or({OF_OBJECTS.format('items')}) FROM ({early})").fetchall()[0][0])


def _check_alike(pages: list[tuple[File, Selection]]) -> None:
    columns = {ours for _, found in pages for ours in found.cells} - {*OPTIONAL}
    for file, found in pages:
        for ours in sorted(columns - found.cells.keys()):
            raise InputError(
                f"{file.name}: it has no column {ours!r}, and other files of the log do; "
                f"add it, or leave it out with {column_option(ours)}"
            )


def _context(files: list[File], patterns: list[str]) -> dict[str, str]:
    header = [name for file in files for name in file.header if name]
    context: dict[str, str] = {}
    for pattern in patterns:
        names = [name for name in header if name == pattern or fnmatchcase(name.lower(), pattern.lower())]
        if not names:
            raise InputError(f"{files[0].name}: {unknown('column', pattern, header[:30])}")
        for name in names:
            context.setdefault(name, f"context_{len(context)}")
    return context
