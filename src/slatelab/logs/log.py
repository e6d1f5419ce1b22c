"""The one validated form that every log is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from slatelab.logs.holdout import Holdout, first_page_from, share_or_moment
from slatelab.logs.reading import Reading

if TYPE_CHECKING:
    import pandas as pd

    from slatelab.stats.statistic import Units

MONEY = ("purchase", "revenue", "margin")
BY_ROW = ("item", "position", "click", "impressions", "propensity", *MONEY, "reward", "score", "seen")
BY_PAGE = (
    "query",
    "user",
    "segment",
    "time",
    "actions",
    "request_ids",
    "randomised",
    "shuffled",
    "arm",
    "candidates",
)
CODED = ("item", "query", "user", "segment", "arm", "candidates")
ID_TABLES = tuple(f"{name}_ids" for name in CODED)
METRICS = {
    "clicks": "click",
    "purchases": "purchase",
    "revenue": "revenue",
    "margin": "margin",
}  # their columns
DAY = 86_400  # seconds
MAX_POSITIONS = 1000  # for fitting anything by position


class Pairs(NamedTuple):
    """A log's distinct (query, item) pairs, ordered by query and then by item."""

    query: np.ndarray  # int32, by pair
    item: np.ndarray  # int32, by pair
    of_row: np.ndarray  # int32: each row's pair
    starts: np.ndarray  # int64 (queries + 1): query q has pairs starts[q] to starts[q + 1]


@dataclass(frozen=True)
class Log:
    """Pages in time order, and each page's rows in position order.

    Ids are text, and stand here as codes into the `*_ids` arrays. A column that the log lacks is None.
    """

    name: str
    starts: np.ndarray  # int64 (pages + 1): page p has rows starts[p] to starts[p + 1]
    item_ids: np.ndarray
    query_ids: np.ndarray  # one empty id where the log has no queries

    # By row.
    item: np.ndarray  # int32
    position: np.ndarray  # int32, from 0; a page may skip positions
    click: np.ndarray  # int32: 0 or 1, or a count where `impressions` is given

    # By page.
    query: np.ndarray  # int32
    user: np.ndarray | None = None  # int32
    segment: np.ndarray | None = None  # int32
    time: np.ndarray | None = None  # float64: seconds since 1970, UTC

    # By row.
    impressions: np.ndarray | None = None  # int64, in a log of counts, where each row is its own page
    propensity: np.ndarray | None = None  # float64: the chance of this item at this position
    purchase: np.ndarray | None = None  # float64
    revenue: np.ndarray | None = None  # float64
    margin: np.ndarray | None = None  # float64

    user_ids: np.ndarray | None = None
    segment_ids: np.ndarray | None = None

    request_ids: np.ndarray | None = None  # text, by page
    actions: np.ndarray | None = None  # int32, by page: how many items the logger chose among
    reward: np.ndarray | None = None  # float64, by row, where the logged reward is not just a click
    context: dict[str, np.ndarray] = field(default_factory=dict)  # by row: float64 (NaN if blank) or text
    features: dict[str, np.ndarray] = field(default_factory=dict)  # likewise: columns that policies may see
    item_features: "pd.DataFrame | None" = None  # indexed by id, like the next
    user_features: "pd.DataFrame | None" = None
    reading: Reading | None = None  # how the whole source was read

    randomised: np.ndarray | None = None  # bool, by page: drawn uniformly from the request's candidates
    shuffled: np.ndarray | None = None  # bool, by page: the incumbent's own items in random order
    score: np.ndarray | None = None  # float64, by row: the incumbent's score, NaN if blank
    arm: np.ndarray | None = None  # int32, by page: of an A/B test. A page outside it has the empty id
    arm_ids: np.ndarray | None = None
    seen: np.ndarray | None = None  # bool, by row: it came into view. Estimates use every row that was served
    candidates: np.ndarray | None = None  # int32, by page: its own list of what could be shown
    candidates_ids: np.ndarray | None = None  # each list as JSON; an empty one says nothing

    @property
    def pages(self) -> int:
        return len(self.starts) - 1

    @property
    def rows(self) -> int:
        return len(self.item)

    @property
    def has_queries(self) -> bool:
        return self.query_ids.tolist() != [""]

    @property
    def has_users(self) -> bool:
        """Whether it tells users apart."""
        return self.user is not None and bool(self.user.min() < self.user.max())

    @cached_property
    def page_of_row(self) -> np.ndarray:
        return np.repeat(np.arange(self.pages, dtype=np.int32), np.diff(self.starts))

    def present(self, *names: str) -> dict[str, np.ndarray]:
        """Those of these fields that the log has."""
        return {name: values for name in names if (values := getattr(self, name)) is not None}

    def by_page(self, metric: str) -> np.ndarray | None:
        """Each page's sum of one of `METRICS`, where the log has it and is not one of counts."""
        column = getattr(self, METRICS[metric]) if metric in METRICS and self.impressions is None else None
        return None if column is None else np.bincount(self.page_of_row, column, self.pages)

    def units(self) -> "Units":
        """What an interval counts as independent: its users, or else its pages."""
        from slatelab.stats.statistic import Units

        return Units.of(np.diff(self.starts), self.user)

    def with_columns(self, columns: Mapping[str, Any]) -> Self:
        return replace(self, **columns)

    def take(self, pages: np.ndarray | slice) -> "Log":
        """The log of these pages (indices, a mask or a slice), with the same id tables."""
        rows, starts = self.rows_of(pages), np.append(0, np.cumsum(np.diff(self.starts)[pages]))
        taken = {name: values[rows] for name, values in self.present(*BY_ROW).items()}
        taken |= {name: values[pages] for name, values in self.present(*BY_PAGE).items()}
        context, features = (
            {name: v[rows] for name, v in part.items()} for part in (self.context, self.features)
        )
        return self.with_columns({"starts": starts, "context": context, "features": features, **taken})

    def followed_by(self, later: "Log") -> "Log":
        """Both logs' pages, with their fixed columns. `later` is in this one's codes, and may add to them."""
        ours, theirs = (log.present(*BY_ROW, *BY_PAGE) for log in (self, later))
        joined = {
            name: np.append(ours[name], theirs[name]) if name in ours.keys() & theirs else None
            for name in (*BY_ROW, *BY_PAGE)
        }
        starts = np.append(self.starts[:-1], self.rows + later.starts)
        return later.with_columns({"starts": starts, "context": {}, "features": {}, **joined})

    def rows_of(self, pages: np.ndarray | slice) -> np.ndarray | slice:
        first, lengths = self.starts[:-1][pages], np.diff(self.starts)[pages]
        if isinstance(pages, slice) and pages.step is None:
            return slice(first[0], first[0] + lengths.sum()) if len(first) else slice(0)
        return stretches(first, first + lengths)[0]

    def split(self, holdout: Holdout) -> tuple["Log", "Log"]:
        """The earlier pages, and the last `holdout` share or those from that date on, with the id tables.

        Pages with the same time stay together, unless that would halve or double either part.
        """
        if isinstance(holdout := share_or_moment(holdout), datetime):
            cut = first_page_from(holdout, self.time, self.name)
            return self.take(slice(0, cut)), self.take(slice(cut, None))
        held = min(max(round(self.pages * holdout), 1), self.pages - 1) if holdout else 0
        cut = self.pages - held
        if self.time is not None and held:
            first, last = (
                int(np.searchsorted(self.time, self.time[cut], side)) for side in ("left", "right")
            )
            slack = min(held, cut) / 2
            cut = next((edge for edge in (first, last) if abs(edge - cut) <= slack), cut)
        return self.take(slice(0, cut)), self.take(slice(cut, None))

    def aligned_to(self, other: "Log") -> "Log":
        """This log in the codes of `other`. Ids that `other` lacks follow its own."""
        import pandas as pd

        recoded: dict[str, np.ndarray] = {}
        known = other.present(*ID_TABLES)
        for table, ours in self.present(*known).items():
            if ours is not (theirs := known[table]):
                codes = pd.Index(theirs, dtype=object).get_indexer(pd.Index(ours, dtype=object))
                new, name = codes < 0, table.removesuffix("_ids")
                codes[new] = len(theirs) + np.arange(new.sum())
                recoded[name] = codes.astype(np.int32)[getattr(self, name)]
                recoded[table] = np.concatenate([theirs, ours[new]])
        return self.with_columns(recoded)

    def pairs(self) -> Pairs:
        """The distinct (query, item) pairs, worked out once."""
        return self._pairs

    @cached_property
    def _pairs(self) -> Pairs:
        return number_pairs(self)


