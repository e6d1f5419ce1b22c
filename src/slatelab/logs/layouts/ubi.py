"""OpenSearch's User Behavior Insights: queries with their hits, and events that name their query."""

from slatelab.logs.columns import LOG_COLUMNS, SERVING, spellings
from slatelab.logs.files import File, at_path
from slatelab.logs.layouts import Selection, selection

NAME = "OpenSearch UBI"
_HITS = ("query_response_hit_ids", "query_response_object_ids", "query_response_objects_ids")
_OF_TABLES = {name: LOG_COLUMNS[name] for name in ("item_id", "items")}


def select(file: File) -> Selection | None:
    nested = "event_attributes" in file.header
    hits = next((name for name in _HITS if name in file.header), "")
    flat = "event_attributes.object.object_id" in file.header
    asks = {"user_query", "client_id"} <= set(file.header) and not file.match(_OF_TABLES, {})
    if "query_id" not in file.header or not (hits or nested or flat or asks):
        return None

    def attribute(*paths: str) -> str | tuple[str, str]:
        """The first of these that an event has."""
        names = [f"event_attributes.{path}" for path in paths]
        if not nested:
            return next((name for name in names if name in file.header), names[0])
        found = (f"json_extract_string({file.cells['event_attributes']}, '$.{path}')" for path in paths)
        return names[-1], f"coalesce({', '.join(found)})"

    def of_query(name: str) -> str | tuple[str, str]:
        paths = [f"query_attributes.{spelling}" for spelling in spellings(name)]
        if not (cell := file.cells.get("query_attributes")):
            return next((path for path in paths if path in file.header), paths[0])
        found = ", ".join(f"try_cast({cell} AS JSON) ->> '$.{spelling}'" for spelling in spellings(name))
        return paths[0], f"coalesce({found})"

    return selection(
        NAME,
        file.cells,
        request_id="query_id",
        user_id="client_id" if "client_id" in file.header else "user_id",
        timestamp="timestamp",
        query="user_query",
        items=hits,
        event="action_name",
        item_id=attribute("object.object_id"),
        position=attribute("position.ordinal.index", "position.ordinal"),
        revenue=attribute("object.object_detail.revenue"),
        margin=attribute("object.object_detail.margin"),
        order_id=attribute("object.object_detail.transaction_id", "object.object_detail.order_id"),
        page_offset=("query.from", at_path(file.cells["query"], ["from"]))
        if "query" in file.cells
        else "query.from",
        **{name: of_query(name) for name in SERVING},
    )
