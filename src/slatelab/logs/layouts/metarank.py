"""Metarank's stream of events: rankings, and interactions that name their ranking."""

from slatelab.logs.columns import OPTIONAL, spellings
from slatelab.logs.files import File
from slatelab.logs.layouts import Selection, selection
from slatelab.logs.nested import named_field

NAME = "Metarank events"
_FIELDS = ("query", "segment", "revenue", "margin", "randomised", "shuffled", "order_id")


def select(file: File) -> Selection | None:
    has = set(file.header)
    if not ({"event", "id"} <= has and ({"items", "ranking", "fields"} & has or {"type", "item"} <= has)):
        return None
    event, own_id, ranking, kind, fields, user, session = (
        file.cells.get(key, "NULL::VARCHAR")
        for key in ("event", "id", "ranking", "type", "fields", "user", "session")
    )
    event = f"lower(trim({event}))"

    def field(name: str) -> tuple[str, str]:
        named = named_field(fields, spellings(name) if name in OPTIONAL else [name])
        return f"fields.{name}", f"CASE WHEN {event} IN ('ranking', 'interaction') THEN {named} END"

    return selection(
        NAME,
        file.cells,
        request_id=("id", f"CASE WHEN {event} = 'ranking' THEN {own_id} ELSE {ranking} END"),
        event=(
            "type",
            f"CASE {event} WHEN 'ranking' THEN NULL WHEN 'interaction' THEN {kind} ELSE {event} END",
        ),
        user_id=("user", f"coalesce(nullif({user}, ''), 'session ' || {session})")
        if "user" in has
        else "session",
        timestamp="timestamp",
        items="items",
        item_id="item",
        **{name: field(name) for name in _FIELDS if "fields" in has},
    )
