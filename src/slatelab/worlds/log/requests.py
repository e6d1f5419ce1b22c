"""A log's pages as requests, with ids and features. Its parts follow each other, and share their codes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from slatelab.engine.briefing import LoggedPages
from slatelab.engine.tables import Columns, Level, Tables
from slatelab.logs.log import DAY, Log, Pairs
from slatelab.worlds.offers import Described, with_described
from slatelab.worlds.traffic import REQUEST


def logged_requests(logs: Sequence[Log], pairs: Pairs, group: np.ndarray) -> tuple[np.ndarray, LoggedPages]:
    """Requests that point at their own pages, and those pages."""
    starts = np.append(0, np.cumsum(np.concatenate([np.diff(log.starts) for log in logs])))
    requests = np.zeros(len(starts) - 1, REQUEST)
    requests["first"], requests["end"], requests["group"] = starts[:-1], starts[1:], group
    requests["query"] = np.concatenate([log.query for log in logs])
    if users := [log.user for log in logs if log.user is not None]:
        requests["user"] = np.concatenate(users)
    return requests, LoggedPages(starts, pairs.of_row[: starts[-1]])


def logged_tables(
    logs: Sequence[Log], pairs: Pairs, requests: np.ndarray, segments: np.ndarray | None, *more: Described
) -> Tables:
    last, ids = logs[-1], [log.request_ids for log in logs if log.request_ids is not None]
    queries = last.query_ids if last.has_queries else None
    tables = Tables(
        pairs.item, last.item_ids, queries, last.user_ids, segments, np.concatenate(ids) if ids else None
    )
    tables = replace(tables, visitors={name: requests[name].copy() for name in ("user", "query", "group")})
    if times := [log.time for log in logs if log.time is not None]:
        tables = replace(tables, today=np.concatenate(times) / DAY)
    sides: list[tuple[Level, pd.DataFrame | None, np.ndarray | None]] = [
        ("item", last.item_features, last.item_ids),
        ("user", last.user_features, last.user_ids),
    ]
    parts = [
        _side(level, frame, known) for level, frame, known in sides if frame is not None and known is not None
    ]
    return with_described(tables, sum(log.pages for log in logs), [*parts, *more, *_own_columns(logs, pairs)])


def impressions_of(log: Log, requests: np.ndarray, shown: np.ndarray) -> Columns:
    """The first part's rows, as `Tables.frame` takes them. Its last day is day -1."""
    page = log.page_of_row
    day = (
        np.full(log.pages, -1)
        if log.time is None
        else (log.time // DAY - log.time.max() // DAY - 1).astype(int)
    )
    rows = {"number": page - log.pages - 1, "request": page, "candidate": shown[: log.rows]}
    rows |= {name: requests[name][page] for name in ("user", "query", "group")}
    counts = {} if log.impressions is None else {"impressions": log.impressions}
    return rows | {"day": day[page], "position": log.position + 1, "reward": log.click * 1.0} | counts


def _side(level: Level, frame: pd.DataFrame, ids: np.ndarray) -> Described:
    row = frame.index.get_indexer(pd.Index(ids, dtype=object))
    return Described(
        level, np.flatnonzero(row >= 0), {name: frame[name].to_numpy()[row[row >= 0]] for name in frame}
    )


def _own_columns(logs: Sequence[Log], pairs: Pairs) -> Iterator[Described]:
    """A column describes the request, the item or the query's item, if it never differs for one."""
    if not logs[0].features:
        return
    lengths = np.concatenate([np.diff(log.starts) for log in logs])
    request = np.repeat(np.arange(len(lengths)), lengths)
    candidate = pairs.of_row[: len(request)]
    levels: list[tuple[Level, np.ndarray]] = [("item", pairs.item[candidate]), ("candidate", candidate)]
    levels.insert(0 if lengths.max() > 1 else 2, ("request", request))
    offers: tuple[Level, np.ndarray] = "offer", request * np.int64(len(pairs.item)) + candidate
    for name in logs[0].features:
        values = np.concatenate([log.features[name] for log in logs])
        level, codes = next((entry for entry in levels if _decides(entry[1], values)), offers)
        yield Described(level, codes, {name: values})


def _decides(codes: np.ndarray, values: np.ndarray) -> bool:
    values, usual = pd.factorize(values)[0], np.zeros(codes.max() + 1, np.int64)
    usual[codes] = values
    return bool((usual[codes] == values).all())
