"""Unfolds a row per page, with its lists, into a row per shown item and a row per click."""

from slatelab.errors import InputError
from slatelab.logs.columns import spellings
from slatelab.logs.files import refuse_past_limit
from slatelab.logs.hints import column_option
from slatelab.logs.serving import leave_out
from slatelab.logs.sheet import Sheet, blank

PER_ITEM = ("position", "propensity", "revenue", "margin")
OUTCOMES = ("click", "purchase")  # each is a list of ids, or a list of flags beside the items
_FLAGS = "['0', '1', '0.0', '1.0', 'true', 'false', 'True', 'False', 'TRUE', 'FALSE']"


def unfold(pages: Sheet) -> tuple[Sheet, dict[str, Sheet]]:
    """The shown items, and the events that the lists of ids stand for."""
    if "items" not in pages.columns:
        raise pages.missing("items")
    listed = ["items", *filter(pages.filled, (*PER_ITEM, *OUTCOMES))]
    unfolded = ("items", "item_id", "event", "score", *PER_ITEM, *OUTCOMES)
    plain = [name for name in pages.columns if name not in unfolded]
    request = {} if "request_id" in plain else {"request_id": "rowid::VARCHAR"}
    cells = {name: f'"{name}"' for name in [*plain, *listed]} | request
    cells |= {f"{name}_list": _list(pages, name) for name in listed} | _scores(pages)
    pages = pages.derive("pages", cells)
    for name in listed:
        pages.refuse_where(name, f"{name}_list IS NULL", 'is not a list; write it like ["a", "b"] or a|b')
    pages.reject("empty_page", "len(items_list) = 0", shown=[*plain, "items"])
    pages.refuse_empty()
    impressions = pages.value(pages.select("sum(len(items_list))"))
    refuse_past_limit(pages.name, impressions)
    pages.reading.ledgers["impressions"].read = impressions

    named = [name for name in OUTCOMES if name in listed and not _are_flags(pages, name)]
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
    shown |= {name: f"unnest({name}_list)" for name in beside}
    if "score_list" in cells and _has_a_score_for_each_item(pages):
        shown["score"] = "unnest(score_list)"
    if "click" in beside:
        shown["click"] = (
            "unnest(CASE len(click_list) WHEN 0 THEN repeat(['0'], len(items_list)) ELSE click_list END)"
        )
    events = {
        name: pages.derive(f"{name}_events", {"request_id": "request_id", "item_id": f"unnest({name}_list)"})
        for name in named
    }
    pages.refuse_where(
        "items",
        "len(list_filter(items_list, lambda id: coalesce(id, '') = '')) > 0",
        "has an item without an id",
    )
    if "position" not in beside:
        pages.reading.columns.pop("position", None)
    return pages.derive("shown", shown), events


def _scores(pages: Sheet) -> dict[str, str]:
    """The incumbent's scores, from a list of their own or from items that are objects."""
    if pages.filled("score"):
        return {"score": "score", "score_list": _list(pages, "score")}
    names = spellings("score")
    if "score" in pages.options.columns or not pages.any("""contains(items, 'score"')"""):
        return {}
    keyed = ", ".join(f"entry ->> '{name}'" for name in names)
    in_fields = f"""list_filter(from_json(entry -> 'fields', '[{{"name": "VARCHAR", "value": "VARCHAR"}}]'),
        lambda field: field.name IN {names})[1].value"""
    entries = """from_json(try_cast(items AS JSON), '["JSON"]')"""
    listed = f"coalesce(list_transform({entries}, lambda entry: coalesce({keyed}, {in_fields})), [])"
    return {"score": "items", "score_list": listed}


def _has_a_score_for_each_item(pages: Sheet) -> bool:
    uneven = "score_list IS NULL OR len(score_list) NOT IN (0, len(items_list))"
    try:
        pages.refuse_where("score", uneven, "needs one value for each item")
    except InputError as error:
        leave_out(pages, "score", error)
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


def _list(pages: Sheet, name: str) -> str:
    """SQL for a cell as a list of text: JSON, Python's or NumPy's spelling, or values between separators."""
    cell = f'trim("{name}")'
    is_json = f"""(starts_with("{name}", '[') AND json_valid("{name}"))"""
    of_objects = rf"""regexp_matches("{name}", '^\s*\[\s*[{{]')"""
    separator = _separator(pages, pages.where(f"NOT {is_json} AND NOT {blank(name)}"), name)
    split = r"regexp_split_to_array(trim({}), '\s+')" if separator == " " else f"split({{}}, '{separator}')"
    inside = rf"regexp_replace({cell}, '(?s)^[\[{{(](.*)[\]}})]$', '\1')"
    return f"""CASE WHEN {of_objects} THEN list_transform(from_json(try_cast("{name}" AS JSON), '["JSON"]'),
            lambda entry: coalesce(entry ->> 'id', entry ->> 'item_id'))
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
