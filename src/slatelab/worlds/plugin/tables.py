"""The requests, candidates and features that a user model's `tables` method may state."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Traffic
from slatelab.engine.random import root_key
from slatelab.engine.tables import Columns, Level, Tables
from slatelab.errors import InputError, unknown
from slatelab.logs.candidates import Listed, for_every_query
from slatelab.plugins.source import describe
from slatelab.worlds.contract import MAX_ITEMS, MAX_USERS
from slatelab.worlds.offers import (
    Described,
    offer_by_query,
    offer_by_request,
    with_described,
)
from slatelab.worlds.traffic import REQUEST, Population, Requests

_NAMES = ("requests", "candidates", "item_features", "user_features")


def traffic_of(method: Callable[[], Mapping[str, object]], sizes: Briefing) -> tuple[Traffic, Briefing]:
    """The traffic, and the briefing with its candidates and features."""
    given, users, items = _read(method), np.arange(sizes.users), np.arange(sizes.items, dtype=np.int32)
    parts = [
        _described("item", items, given["item_features"]),
        _described("user", users, given["user_features"]),
    ]
    if not (given["requests"] or given["candidates"]):
        tables = with_described(Tables(items, items, user_ids=users), 0, parts)
        return Population(sizes.users, sizes.slots, items), replace(sizes, own_tables=tables)

    asked, lists = given["requests"] or {"user_id": users}, given["candidates"]
    user = _numbers(asked, "requests", "user_id", sizes.users)
    requests = np.zeros(len(user), REQUEST)
    requests["user"] = user
    requests["query"] = _numbers(asked, "requests", "query", MAX_USERS) if "query" in asked else 0
    queries, request = int(requests["query"].max()) + 1, None
    item = _numbers(lists, "candidates", "item_id", sizes.items) if lists else items
    if "request_id" in lists:
        request = _numbers(lists, "candidates", "request_id", len(requests))
        query = requests["query"][request]
    elif "query" in lists:
        query = _numbers(lists, "candidates", "query", MAX_USERS)
        queries = max(queries, int(query.max()) + 1)
    else:
        query, row = for_every_query(queries, len(item), "world: tables", MAX_ITEMS)
        item, lists = item[row], {name: values[row] for name, values in lists.items()}

    keys, candidate = np.unique(query * np.int64(sizes.items) + item, return_inverse=True)
    starts = np.searchsorted(keys // sizes.items, np.arange(queries + 1))
    if request is None:
        offers = offer_by_query(requests, starts, np.arange(len(keys)))
    else:
        offers = offer_by_request(requests, items[:0], request, candidate)
    requests["slots"] = np.minimum(requests["end"] - requests["first"], sizes.slots)
    if not requests["slots"].all():
        raise InputError(f"world: tables: request {requests['slots'].argmin()} has no candidates")
    rows = np.arange(len(requests))
    parts += (
        Described("request", rows, asked),
        Described.of_lists(Listed(query, item, request, lists), candidate, len(keys)),
    )
    tables = Tables((keys % sizes.items).astype(np.int32), items, np.arange(queries), users, request_ids=rows)
    tables = with_described(tables, len(rows), parts)
    names, features = tables.encoded("request")
    return (
        Requests(
            requests, offers, features, np.full(sizes.days, sizes.users), root_key(*sizes.stream, "traffic")
        ),
        replace(sizes, starts=starts, whole_queries=request is None, feature_names=names, own_tables=tables),
    )


def _described(level: Level, every: np.ndarray, table: Columns) -> Described:
    """Without a column of ids, the rows are in their order."""
    rows = len(next(iter(table.values()), every))
    codes = table.pop(f"{level}_id", np.arange(rows))
    if codes.dtype.kind not in "iu" or not np.array_equal(np.sort(codes), every):
        raise InputError(
            f"world: tables: give {level}_features a row for each of the {len(every):,} {level}s"
        )
    return Described(level, codes, table)


def _read(method: Callable[[], Mapping[str, object]]) -> dict[str, Columns]:
    import pandas as pd

    try:
        frames = {name: pd.DataFrame(table) for name, table in method().items()}
    except Exception as error:
        raise InputError(f"world: tables must return a dict of data frames: {describe(error)}") from error
    for name in frames.keys() - set(_NAMES):
        raise InputError(f"world: tables: {unknown('table', name, _NAMES)}")
    return {
        name: {str(key): values.to_numpy() for key, values in frames.get(name, {}).items()} for name in _NAMES
    }


def _numbers(table: Columns, name: str, column: str, bound: int) -> np.ndarray:
    """Takes a column of ids out of the table, whose other columns are features."""
    values = table.pop(column, np.zeros(0))
    if not len(values) or values.dtype.kind not in "iu" or values.min() < 0 or values.max() >= bound:
        raise InputError(
            f"world: tables: {name} needs a column {column} of whole numbers from 0 to {bound - 1:,}"
        )
    return values
