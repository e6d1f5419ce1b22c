"""Metarank's stream of events: rankings, and interactions that name their ranking."""

from slatelab.logs.columns import SERVING, spellings
from slatelab.logs.files import File
from slatelab.logs.layouts import Selection, selection

NAME = "Metarank events"


def select(file: File) -> Selection | None:
    if not ({"event", "id"} <= set(file.header) and {"items", "ranking", "fields"} & set(file.header)):
        return None
    event, own_id, ranking, kind, fields = (
        file.cells.get(key, "NULL::VARCHAR") for key in ("event", "id", "ranking", "type", "fields")
    )
    event = f"lower(trim({event}))"

    def field(name: str) -> tuple[str, str]:
        names = spellings(name) if name in SERVING else [name]
        named = f"""list_filter(from_json({fields}, '[{{"name": "VARCHAR", "value": "VARCHAR"}}]'),
            lambda field: field.name IN {names})[1].value"""
        return f"fields.{name}", f"CASE WHEN {event} IN ('ranking', 'interaction') THEN {named} END"

    return selection(
        NAME,
        file.cells,
        request_id=("id", f"CASE WHEN {event} = 'ranking' THEN {own_id} ELSE {ranking} END"),
        event=(
            "type",
            f"CASE {event} WHEN 'ranking' THEN NULL WHEN 'interaction' THEN {kind} ELSE {event} END",
        ),
        user_id="user" if "user" in file.header else "session",
        timestamp="timestamp",
        items="items",
        item_id="item",
        **{name: field(name) for name in ("query", "segment", "revenue", "margin", "randomised", "shuffled")},
    )
