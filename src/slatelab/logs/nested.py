"""Cells that hold JSON objects: an id with its fields, or a list of items with theirs."""

import json
import re
from collections.abc import Iterable, Mapping

from slatelab.logs.columns import LOG_COLUMNS, match, plain
from slatelab.logs.files import at_path
from slatelab.logs.hints import column_option
from slatelab.logs.sheet import Sheet, blank
from slatelab.logs.sql import literal

ENTRIES = """from_json(try_cast("{}" AS JSON), '["JSON"]')"""
OF_OBJECTS = r"""regexp_matches("{}", '^\s*\[\s*[{{]')"""
_PAGES_SAMPLED = 1000


def unwrap_ids(sheet: Sheet, names: Iterable[str]) -> None:
    """Where one of these columns holds objects, its `id` or `text` field takes its place."""
    for name in names:
        filled, is_object = (
            sheet.where(f"NOT {blank(name)}"),
            rf"""regexp_matches("{name}", '^\{{\s*["'']')""",
        )
        if not sheet.value(f"SELECT bool_and(x) FROM ({filled.select(f'{is_object} AS x')} LIMIT 5)"):
            continue
        keys = sheet.value(filled.select(f"""json_keys(try_cast("{name}" AS JSON))""") + " LIMIT 1") or []
        wanted = [plain(name), "text" if name == "query" else "id", "id", "name", "value"]
        key = next((key for word in wanted for key in keys if plain(key) == word), None)
        theirs = sheet.parts[0].names.get(name, name)
        if key is None:
            path = f"{theirs}.{keys[0] if keys else 'FIELD'}"
            hint = (
                f"name its field, as in {column_option(name, path)}" if sheet.takes_options else "flatten it"
            )
            sheet.refuse_where(name, is_object, f"is an object, and not an id; {hint}")
            continue
        field = at_path(f'"{name}"', [key])
        sheet.db.execute(f'UPDATE {sheet.table} SET "{name}" = {field} WHERE {is_object}')
        if name in sheet.reading.columns:
            sheet.reading.columns[name] = f"{theirs}.{key}"


def fields_of_items(pages: Sheet, names: Iterable[str]) -> dict[str, str]:
    """Where the items of a list are objects: their key for each of these columns that they have."""
    chosen = within(pages.options.columns, pages.reading.columns.get("items", "items"))
    schema = {name: LOG_COLUMNS[name] for name in names if pages.options.columns.get(name) != ""}
    schema["item_id"] = LOG_COLUMNS["item_id"]._replace(guesses="id " + LOG_COLUMNS["item_id"].guesses)
    chosen = {ours: key for ours, key in chosen.items() if ours in schema}
    keys: list[str] = []
    sample = pages.where(OF_OBJECTS.format("items"))
    while True:  # a rare key, such as an order's, may first come late in the log
        listed = sample.select(f"{ENTRIES.format('items')} AS entries") + f" LIMIT {_PAGES_SAMPLED}"
        query = (
            f"SELECT DISTINCT unnest(json_keys(entry)) FROM (SELECT unnest(entries) AS entry FROM ({listed}))"
        )
        if not (new := sorted({key for (key,) in pages.db.sql(query).fetchall()} - {*keys})):
            break
        keys += new
        lacking = schema.keys() - match(pages.name, keys, schema, chosen).keys()
        words = sorted(word for name in lacking for word in [name, *schema[name].synonyms.split()])
        pattern = '(?i)"(' + "|".join(word.replace("_", "_?") for word in words) + r')"\s*:'
        sample = pages.where(f"regexp_matches(items, {literal(pattern)})")
    return match(pages.name, keys, schema, chosen) | chosen if keys else {}


def within(mapping: Mapping[str, str], column: str) -> dict[str, str]:
    """The part of a user's mapping that names fields of this column, as items.sku does."""
    inside = re.compile(re.escape(column) + r"(?:\[\])?\.(.+)", re.IGNORECASE)
    return {ours: found[1] for ours, theirs in mapping.items() if (found := inside.fullmatch(theirs))}


def named_field(fields: str, names: list[str]) -> str:
    """SQL for a value in a list such as [{"name": "query", "value": "cat"}]."""
    shape = literal(json.dumps([{"name": "VARCHAR", "value": "VARCHAR"}]))
    return f"list_filter(from_json({fields}, {shape}), lambda field: field.name IN {names})[1].value"
