"""Unfolds a row per page, with its lists, into a row per shown item and a row per click."""

from slatelab.errors import InputError
from slatelab.logs.columns import LOG_COLUMNS, spellings
from slatelab.logs.files import at_path, refuse_past_limit
from slatelab.logs.hints import column_option
from slatelab.logs.layouts import ubi
from slatelab.logs.nested import ENTRIES, OF_OBJECTS, fields_of_items, named_field
from slatelab.logs.sheet import Sheet, blank
from slatelab.logs.sql import literal
from slatelab.logs.values import numbers

PER_ITEM = ("position", "propensity", "revenue", "margin", "cost", "seen")
OUTCOMES = ("click", "purchase")  # each is a list of ids, or a list of flags beside the items
_FLAGS = "['0', '1', '0.0', '1.0', 'true', 'false', 'True', 'False', 'TRUE', 'FALSE']"


def unfold(pages: Sheet, unlisted: Sheet | None = None) -> tuple[Sheet, dict[str, Sheet]]:
    """The shown items, and the events that the lists of ids stand for. `unlisted` are further items."""
    if "items" not in pages.columns:
        raise pages.missing("items")
    listed = ["items", *filter(pages.filled, (*PER_ITEM, *OUTCOMES))]
    unfolded = ("items", "item_id", "event", "score", *PER_ITEM, *OUTCOMES)
    plain = [name for name in pages.columns if name not in unfolded]
    request = {} if "request_id" in plain else {"request_id": "rowid::VARCHAR"}
    fields = fields_of_items(
        pages,
        [name for name in (*PER_ITEM, *OUTCOMES, "score") if name in LOG_COLUMNS and name not in listed],
    )
    cells = {name: f'"{name}"' for name in [*plain, *listed]} | request
    cells |= {f"{name}_list": as_list(pages, name, fields.get("item_id")) for name in listed}
    cells |= _scores(pages, fields.pop("score", None))
    inside = {name: key for name, key in fields.items() if name != "item_id"}
    for name, key in inside.items():  # an item that lacks its click has none
        field = f"coalesce({at_path('entry', key.split('.'))}, {literal(0) if name == 'click' else 'NULL'})"
        cells |= {name: "items", f"{name}_list": _of_entries(field)}
        pages.reading.columns[name] = f"{pages.reading.columns.get('items')}.{key}"
    pages, listed = pages.derive("pages", cells), [*listed, *inside]
    for name in listed:
        pages.refuse_where(name, f"{name}_list IS NULL", 'is not a list; write it like ["a", "b"] or a|b')
    pages.reject("empty_page", "len(items_list) = 0", shown=[*plain, "items"])
    pages.refuse_empty()
    impressions = pages.value(pages.select("sum(len(items_list))"))
    refuse_past_limit(pages.name, impressions)
    pages.reading.ledgers["impressions"].read = impressions

    named = [
        name for name in OUTCOMES if name in listed and name not in inside and not _are_flags(pages, name)
    ]
    beside = [name for name in listed if name not in ("items", *named)]
    for name in beside:
        uneven = f"len({name}_list) != len(items_list)" + (
            f" AND len({name}_list) > 0" * (name != "propensity")
        )
        pages.refuse_where(
            name, uneven, f"needs one value for each item; or leave it out with {column_option(name)}"
        )
    shown = {name: f'"{name}"' for name in [*plain, *request]} | {"item_id": "unnest(items_list)"}
    shown["position"] = "unnest(range(1, len(items_list) + 1))::VARCHAR"
    if ubi.NAME in pages.reading.layout and _continue_responses(pages):
        shown["page_offset"] = "continued_from"
    shown |= {name: f"unnest({name}_list)" for name in beside}
    if "score_list" in cells and _has_a_score_for_each_item(pages):
        shown["score"] = "unnest(score_list)"
    if "click" in beside:
        shown["click"] = (
            "unnest(CASE len(click_list) WHEN 0 THEN repeat(['0'], len(items_list)) ELSE click_list END)"
        )
    page = {name: f'"{name}"' for name in ("request_id", "timestamp") if name in pages.columns}
    events = {
        name: pages.derive(f"{name}_events", page | {"item_id": f"unnest({name}_list)"}) for name in named
    }
    pages.refuse_where(
        "items",
        "len(list_filter(items_list, lambda id: coalesce(id, '') = '')) > 0",
        "has an item without an id",
    )
    if "position" not in beside:
        pages.reading.columns.pop("position", None)
    rows = pages.derive("shown", shown)
    if unlisted:
        _append(rows, unlisted)
    return rows, events


