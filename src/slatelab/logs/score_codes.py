"""Reads a file of scores once, and joins it to a world's codes."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from slatelab.engine.sources import content_of
from slatelab.engine.tables import Tables
from slatelab.errors import InputError
from slatelab.logs.matching import Join
from slatelab.logs.score_file import Scores, read_scores

_READING = Lock()


class Coded(NamedTuple):
    """The rows whose ids the world knows, by rising key and then item. No two agree in both."""

    key: np.ndarray  # int64
    item: np.ndarray  # int32: codes in `Tables.item_ids`
    value: np.ndarray  # the score or probability; minus the position, where the table gives positions
    strides: tuple[int, ...]  # a visit's key is the sum of these times its request, user, query and group


def scores_at(path: Path, columns: Iterable[tuple[str, str]] = ()) -> Scores:
    """The same object for every caller and thread, until the file changes. `columns` are the log's."""
    with _READING:
        return _read(path, content_of(path), tuple(columns))


@lru_cache(maxsize=8)
def _read(path: Path, content: str, columns: tuple[tuple[str, str], ...]) -> Scores:
    return read_scores(path, dict(columns))


def coded(scores: Scores, tables: Tables, max_unmatched: float = 1.0) -> Coded:
    """Raises InputError where the table does not state one list for each key, or leaves out too much."""
    table = scores.table
    if scores.position is not None:
        if (scores.value < 1).any():
            raise InputError(
                f"{table.name}: probabilities by position do not say which items go together; remove it"
            )
        table.refuse_repeats(*scores.keys, "item_id")
    side = Join(table.name, "the world", 1.0 if scores.learned_from else max_unmatched)
    item = side.codes(
        "item_id", table["item_id"], tables.item_ids, np.bincount(tables.item, minlength=len(tables.item_ids))
    )
    side.refuse_strangers("item_id", table["item_id"], item, tables.item_ids)
    key, strides = _keys(scores, tables, side)
    keys, rank = np.unique(key, return_inverse=True)
    rows = np.flatnonzero((key >= 0)[scores.group] & (item >= 0))
    cell = rank[scores.group[rows]] * len(tables.item_ids) + item[rows]
    cell, first = np.unique(cell, return_index=True)
    rows, values = rows[first], scores.value if scores.position is None else -1.0 * scores.position
    return Coded(keys[cell // len(tables.item_ids)], item[rows].astype(np.int32), values[rows], strides)


def _keys(scores: Scores, tables: Tables, side: Join) -> tuple[np.ndarray, tuple[int, ...]]:
    """The key of each of the table's groups, or -1, and the strides."""
    known = {"request_id": tables.request_ids, "user_id": tables.user_ids, "query": tables.query_ids}
    known["segment"] = tables.segment_ids
    visits = dict(zip(("user_id", "query", "segment"), tables.visitors.values(), strict=False))
    row = np.zeros(scores.group.max() + 1, np.int64)  # one of each group
    row[scores.group] = np.arange(len(scores.group))
    strides, bound, key, matched, asked = dict.fromkeys(known, 0), 1, 0 * row, row >= 0, {}
    for name in scores.keys:
        if (ids := known[name]) is None:
            raise InputError(f"{side.table} has a column {name}, but the world has none; remove it")
        visit = visits.get(name, np.arange(len(ids)))
        codes = side.codes(name, scores.table[name][row], ids, np.bincount(visit, minlength=len(ids)))
        if name == "request_id" or "request_id" not in scores.keys:  # a request implies the others
            strides[name], bound, asked[name] = bound, bound * len(ids), (ids, visit)
        key, matched = key + strides[name] * codes, matched & (codes >= 0)
    if asked and (visits or len(asked) == 1):
        wanted = sum(strides[name] * visit.astype(np.int64) for name, (_, visit) in asked.items())
        side.require(np.isin(wanted, key[matched]), asked)
    return np.where(matched, key, -1), tuple(strides.values())
