"""Gathers a world's lists of candidates and its features into the tables that policies are given."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slatelab.engine.tables import Columns, Feature, Level, Tables
from slatelab.logs.candidates import Listed
from slatelab.logs.columns import LOG_COLUMNS, OPTIONAL
from slatelab.logs.features import read_keyed
from slatelab.logs.matching import Join

_TAKEN = {*LOG_COLUMNS} - {*OPTIONAL} | {
    "day",
    "page",
    "candidates",
    "logged_request_id",
}  # by exports and plug-ins' frames


class Described(NamedTuple):
    """Features of some things of one level. An offer's code is as in `Tables.offers`."""

    level: Level
    codes: np.ndarray
    features: Columns

    @staticmethod
    def of_lists(listed: Listed, candidate: np.ndarray, candidates: int) -> "Described":
        if listed.request is None:
            return Described("candidate", candidate, listed.features)
        return Described("offer", listed.request * np.int64(candidates) + candidate, listed.features)


def with_described(tables: Tables, requests: int, parts: Iterable[Described]) -> Tables:
    """Whatever a part leaves out is blank. A name that is taken gets its level in front, as "item_price"."""
    parts = [part for part in parts if part.features]
    offers = _distinct(np.concatenate([tables.offers, *(p.codes for p in parts if p.level == "offer")]))
    sizes = {
        "user": 0 if tables.user_ids is None else len(tables.user_ids),
        "item": len(tables.item_ids),
        "candidate": len(tables.item),
        "request": requests,
        "offer": len(offers) + 1,
    }
    features: dict[str, Feature] = {}
    for level, codes, columns in parts:
        place = np.searchsorted(offers, codes) if level == "offer" else codes
        for name, values in columns.items():
            while name in features or name in _TAKEN:
                name = f"{level}_{name}"
            is_number = values.dtype.kind in "biuf"
            filled = np.full(sizes[level], np.nan if is_number else "", float if is_number else object)
            filled[place[::-1]] = values[::-1]  # of two rows for one thing, the first counts
            features[name] = Feature(level, filled)
    return replace(tables, features=features, offers=offers)


def described_items(path: Path | None, item_ids: np.ndarray) -> Described:
    """From any file of `item_id` and features."""
    if path is None:
        return Described("item", np.zeros(0, int), {})
    table = read_keyed(path, "item_id", (), {})
    table.refuse_repeats("item_id")
    item = Join(table.name, "the world").codes("item_id", table["item_id"], item_ids)
    return Described(
        "item", item[item >= 0], {name: values[item >= 0] for name, values in table.others.items()}
    )


def offer_by_query(requests: np.ndarray, starts: np.ndarray, offers: np.ndarray) -> np.ndarray:
    """Point each request at its query's part of `offers`, which are candidates in rising order."""
    bounds = np.searchsorted(offers, starts)
    requests["first"], requests["end"] = bounds[requests["query"]], bounds[requests["query"] + 1]
    return offers.astype(np.int32)


def offer_by_request(
    requests: np.ndarray, others: np.ndarray, request: np.ndarray, candidate: np.ndarray
) -> np.ndarray:
    """Point each request that has a list at it. The rest go on pointing into `others`. Returns the offers."""
    width = np.int64(candidate.max() + 1)
    request, candidate = np.divmod(_distinct(request * width + candidate), width)
    bounds = len(others) + np.searchsorted(request, np.arange(len(requests) + 1))
    listed = np.diff(bounds) > 0
    requests["first"][listed], requests["end"][listed] = bounds[:-1][listed], bounds[1:][listed]
    return np.append(others, candidate).astype(np.int32)


def _distinct(keys: np.ndarray) -> np.ndarray:
    """As `np.unique`, whose hashing is many times slower on millions of keys."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]
