"""What each page could have shown: a log's own lists, or a table of them beside it."""

import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slatelab.engine.tables import Columns
from slatelab.errors import InputError
from slatelab.logs.features import read_keyed
from slatelab.logs.log import Log, stretches
from slatelab.logs.matching import Join
from slatelab.logs.options import ReadOptions
from slatelab.logs.paths import Source


class Listed(NamedTuple):
    """What may be shown, a row for each entry of a list."""

    query: np.ndarray
    item: np.ndarray
    request: np.ndarray | None  # where each request has its own list
    features: Columns


def own_lists(log: Log) -> tuple[Log, Listed | None]:
    """The log with any new item ids added, and the lists that its pages hold."""
    if (own := log.candidates) is None or log.candidates_ids is None:
        return log, None
    lists = json.loads(f"[{','.join(log.candidates_ids)}]")
    log, item = _with_items(log, np.array([one or "" for entries in lists for one in entries], object))
    starts = np.append(0, np.cumsum([len(entries) for entries in lists]))
    entry, request = stretches(starts[own], starts[own + 1])
    return log, Listed(log.query[request], item[entry], request, {}) if len(entry) else None


def read_lists(source: Source, log: Log, options: ReadOptions, most: int) -> tuple[Log, Listed]:
    """The same from a table. A list with neither key holds for every query, up to `most` entries in all."""
    table = read_keyed(source, "item_id", ("query", "request_id"), options.columns)
    side, request = Join(table.name, log.name, options.max_unmatched), None
    if "request_id" in table:
        if log.request_ids is None:
            raise InputError(
                f"{table.name} lists candidates by request, but the request ids of {log.name} are not at "
                "hand; name the log itself, and raise max_request_ids if it is long"
            )
        request = side.codes("request_id", table["request_id"], log.request_ids)
        request = request[row := np.flatnonzero(request >= 0)]
        side.require(
            np.bincount(request, minlength=log.pages) > 0,
            {"request_id": (log.request_ids, np.arange(log.pages))},
        )
        query = log.query[request]
    elif "query" in table:
        used = np.bincount(log.query, minlength=len(log.query_ids))
        query = side.codes("query", table["query"], log.query_ids, used)
        query = query[row := np.flatnonzero(query >= 0)]
        side.require(np.isin(log.query, query), {"query": (log.query_ids, log.query)})
    else:
        query, row = for_every_query(len(log.query_ids), len(table), table.name, most)
    side.codes("item_id", table["item_id"], log.item_ids, np.bincount(log.item, minlength=len(log.item_ids)))
    log, item = _with_items(log, table["item_id"])
    return log, Listed(
        query, item[row], request, {name: values[row] for name, values in table.others.items()}
    )


def for_every_query(queries: int, rows: int, origin: str, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's query and row, where one list holds for all queries."""
    if queries * rows > most:
        raise InputError(
            f"{origin}: {rows:,} items for each of {queries:,} queries are too many; list candidates by query"
        )
    return np.divmod(np.arange(queries * rows), max(rows, 1))


def _with_items(log: Log, ids: np.ndarray) -> tuple[Log, np.ndarray]:
    import pandas as pd

    codes, item_ids = pd.factorize(np.concatenate([log.item_ids, ids]).astype(object))
    return replace(log, item_ids=item_ids), codes[len(log.item_ids) :]
