"""Builds the Log from a sheet with a row per shown item."""

from typing import Any

import numpy as np

from slatelab.logs.columns import LOG_COLUMNS, Column, plain
from slatelab.logs.ids import encode, id_table, packed_texts
from slatelab.logs.layouts import vw
from slatelab.logs.log import MONEY, Log
from slatelab.logs.orders import has_order_id, sent_again
from slatelab.logs.pages import Arrangement, arrange
from slatelab.logs.paging import may_span_views
from slatelab.logs.reading import EXAMPLES
from slatelab.logs.serving import serving_columns
from slatelab.logs.sheet import Sheet
from slatelab.logs.values import numbers, parse

_COUNTED_CLICKS = ("clicks", "clickcount", "nclicks", "numclicks")


def assemble(sheet: Sheet, context: dict[str, str]) -> tuple[Log, Arrangement]:
    """Also how its rows came from the sheet's. `context` has the sheet's name for each further column."""
    impressions = _impressions(sheet)
    paged = impressions is None and sheet.filled("request_id")
    item = encode(sheet, "item_id", LOG_COLUMNS["item_id"])
    layout = arrange(sheet, item, paged)
    examples = (sheet.example(int(row)) for row in layout.repeats[:EXAMPLES])
    unit = "impressions" if sheet.table == "shown" else "rows"
    sheet.reading.reject([unit], "repeated_impression", len(layout.repeats), examples)

    fields: dict[str, Any] = {"item": item[layout.source], "item_ids": id_table(sheet, "item_id")}
    fields |= _outcomes(sheet, layout, impressions)
    fields |= _orders(sheet, layout)
    for name in filter(sheet.filled, ("propensity", "reward")):
        values = numbers(sheet, name, LOG_COLUMNS[name])
        if name == "propensity":
            sheet.refuse(name, values == 0, "is impossible, since the item was shown; give a value above 0")
        fields[name] = layout.by_row(values)
    if sheet.filled("action_count"):
        counts = numbers(sheet, "action_count", LOG_COLUMNS["action_count"]).astype(np.int32)
        fields["actions"] = layout.by_page(sheet, "action_count", counts)
    fields = _page_ids(sheet, layout) | serving_columns(sheet, layout) | fields
    if (
        paged
        and "request_id" in sheet.reading.columns
        and len(layout.starts) - 1 <= sheet.options.max_request_ids
    ):
        fields["request_ids"] = _request_ids(sheet, layout)
    fields["context"] = {
        theirs: parse(sheet, ours, Column("any"))[layout.source] for theirs, ours in context.items()
    }
    log = Log(
        sheet.name, layout.starts, position=layout.position, time=layout.time, reading=sheet.reading, **fields
    )
    return log, layout


def _impressions(sheet: Sheet) -> np.ndarray | None:
    """The counts of a log of counts. A column that is 1 on every row of a page does not make one."""
    if "impressions" not in sheet.columns:
        return None
    sheet.reject("no_impressions", "try_cast(impressions AS DOUBLE) = 0 AND try_cast(click AS DOUBLE) = 0")
    sheet.refuse_empty()
    counts = parse(sheet, "impressions", LOG_COLUMNS["impressions"])
    return None if "request_id" in sheet.columns and (counts == 1).all() else counts


def _outcomes(sheet: Sheet, layout: Arrangement, impressions: np.ndarray | None) -> dict[str, np.ndarray]:
    if "cost" in sheet.columns:
        return vw.from_costs(sheet, layout.by_row(numbers(sheet, "cost", Column("number"))))
    if "click" not in sheet.columns:
        return {"click": np.zeros(len(layout.source), np.int32)}
    counted = (
        plain(sheet.parts[0].names.get("click", "")) in _COUNTED_CLICKS and "request_id" in sheet.columns
    )
    column = (
        Column("whole", low=0, high=2**31 - 1) if counted or impressions is not None else LOG_COLUMNS["click"]
    )
    clicks = numbers(sheet, "click", column).astype(np.int32)
    sheet.reading.ledgers["clicks"].read += int(clicks.sum())
    if impressions is not None:
        sheet.refuse("click", clicks > impressions, "is impossible: it is more than the row's impressions")
        return {"click": clicks[layout.source], "impressions": impressions[layout.source]}
    click = np.minimum(layout.by_row(clicks), 1)
    again = np.concatenate([np.flatnonzero(clicks > 1), layout.repeats[clicks[layout.repeats] > 0]])
    examples = (sheet.example(int(row)) for row in again[:EXAMPLES])
    sheet.reading.reject(["clicks"], "repeated_click", clicks.sum() - click.sum(), examples)
    return {"click": click}


def _orders(sheet: Sheet, layout: Arrangement) -> dict[str, np.ndarray]:
    """Orders with different ids add up, even on a row and its repeat."""
    amounts = {name: numbers(sheet, name, LOG_COLUMNS[name]) for name in filter(sheet.filled, MONEY)}
    if not (amounts and sheet.filled("order_id")):
        return {name: layout.by_row(values) for name, values in amounts.items()}
    named = has_order_id(sheet) & np.any(list(amounts.values()), axis=0)
    again = sent_again(sheet, named, alike_too=False)
    sheet.reading.ledgers["purchases"].read += int(named.sum())
    examples = (sheet.example(int(row)) for row in np.flatnonzero(again)[:EXAMPLES])
    sheet.reading.reject(["purchases"], "repeated_purchase", again.sum(), examples)
    return {
        name: layout.by_row(values * ~named) + layout.by_row(values * (named & ~again), np.add)
        for name, values in amounts.items()
    }


def _request_ids(sheet: Sheet, layout: Arrangement) -> np.ndarray:
    """The second view of "s1" is "s1#2"."""
    import pandas as pd

    ids, marks = (
        packed_texts(sheet, "request_id", layout.source[layout.starts[:-1]]),
        pd.Series(layout.requests),
    )
    if may_span_views(sheet) and (later := marks.duplicated().to_numpy()).any():
        ids[later] += "#" + (marks.groupby(marks).cumcount().to_numpy()[later] + 1).astype(ids.dtype)
    return ids


def _page_ids(sheet: Sheet, layout: Arrangement) -> dict[str, np.ndarray]:
    fields = {"query": np.zeros(len(layout.starts) - 1, np.int32), "query_ids": np.array([""], object)}
    for name, field in ("query", "query"), ("user_id", "user"), ("segment", "segment"):
        if sheet.filled(name):
            fields[field] = layout.by_page(sheet, name, encode(sheet, name, LOG_COLUMNS[name]))
            fields[f"{field}_ids"] = id_table(sheet, name)
    if "user" in fields and "" in (ids := fields["user_ids"]):
        nobody = np.flatnonzero(ids == "")[0]
        user, anonymous = fields["user"], np.flatnonzero(fields["user"] == nobody)
        user -= user > nobody
        user[anonymous] = len(ids) - 1 + np.arange(len(anonymous))
        names = np.array([f"(no id, page {page + 1})" for page in anonymous], object)
        fields["user_ids"] = np.concatenate([np.delete(ids, nobody), names])
        sheet.reading.notes.append(f"{len(anonymous):,} pages have no user id; each counts as its own user.")
    return fields