def _continue_responses(pages: Sheet) -> bool:
    """Where a UBI query has several responses, and states no offset, each goes on from the one before."""
    if pages.value(pages.select("count(DISTINCT request_id) = count(*)")):
        return False
    stated = "page_offset" if "page_offset" in pages.columns else "NULL"
    pages.db.execute(f"""ALTER TABLE pages ADD COLUMN continued_from VARCHAR;
        UPDATE pages SET continued_from = {stated};
        UPDATE pages SET continued_from = coalesce({stated}, (reached - size)::VARCHAR) FROM (
            SELECT id, hits, size, sum(size) OVER (PARTITION BY id ORDER BY first) AS reached FROM (
                SELECT request_id AS id, items AS hits, max(len(items_list)) AS size, min(rowid) AS first
                FROM pages WHERE coalesce({stated}, '0') = '0' GROUP BY ALL))
        WHERE request_id = id AND items = hits""")
    return True


def _append(shown: Sheet, singles: Sheet) -> None:
    """Their positions are counted from 1, as the places in a list are."""
    first, position = singles.options.first_position, numbers(singles, "position", LOG_COLUMNS["position"])
    shift = 1 - (min(position.min(), 1) if first is None else first)
    cells = {name: f'"{name}"' for name in shown.columns if name in singles.columns and name != "page_offset"}
    cells["position"] = f'(try_cast("position" AS DOUBLE) + {shift})::INT::VARCHAR'
    shown.db.execute(f"INSERT INTO shown BY NAME FROM {singles.derive('singles', cells).table}")
    shown.reading.ledgers["impressions"].read += len(position)


def _of_entries(field: str) -> str:
    return f"coalesce(list_transform({ENTRIES.format('items')}, lambda entry: {field}), [])"


def _scores(pages: Sheet, key: str | None) -> dict[str, str]:
    """The incumbent's scores, from a list of their own or from items that are objects."""
    if pages.filled("score"):
        return {"score": "score", "score_list": as_list(pages, "score")}
    if key:
        return {"score": "items", "score_list": _of_entries(at_path("entry", key.split(".")))}
    if "score" in pages.options.columns or not pages.any("""contains(items, 'score"')"""):
        return {}
    return {"score": "items", "score_list": _of_entries(named_field("entry -> 'fields'", spellings("score")))}


def _has_a_score_for_each_item(pages: Sheet) -> bool:
    uneven = "score_list IS NULL OR len(score_list) NOT IN (0, len(items_list))"
    try:
        pages.refuse_where("score", uneven, "needs one value for each item")
    except InputError as error:
        pages.leave_out("score", error)
        return False
    return True


def _are_flags(pages: Sheet, name: str) -> bool:
    """Whether the lists run beside the items: they are as long, or have 0s and 1s that no item is named."""
    values = f"{name}_list"
    flags, ids = pages.value(
        pages.select(f"""(
            count(*) FILTER (len({values}) = len(items_list) AND list_has_all({_FLAGS}, {values})),
            count(*) FILTER (len({values}) > 0 AND list_has_all(items_list, {values})))""")
    )
    return flags > 0 and flags >= ids


def as_list(pages: Sheet, name: str, key: str | None = None) -> str:
    """SQL for a cell as a list of text: JSON, Python's or NumPy's spelling, or values between separators.

    An entry that is an object gives its `key`, or its id.
    """
    cell = f'trim("{name}")'
    is_json = f"""(starts_with("{name}", '[') AND json_valid("{name}"))"""
    fields = ", ".join(
        at_path("entry", one.split(".")) for one in dict.fromkeys([key or "id", "id", "item_id"])
    )
    separator = _separator(pages, pages.where(f"NOT {is_json} AND NOT {blank(name)}"), name)
    split = r"regexp_split_to_array(trim({}), '\s+')" if separator == " " else f"split({{}}, '{separator}')"
    inside = rf"regexp_replace({cell}, '(?s)^[\[{{(](.*)[\]}})]$', '\1')"
    return f"""CASE WHEN {OF_OBJECTS.format(name)}
            THEN list_transform({ENTRIES.format(name)}, lambda entry: coalesce({fields}))
        WHEN {is_json} THEN from_json("{name}", '["VARCHAR"]')
        WHEN {blank(name)} OR {cell} IN ('[]', '{{}}', '()', 'NULL', 'null') THEN []
        WHEN starts_with({cell}, '[') != ends_with({cell}, ']') THEN NULL
        ELSE list_transform({split.format(inside)}, lambda entry: trim(entry, ' "''')) END"""


def _separator(pages: Sheet, loose: Sheet, name: str) -> str:
    """What stands between the values of the lists that are not JSON."""
    if not loose.any("true"):
        return "|"
    marks = list("|;, ")
    if name in OUTCOMES:  # what the items hold beside their own separator is part of their ids
        in_ids = [mark for mark in marks if pages.any(f"contains(items, '{mark}')")][1:]
        marks = [mark for mark in marks if mark not in in_ids]
    return next((mark for mark in marks if loose.any(f"""contains("{name}", '{mark}')""")), "|")
