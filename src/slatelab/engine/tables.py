"""The user's own ids and features, by the numbers that the loop uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, np.ndarray]
Level = Literal["user", "item", "candidate", "request", "offer"]
"""An offer is a request's candidate."""

INCUMBENT_SCORE = "score"  # the feature that holds it
LAUNCH_DATE = "launch_date"  # an item's feature, in days since 1970

_COMMONEST = 30  # values of a text feature that get a number of their own
_CODES = ("number", "request", "user", "query", "group", "candidate", "generation")


class Feature(NamedTuple):
    level: Level
    values: np.ndarray  # float64 with NaN for a blank, or text


@dataclass(frozen=True)
class Tables:
    """Ids are text, or whole numbers where a world has none of its own. What it lacks is None."""

    item: np.ndarray  # by candidate: its code in `item_ids`
    item_ids: np.ndarray
    query_ids: np.ndarray | None = None
    user_ids: np.ndarray | None = None
    segment_ids: np.ndarray | None = None  # by the group of a visit
    request_ids: np.ndarray | None = None
    features: Mapping[str, Feature] = field(default_factory=dict)
    # Each offer as request x candidates + candidate, rising.
    offers: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    items_as_text: bool = False  # in frames, so that their type stays when "17#2" comes
    today: np.ndarray | None = None  # by request, in days since 1970: the date from which ages are counted
    visitors: Columns = field(default_factory=dict)  # by a log's request: its user, query and group
    derived: dict[object, Any] = field(default_factory=dict, init=False)  # what runs work out, and share

    @staticmethod
    def of_items(ids: np.ndarray) -> "Tables":
        """`ids` is by candidate."""
        return Tables(np.arange(len(ids), dtype=np.int32), ids)

    def named(self, *levels: Level) -> Columns:
        return {name: feature.values for name, feature in self.features.items() if feature.level in levels}

    def features_of(self, rows: Columns) -> Columns:
        """Each feature whose level these rows have the codes for."""
        return {name: values[code] for name, (values, code) in self._lookups(rows).items()}

    def frame(self, rows: Columns) -> "pd.DataFrame":
        """Rows that hold some of `_CODES`, with ids and features in their place. Other columns are kept."""
        import pandas as pd

        ids = {
            "request_id": (self.request_ids, "request"),
            "user_id": (self.user_ids, "user"),
            "query": (self.query_ids, "query"),
            "segment": (self.segment_ids, "group"),
        }
        lookups = {
            name: (ids, rows[code]) for name, (ids, code) in ids.items() if ids is not None and code in rows
        }
        if "candidate" in rows:
            items, item = self.items_of(rows["candidate"], rows.get("generation"))
            lookups["item_id"] = as_text(items) if self.items_as_text else items, item
        columns = {"request_id": rows["number"] + 1} if "number" in rows else {}
        for name, (values, code) in (lookups | self._lookups(rows)).items():
            is_worth_converting = values.dtype == object and len(values) < len(code)
            columns[name] = pd.Series(values).array.take(code) if is_worth_converting else values[code]
        return pd.DataFrame(columns | {name: rows[name] for name in rows if name not in _CODES}, copy=False)

    def items_of(self, candidate: np.ndarray, generation: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Item ids, and each row's place among them. The item that takes over from "17" is "17#2"."""
        item, ids = self.item[candidate], self.item_ids
        if generation is None or not (new := generation > 0).any():
            return ids, item
        added, codes = np.unique(generation[new] * np.int64(len(ids)) + item[new], return_inverse=True)
        item[new], (later, former) = len(ids) + codes, np.divmod(added, len(ids))
        return np.concatenate([as_text(ids), as_text(ids[former]) + "#" + as_text(later + 1)]), item

    def encoded(self, level: Level) -> tuple[tuple[str, ...], np.ndarray]:
        """A level's features as numbers, and their names. Text becomes columns such as "device=mobile"."""
        if level not in self.derived:
            columns: Columns = {}
            for name, values in self.named(level).items():
                if values.dtype.kind == "f":
                    columns[name] = values
                    continue
                labels, codes, counts = np.unique(values.astype(str), return_inverse=True, return_counts=True)
                common = np.sort(np.argsort(-counts, kind="stable")[:_COMMONEST])
                columns |= {f"{name}={labels[code]}": codes == code for code in common}
            matrix = np.column_stack(list(columns.values())) if columns else np.zeros((1, 0))
            self.derived[level] = tuple(columns), np.ascontiguousarray(matrix, float)
        return self.derived[level]

    def codes_of(self, rows: Columns) -> Columns:
        """The rows, with a code for each level of features that they allow."""
        codes = dict(rows)
        if "candidate" in rows:
            codes["item"] = self.item[rows["candidate"]]
            if len(self.offers) and "request" in rows:  # an offer's features end with a row of blanks
                keys = rows["request"] * np.int64(len(self.item)) + rows["candidate"]
                place = np.searchsorted(self.offers, keys)
                codes["offer"] = np.where(self.offers.take(place, mode="clip") == keys, place, -1)
        return codes

    def _lookups(self, rows: Columns) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        codes = self.codes_of(rows)
        return {
            name: (values, codes[level]) for name, (level, values) in self.features.items() if level in codes
        }


def as_text(ids: np.ndarray) -> np.ndarray:
    return (ids if ids.dtype.kind in "OT" else ids.astype(str)).astype(object, copy=False)


def codes_among(known: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each id's first place among the known ones, or -1."""
    import pandas as pd

    codes = pd.factorize(np.concatenate([known.astype(object), ids]))[0]
    place = np.full(codes.max() + 1, -1)
    place[codes[: len(known)][::-1]] = np.arange(len(known))[::-1]
    return place[codes[len(known) :]]
