"""What is on sale. A new item takes over the number, and so the niche, of one that has gone."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Visit, with_offer
from slatelab.engine.kernels import kernel

ITEM = np.dtype(
    [
        ("clicks", "f8"),  # today's
        ("buzz", "f8"),  # everyone's recent clicks, up to last night
        ("own_buzz", "f8"),  # the present visitor's part of that
        ("fatigue", "f8"),  # the present visitor's
        ("fame", "f8"),  # ln(1 + buzz),
        ("per_buzz", "f8"),  # and its slope
        ("born", "i4"),  # the day on which it came
        ("topic", "i4"),
        ("stocked", "?"),
        ("unfound", "?"),  # it came during the run, and has had no click
    ],
    align=True,
)


class Catalogue(NamedTuple):
    items: np.ndarray  # ITEM records
    item_of: np.ndarray  # by candidate
    starts: np.ndarray
    whole_queries: bool
    on_sale: np.ndarray  # by candidate
    offers: np.ndarray  # query q offers offers[starts[q] : ends[q]]
    ends: np.ndarray
    arrived: np.ndarray  # scratch, by candidate, like the next two
    gone: np.ndarray
    offered: np.ndarray

    @staticmethod
    def full(briefing: Briefing, item_of: np.ndarray, topics: np.ndarray) -> "Catalogue":
        items, size = np.zeros(len(topics), ITEM), briefing.candidates
        items["topic"], items["stocked"] = topics, True
        on_sale, offers, ends = np.ones(size, np.bool_), np.arange(size, dtype=np.int32), briefing.starts[1:]
        scratch = np.zeros((3, size), np.int32)
        return Catalogue(
            items, item_of, briefing.starts, briefing.whole_queries, on_sale, offers, ends.copy(), *scratch
        )


@kernel
def launch(item: np.void, day: int) -> None:
    """Put a new item in this one's place."""
    item["born"], item["stocked"], item["unfound"] = day, True, True
    item["buzz"] = item["fame"] = 0.0


@kernel
def restock(catalogue: Catalogue, day: int) -> tuple[int, int]:
    """Bring the offers in line with the items. Returns how many candidates `arrived` and `gone` hold."""
    arrived = gone = 0
    for query in range(len(catalogue.ends)):
        first = end = catalogue.starts[query]
        for candidate in range(first, catalogue.starts[query + 1]):
            item = catalogue.items[catalogue.item_of[candidate]]
            is_new = item["born"] == day
            if catalogue.on_sale[candidate] and (is_new or not item["stocked"]):
                catalogue.gone[gone] = candidate
                gone += 1
            if is_new:
                catalogue.arrived[arrived] = candidate
                arrived += 1
            catalogue.on_sale[candidate], catalogue.offers[end] = item["stocked"], candidate
            end += item["stocked"]
        if end == first < catalogue.starts[query + 1]:  # a query keeps its last candidate
            gone, end = gone - 1, end + 1
            catalogue.offers[first] = catalogue.gone[gone]
            catalogue.on_sale[catalogue.gone[gone]] = True
        catalogue.ends[query] = end
    return arrived, gone


@kernel
def on_offer(catalogue: Catalogue, visit: Visit) -> Visit:
    """The visit with those of its candidates that are on sale, and never none."""
    if catalogue.whole_queries:
        candidates = catalogue.offers[catalogue.starts[visit.query] : catalogue.ends[visit.query]]
    else:
        size = 0
        for candidate in visit.candidates:
            catalogue.offered[size] = candidate
            size += catalogue.on_sale[candidate]
        candidates = catalogue.offered[: max(size, 1)]
    return with_offer(visit, min(visit.slots, len(candidates)), candidates, visit.features)
