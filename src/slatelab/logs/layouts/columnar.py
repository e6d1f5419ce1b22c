"""Tables with named columns: a row per shown item (Open Bandit's too), per page, per event or per count."""

from collections.abc import Mapping

from slatelab.logs.columns import LOG_COLUMNS, plain
from slatelab.logs.files import File
from slatelab.logs.layouts import Selection, selection
from slatelab.logs.nested import within

_MOMENT = ("date", "time")  # in two columns


def select(file: File, mapping: Mapping[str, str]) -> Selection:
    names = file.match(LOG_COLUMNS, mapping)
    for ours in within(mapping, names["items"]) if "items" in names else ():
        names.pop(ours, None)  # a field of each item in the list
    if "click" in names:
        names.pop("event", None)
    if {"item_id", "items"} <= names.keys() and "event" not in names:
        del names["items" if "position" in names and "items" not in mapping else "item_id"]
    in_session = plain(names.get("request_id", "")).startswith("session") and "request_id" not in mapping
    if in_session and not names.keys() & {"position", "items", "event"} and "propensity" in names:
        names.setdefault("user_id", names.pop("request_id"))  # single choices, several to a session
    if (
        "request_id" in names
        and names.get("impressions", "").lower() == "views"
        and "impressions" not in mapping
    ):
        del names["impressions"]  # on a page, this is a fact about the item
    found = selection(_layout(names), file.cells, **names)
    date, clock = (
        next((cell for name, cell in file.cells.items() if plain(name) == part), None) for part in _MOMENT
    )
    if date and clock and plain(names.get("timestamp", "")) in _MOMENT:
        apart = f"contains({clock}, ':') AND NOT contains({date}, ':') AND length({clock}) < 19"
        own = found.cells["timestamp"]
        found.cells["timestamp"] = f"CASE WHEN {apart} THEN {date} || ' ' || {clock} ELSE {own} END"
    return found


def _layout(names: Mapping[str, str]) -> str:
    telling = {"items": "row per page", "event": "row per event", "impressions": "counts"}
    return next((layout for column, layout in telling.items() if column in names), "row per item")
