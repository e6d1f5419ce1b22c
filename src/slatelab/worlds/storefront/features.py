"""A visit's context: one row that holds every feature, of which each feature set is some columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, normal
from slatelab.worlds.storefront.shoppers import Shopper

_LISTED = 10  # products of the Neutral page whose attributes are raw inputs
_PER_PRODUCT = 6


class Layout(NamedTuple):
    """The column at which each block starts."""

    segment: int
    query_type: int
    intent: int
    constant: int
    tastes: int
    estimated: int
    blended: int
    summaries: int
    category: int
    query: int
    page_categories: int
    listed: int
    end: int


class Sensors(NamedTuple):
    layout: Layout
    estimates: np.ndarray  # one record of Estimates, and the `noise`
    shifts: np.ndarray  # of the summaries
    scales: np.ndarray


def lay_out(
    segments: int, types: int, intents: int, categories: int, dimensions: int, slate: int
) -> tuple[Layout, dict[str, np.ndarray]]:
    """The layout, and the columns of each feature set."""
    listed = _PER_PRODUCT * min(_LISTED, slate)
    starts = np.cumsum(
        [0, segments, types, intents, 1, 2, 2, 2, 8, categories, dimensions, categories, listed]
    )
    blocks = dict(zip(Layout._fields, map(np.arange, starts, starts[1:]), strict=False))
    known = ["segment", "query_type", *["intent"] * (intents > 1)]
    sets = {
        "segment": ["segment"],
        "simple": known,
        "oracle": [*known, "tastes", "summaries"],
        "estimated": [*known, "estimated", "summaries"],
        "blended": [*known, "blended", "summaries"],
        "raw": [*known, "estimated", "summaries", "category", "query", "page_categories", "listed"],
    }
    columns = {name: np.concatenate([blocks[b] for b in (*used, "constant")]) for name, used in sets.items()}
    return Layout(*starts.tolist()), columns


def feature_names(layout: Layout, labels: dict[str, Sequence[str]]) -> tuple[str, ...]:
    """By column. `labels` names the members of some blocks, and those of the others are numbered."""
    labels = labels | {
        "summaries": ["price", "price_sd", "cm2", "discount", "own", "strategic", "popularity", "score"],
        **dict.fromkeys(("tastes", "estimated", "blended"), ("price", "own")),
    }
    return tuple(
        block if block == "constant" else f"{block}_{label}"
        for block, size in zip(layout._fields, np.diff(layout), strict=False)
        for label in labels.get(block, range(size))
    )


@kernel
def describe_shopper(sensors: Sensors, shopper: Shopper, segment: np.void, key: Key, row: np.ndarray) -> None:
    at, rule = sensors.layout, sensors.estimates[0]
    row[at.segment + shopper.segment] = row[at.query_type + shopper.query_type] = row[at.constant] = 1
    row[at.intent + shopper.intent] = row[at.category + shopper.category] = 1
    for i in range(2):
        taste = shopper.own_taste if i else shopper.price_taste
        usual = segment["own_taste"] if i else segment["price_taste"]
        blend = rule["shrink"] * (rule["personal"] * taste + (1 - rule["personal"]) * usual)
        blend += rule["noise"] * normal(child(key, i))
        rounded = rule["step"] * round(blend / rule["step"])
        row[at.tastes + i] = taste
        row[at.estimated + i] = min(max(rounded, -rule["limit"]), rule["limit"])
        row[at.blended + i] = min(max(blend, -rule["limit"]), rule["limit"])


@kernel
def describe_page(
    sensors: Sensors, products: np.ndarray, page: np.ndarray, scores: np.ndarray, row: np.ndarray
) -> None:
    """Summarise the Neutral page, and list its first products."""
    at, share = sensors.layout, 1 / len(page)
    price = squares = cm2 = discount = own = strategic = popularity = base = 0.0
    for position in range(len(page)):
        product = products[page[position]]
        price += product["price"]
        squares += product["price"] ** 2
        cm2 += product["cm2"]
        discount += product["discount"]
        own += product["own"]
        strategic += product["strategic"]
        popularity += product["popularity"]
        base += scores[position]
        row[at.page_categories + product["category"]] += share
        if position < _LISTED:
            listed = row[at.listed + _PER_PRODUCT * position :]
            listed[0], listed[1], listed[2] = product["log_price"], product["cm2"], product["own"]
            listed[3], listed[4], listed[5] = product["discount"], product["popularity"], scores[position]
    spread = math.sqrt(max(squares * len(page) - price * price, 0.0))
    totals = (price, spread, cm2, discount, own, strategic, popularity, base)
    for i in range(len(totals)):
        row[at.summaries + i] = (totals[i] * share - sensors.shifts[i]) / sensors.scales[i]
