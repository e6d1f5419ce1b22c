"""Sorts a stream of events into shown items, clicks and purchases."""

import unicodedata
from dataclasses import replace
from typing import NamedTuple

from slatelab.errors import InputError
from slatelab.logs.columns import LOG_COLUMNS, plain
from slatelab.logs.events import Events
from slatelab.logs.hints import event_option
from slatelab.logs.loading import NOT_SHOWN
from slatelab.logs.sheet import Sheet, blank
from slatelab.logs.sql import literal
from slatelab.logs.values import parse

_WORDS = {
    "impression": "impression impressions shown show ranking search query view_item_list",
    "click": "click clicks clicked click_through item_click product_click result_click select_item",
    "purchase": "purchase purchased order buy conversion transaction",
}
_OUTCOMES = ("click", "purchase", "seen")
_SEEN = "(seen)"  # stands for an impression of an item that a list has served
_OF_PAGE = ("query", "user_id", "segment", "timestamp", "randomised", "shuffled", "arm")


class Streams(NamedTuple):
    shown: Sheet  # lists where there are any, and else single items
    unlisted: Sheet | None  # beside lists, the single items of pages that have none
    outcomes: list[Events]


def separate(sheet: Sheet) -> Streams:
    """The rows that show items, and the outcomes to join to them. Other events are counted and left out."""
    has_lists = sheet.filled("items")
    kinds = _kinds(sheet, has_lists)
    words = {kind: ", ".join(literal(word) for word in kinds if kinds[word] == kind) for kind in _WORDS}
    is_a = {kind: f"coalesce(event IN ({listed or 'NULL'}), false)" for kind, listed in words.items()}
    lacks = {
        name: blank(name) if name in sheet.columns else "true" for name in ("items", "item_id", "position")
    }
    if has_lists:
        unnamed = f"{blank('event')} AND {lacks['items']} AND NOT {lacks['item_id']}"
        sheet.refuse_where("event", unnamed, "does not say what happened to the item; write click, say")
    shows, no_item = (
        f"({blank('event')} OR {is_a['impression']})",
        f"{lacks['item_id']} AND {lacks['position']}",
    )
    is_single = f"({shows} AND {lacks['items']} AND NOT ({no_item}))"
    is_list = f"({shows} AND NOT {lacks['items']})"
    no_list = f"({lacks['items']} OR items = '[]')" if has_lists else "true"
    is_bare = f"({shows} AND {no_list} AND {no_item})"
    if sheet.any(is_single) and sheet.any(is_bare):
        _describe_pages(sheet, is_single, is_bare)
    if sheet.of_tracker:
        sheet.reject("empty_page", f"{is_bare} AND {blank('event')}")
    if (has_lists := sheet.any(is_list)) and sheet.any(is_single):
        listed = f"request_id IN ({sheet.where(is_list).select('request_id')}) OR {lacks['position']}"
        sheet.db.execute(f"UPDATE cells SET event = '{_SEEN}' WHERE {is_single} AND ({listed})")
    is_a["seen"] = f"coalesce(event = '{_SEEN}', false)"

    is_page = f"({is_list if has_lists else is_single} OR {blank('event')})"
    if not sheet.any(is_page):
        raise InputError(
            f"{sheet.name}: it has events ({', '.join(repr(word[:30]) for word in list(kinds)[:6])}) but no "
            f"impressions; {NOT_SHOWN}. If one of these is an impression, "
            f"say {event_option('NAME', 'impression')}"
        )
    is_outcome = " OR ".join(is_a[kind] for kind in _OUTCOMES)
    sheet.reject("other_event", f"NOT ({is_page} OR {is_single} OR {is_outcome})", shown=["event"])

    shown, outcomes, unlisted = sheet.where(is_page), sheet.where(is_outcome), sheet.where(is_single)
    for name in filter(outcomes.filled, ("timestamp", "position")):
        parse(
            outcomes.where(f"NOT {blank(name)}"), name, LOG_COLUMNS[name]
        )  # perhaps unused, but must be possible
    columns = [name for name in shown.columns if name not in ("click", "position") or shown.filled(name)]
    found = ((kind, sheet.where(is_a[kind])) for kind in _OUTCOMES)
    return Streams(
        replace(shown, columns=columns),
        unlisted if has_lists and unlisted.any("true") else None,
        [Events(kind, rows, ("rows", *[f"{kind}s"] * (kind != "seen"))) for kind, rows in found if len(rows)],
    )


def _describe_pages(sheet: Sheet, is_single: str, is_bare: str) -> None:
    """A query that lists no results passes what it says of its page to that page's impressions."""
    names = [name for name in _OF_PAGE if name in sheet.columns]
    if names:
        firsts = ", ".join(
            f"""first(nullif("{name}", '') ORDER BY rowid) AS "page_{name}\"""" for name in names
        )
        pages = sheet.where(is_bare).select(f"request_id AS page_id, {firsts}") + " GROUP BY 1"
        changes = ", ".join(f'"{name}" = coalesce("page_{name}", "{name}")' for name in names)
        sheet.db.execute(
            f"UPDATE cells SET {changes} FROM ({pages}) WHERE request_id = page_id AND {is_single}"
        )
    described = sheet.where(is_single).select("request_id")
    sheet.db.execute(f"DELETE FROM cells WHERE {is_bare} AND request_id IN ({described})")


def _kinds(sheet: Sheet, has_lists: bool) -> dict[str, str | None]:
    """What each event name in the log stands for, the commonest first."""
    query = sheet.where(f"NOT {blank('event')}").select("event") + " GROUP BY 1 ORDER BY count(*) DESC, 1"
    words = {word: plain(unicodedata.normalize("NFKC", word)) for (word,) in sheet.db.sql(query).fetchall()}
    meanings = {plain(word): kind for kind, names in _WORDS.items() for word in names.split()}
    if not has_lists and not {"impression", "impressions", "shown", "show", "viewitemlist"} & set(
        words.values()
    ):
        meanings["view"] = "impression"  # beside impressions, a view is of the item's own page
    meanings |= {plain(word): kind for word, kind in sheet.options.event_types.items()}
    return {word: meanings.get(tidy) for word, tidy in words.items()}
