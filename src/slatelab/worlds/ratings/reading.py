"""Ratings: from a file, or made up."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from slatelab.engine.random import generator
from slatelab.errors import InputError
from slatelab.logs.columns import Column, log_column
from slatelab.logs.paths import Source, check_size
from slatelab.logs.table import read_table

MAX_BYTES = 2_000_000_000
_SCHEMA = {
    "user_id": log_column("user_id")._replace(blank=None),
    "item_id": log_column("item_id"),
    "rating": Column("number", "ratings stars", "overall score value"),
    "timestamp": log_column("timestamp", required=False),
}
_HEADLESS = re.compile(rb"(?:\xef\xbb\xbf)?\d+(::|[\t,; ])\d+\1[\d.]+(\1\d+)?\s*")


class Ratings(NamedTuple):
    """In the order of time. Of a user's ratings of one item, only the last is kept."""

    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    user_ids: np.ndarray
    item_ids: np.ndarray


def read_ratings(path: Path) -> Ratings:
    check_size(path, MAX_BYTES)
    table = read_table(_with_header(path), _SCHEMA)
    if np.ptp(table["rating"]) == 0:
        raise InputError(f"{path.name}: all ratings are the same, so they say nothing of what is liked")
    rows = pd.DataFrame(table.columns)
    rows = rows.sort_values("timestamp", kind="stable") if "timestamp" in table else rows
    rows = rows.drop_duplicates(["user_id", "item_id"], keep="last")
    (user, user_ids), (item, item_ids) = (
        pd.factorize(rows[key].to_numpy(object)) for key in ("user_id", "item_id")
    )
    return Ratings(user, item, rows.rating.to_numpy(), user_ids, item_ids)


def _with_header(path: Path) -> Source:
    with path.open("rb") as file:
        if not (row := _HEADLESS.fullmatch(file.readline(200))):
            return path
    step = len(row[1])  # with "::", every second column is empty
    names = list(_SCHEMA)[: 3 + bool(row[2])]
    try:
        frame = pd.read_csv(path, sep=row[1].decode()[0], header=None, dtype=str).iloc[:, ::step]
    except ValueError as error:
        raise InputError(f"{path.name}: {error}") from None
    return frame.set_axis(names, axis=1)


def made_up(seed: int, users: int = 300, items: int = 1000) -> Ratings:
    """Users rate what is well known or to their taste, from 1 to 5."""
    rng = generator(seed, "ratings")
    quality = rng.normal(0, 0.4, items)
    liking = quality + rng.normal(size=(users, 4)) @ rng.normal(0, 0.35, (4, items))
    fame = -0.9 * np.log(rng.permutation(items) + 5)
    chosen = np.argsort(-(fame + 0.7 * liking + rng.gumbel(size=liking.shape)))[:, :80]
    user, item = rng.permutation(np.column_stack([np.repeat(np.arange(users), 80), chosen.ravel()])).T
    rating = np.round(3.1 + liking[user, item] + rng.normal(0, 0.5, len(user))).clip(1, 5)
    return Ratings(user, item, rating, *(np.arange(n).astype(str).astype(object) for n in (users, items)))
