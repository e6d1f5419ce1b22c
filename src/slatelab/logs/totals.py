"""Header, total and blank rows, which people and spreadsheets add to a table."""

from slatelab.logs.sheet import Sheet, blank
from slatelab.logs.sql import literal

_TOTAL = r"'(?i)\s*(grand |sub-? ?)?(totals?|sum|summe|gesamt)( \(.*\))?:?\s*'"


def drop_headers_and_totals(sheet: Sheet, incomplete: list[str]) -> None:
    """Rejects blank rows, repeated headers and totals.

    An id may be named Total, too. So a total must also meet one of the `incomplete` conditions, or be the
    last row and the only one that starts with that word.
    """
    sheet.reject("blank_row", " AND ".join(map(blank, sheet.columns)))
    for names in {tuple(part.names.items()) for part in sheet.parts if part.file.separator}:
        if len(names) > 1:
            header = (f'ends_with("{ours}", {literal(theirs)})' for ours, theirs in names)
            sheet.reject("repeated_header", " AND ".join(header))

    labels = [f'"{column}"' for column in sheet.columns] + ["margin_note"]
    says_total = " OR ".join(f"{label} SIMILAR TO {_TOTAL}" for label in labels)
    sheet.reject("total_row", f"CASE WHEN {' OR '.join(incomplete) or 'false'} THEN {says_total} END")
    for index, part in enumerate(sheet.parts):
        ours = {theirs: f'"{ours}"' for ours, theirs in part.names.items()}
        label = ours.get(part.file.header[0], "margin_note")
        end = sheet.parts[index + 1].first if index + 1 < len(sheet.parts) else 2**62
        rows = sheet.where(f"rowid >= {part.first} AND rowid < {end}")
        last = f"rowid = {sheet.value(rows.select('coalesce(max(rowid), -1)'))}"
        named = rows.where(f"{label} SIMILAR TO {_TOTAL}")
        if not part.file.keyed and rows.where(last).any(named.condition) and len(named) == 1:
            sheet.reject("total_row", last)
    sheet.refuse_empty()
