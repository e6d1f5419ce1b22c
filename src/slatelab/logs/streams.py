"""Sorts a stream of events into shown items, clicks and purchases."""

import unicodedata
from dataclasses import replace

from slatelab.errors import InputError
from slatelab.logs.columns import LOG_COLUMNS, plain
from slatelab.logs.events import Events
from slatelab.logs.hints import event_option
from slatelab.logs.loading import NOT_SHOWN
from slatelab.logs.sheet import Sheet, blank
from slatelab.logs.sql import literal
from slatelab.logs.values import parse

_WORDS = {
    "impression": "impression impressions shown show ranking search query",
    "click": "click clicks clicked click_through item_click product_click result_click select_item",
    "purchase": "purchase purchased order buy conversion transaction",
}


def separate(sheet: Sheet) -> tuple[Sheet, list[Events]]:
    """The rows that show items, and the outcomes to join to them. Other events are counted and left out."""
    kinds = _kinds(sheet)
    words = {kind: ", ".join(literal(word) for word in kinds if kinds[word] == kind) for kind in _WORDS}
    is_a = {kind: f"coalesce(event IN ({listed or 'NULL'}), false)" for kind, listed in words.items()}
    holders = [name for name in ("items", "item_id", "position") if sheet.filled(name)]
    if "items" in holders:
        if "item_id" in holders:
            unnamed = f"{blank('event')} AND {blank('items')} AND NOT {blank('item_id')}"
            sheet.refuse_where("event", unnamed, "does not say what happened to the item; write click, say")
        holders = ["items"]
    holds_nothing = " AND ".join(map(blank, holders)) or "true"
    is_page = f"({blank('event')} OR ({is_a['impression']} AND NOT ({holds_nothing})))"
    shown = sheet.where(is_page)
    if not len(shown):
        raise InputError(
            f"{sheet.name}: it has events ({', '.join(repr(word[:30]) for word in list(kinds)[:6])}) but no "
            f"impressions; {NOT_SHOWN}. If one of these is an impression, "
            f"say {event_option('NAME', 'impression')}"
        )
    sheet.reject("other_event", f"NOT ({is_page} OR {is_a['click']} OR {is_a['purchase']})", shown=["event"])

    outcomes = sheet.where(f"NOT {is_page}")
    for name in filter(outcomes.filled, ("timestamp", "position")):
        parse(outcomes.where(f"NOT {blank(name)}"), name, LOG_COLUMNS[name])  # unused, but must be possible
    columns = [name for name in shown.columns if name not in ("click", "position") or shown.filled(name)]
    found = ((kind, sheet.where(is_a[kind])) for kind in ("click", "purchase"))
    return replace(shown, columns=columns), [
        Events(k, rows, ("rows", f"{k}s")) for k, rows in found if len(rows)
    ]


def _kinds(sheet: Sheet) -> dict[str, str | None]:
    """What each event name in the log stands for, the commonest first."""
    query = sheet.where(f"NOT {blank('event')}").select("event") + " GROUP BY 1 ORDER BY count(*) DESC, 1"
    words = {word: plain(unicodedata.normalize("NFKC", word)) for (word,) in sheet.db.sql(query).fetchall()}
    meanings = {plain(word): kind for kind, names in _WORDS.items() for word in names.split()}
    if not {"impression", "impressions", "shown", "show"} & set(words.values()):
        meanings["view"] = "impression"  # beside impressions, a view is of the item's own page
    meanings |= {plain(word): kind for word, kind in sheet.options.event_types.items()}
    return {word: meanings.get(tidy) for word, tidy in words.items()}
