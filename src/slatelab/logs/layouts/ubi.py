"""OpenSearch's User Behavior Insights: queries with their hits, and events that name their query."""

from slatelab.logs.columns import SERVING, spellings
from slatelab.logs.files import File
from slatelab.logs.layouts import Selection, selection

_HITS = ("query_response_hit_ids", "query_response_object_ids", "query_response_objects_ids")


def select(file: File) -> Selection | None:
    nested = "event_attributes" in file.header
    hits = next((name for name in _HITS if name in file.header), "")
    flat = "event_attributes.object.object_id" in file.header
    if "query_id" not in file.header or not (hits or nested or flat):
        return None

    def attribute(path: str) -> str | tuple[str, str]:
        name = f"event_attributes.{path}"
        return (
            (name, f"json_extract_string({file.cells['event_attributes']}, '$.{path}')") if nested else name
        )

    def of_query(name: str) -> str | tuple[str, str]:
        paths = [f"query_attributes.{spelling}" for spelling in spellings(name)]
        if not (cell := file.cells.get("query_attributes")):
            return next((path for path in paths if path in file.header), paths[0])
        found = ", ".join(f"try_cast({cell} AS JSON) ->> '$.{spelling}'" for spelling in spellings(name))
        return paths[0], f"coalesce({found})"

    return selection(
        "OpenSearch UBI",
        file.cells,
        request_id="query_id",
        user_id="client_id" if "client_id" in file.header else "user_id",
        timestamp="timestamp",
        query="user_query",
        items=hits,
        event="action_name",
        item_id=attribute("object.object_id"),
        position=attribute("position.ordinal"),
        revenue=attribute("object.object_detail.revenue"),
        margin=attribute("object.object_detail.margin"),
        **{name: of_query(name) for name in SERVING},
    )