def number_pairs(*logs: Log, listed: tuple[np.ndarray, np.ndarray] | None = None) -> Pairs:
    """The pairs of logs that share their codes, and any further ones that are `listed` as (queries, items).

    `of_row` runs through the rows of each log in turn, and then through the list.
    """
    items, queries = np.int64(len(logs[-1].item_ids)), len(logs[-1].query_ids)
    by_page = np.concatenate([log.query for log in logs]) * items
    keys = np.repeat(by_page, np.concatenate([np.diff(log.starts) for log in logs]))
    keys += np.concatenate([log.item for log in logs])
    if listed:
        keys = np.append(keys, listed[0] * items + listed[1])
    distinct, of_row = number_keys(keys, int(items) * queries)
    query, item = np.divmod(distinct, items)
    starts = np.searchsorted(query, np.arange(queries + 1))
    return Pairs(query.astype(np.int32), item.astype(np.int32), of_row, starts)


def number_keys(keys: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys (int64, from 0 to below `bound`) in order, and each key's place among them."""
    if bound <= 2 * len(keys):
        present = np.zeros(bound, bool)
        present[keys] = True
        return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[keys]
    ordered, order = sort_keys(keys, bound)
    first = np.ones(len(keys), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    places = np.empty(len(keys), np.int32)
    places[order] = np.cumsum(first, dtype=np.int32) - 1
    return ordered[first], places


def sort_keys(keys: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """The keys (int64, from 0 to below `bound`) in order, and the stable order that sorts them."""
    bits = len(keys).bit_length()
    if int(bound).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    packed = keys << bits  # sorting plain numbers is several times faster than sorting indices
    packed |= np.arange(len(keys), dtype=np.int32)
    packed.sort()
    order = (packed & ((1 << bits) - 1)).astype(np.int32)
    packed >>= bits
    return packed, order


def stretches(first: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the places from each `first` to its `end`, and which of those stretches each is in."""
    lengths = end - first
    which = np.repeat(np.arange(len(first)), lengths)
    return np.arange(len(which)) + (end - lengths.cumsum())[which], which


def places_in(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each key is, or -1."""
    if not len(ordered):
        return np.full(len(keys), -1)
    place = np.searchsorted(ordered, keys).clip(max=len(ordered) - 1)
    return np.where(ordered[place] == keys, place, -1)
