"""Stated attractions, from a study or a file, as a matrix by user and candidate."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from slatelab.engine.tables import Columns, Tables
from slatelab.errors import InputError
from slatelab.logs.columns import plain
from slatelab.logs.features import read_keyed
from slatelab.worlds.contract import MAX_ITEMS
from slatelab.worlds.offers import Described, described_items, with_described
from slatelab.worlds.table.options import TableOptions

MAX_CELLS = 200_000_000  # users x candidates
_NAME = "attraction"


class Stated(NamedTuple):
    attraction: np.ndarray  # (users, candidates), with one row where users are not told apart
    starts: np.ndarray  # by query
    user: np.ndarray  # by request, like the next
    query: np.ndarray
    tables: Tables


def read_stated(settings: TableOptions) -> Stated:
    name = settings.path.name if settings.path else "world.attraction"
    rows, features = _from_file(settings) if settings.path else (_from_study(settings), {})
    (item, item_ids), (user, user_ids), (query, query_ids) = (
        _numbered(rows, key) for key in ("item_id", "user_id", "query")
    )
    keys, candidate = np.unique(query * len(item_ids) + item, return_inverse=True)
    users, queries = user.max() + 1, query.max() + 1
    if len(keys) > MAX_ITEMS or users * len(keys) > MAX_CELLS:
        raise InputError(
            f"{name} has {users:,} users and {len(keys):,} candidates; the limits are {MAX_ITEMS:,} "
            f"candidates, and {MAX_CELLS:,} for the product"
        )
    attraction = np.full((users, len(keys)), np.nan)
    attraction[user, candidate] = rows[_NAME]
    asking, asked = np.divmod(np.unique(user * queries + query), queries)
    query_of, item_of = np.divmod(keys, len(item_ids))
    meets = np.zeros((users, queries), bool)
    meets[asking, asked] = True
    if settings.unlisted is None and (gaps := np.isnan(attraction) & meets[:, query_of]).any():
        who, what = np.unravel_index(gaps.argmax(), gaps.shape)
        raise InputError(
            f"{name} lacks {gaps.sum():,} attractions, such as that of item {item_ids[item_of[what]]!r} "
            f"to user {user_ids[who]!r}; add them, or set world.unlisted"
        )
    tables = Tables(item_of.astype(np.int32), item_ids, query_ids, user_ids)
    level = (
        Described("candidate", candidate, features) if "query" in rows else Described("item", item, features)
    )
    starts = np.searchsorted(query_of, np.arange(queries + 1))
    attraction = np.nan_to_num(attraction, copy=False, nan=settings.unlisted or 0)
    return Stated(
        attraction,
        starts,
        asking,
        asked,
        with_described(tables, 0, [level, described_items(settings.item_features, item_ids)]),
    )


def _numbered(rows: Columns, key: str) -> tuple[np.ndarray, Any]:
    """Each row's code, and the ids, which are None without such a column."""
    return pd.factorize(rows[key]) if key in rows else (np.zeros(len(rows[_NAME]), np.int64), None)


def _from_study(settings: TableOptions) -> Columns:
    if isinstance(lists := settings.attraction or [], list):
        return {"item_id": np.arange(len(lists)), _NAME: np.array(lists)}
    sizes = [len(values) for values in lists.values()]
    if not min(sizes):
        raise InputError(f"world.attraction: give each {settings.by} at least one item")
    return {
        "item_id": np.concatenate([np.arange(size) for size in sizes]),
        "query" if settings.by == "query" else "user_id": np.repeat(np.array(list(lists), object), sizes),
        _NAME: np.concatenate(list(lists.values())),
    }


def _from_file(settings: TableOptions) -> tuple[Columns, Columns]:
    """A row for each attraction, and those rows' features."""
    assert settings.path
    table = read_keyed(settings.path, "item_id", ("query", "user_id"), {})
    table.refuse_repeats(*(key for key in ("user_id", "query", "item_id") if key in table))
    names = [name for name in table.others if plain(name) == _NAME]
    wide = not names and "user_id" not in table
    names = [name for name in table.others if plain(name).startswith(_NAME)] if wide else names[:1]
    if not names:
        raise InputError(f"{table.name} has no column {_NAME!r}; add each item's chance of a click")
    values = np.array([pd.to_numeric(table.others[name], errors="coerce") for name in names], float)
    for name, column in zip(names, values, strict=True):
        is_blank = pd.isna(table.others[name]) & (wide or "user_id" in table)
        table.refuse(name, ~((column >= 0) & (column <= 1) | is_blank), "is not a chance from 0 to 1")
    rows = {key: np.tile(ids, len(names)) for key, ids in table.columns.items()} | {_NAME: values.ravel()}
    if wide:
        users = np.array([name.strip()[len(_NAME) :].lstrip(" _-") for name in names], object)
        rows["user_id"] = np.repeat(users, len(table))
    # What differs between an item's users would give their tastes away, and is no feature of the item.
    groups = pd.DataFrame(table.others).groupby([table[key] for key in ("query", "item_id") if key in table])
    own = [name for name in table.others if name not in names and groups[name].nunique().max() <= 1]
    return rows, {name: np.tile(table.others[name], len(names)) for name in own}
