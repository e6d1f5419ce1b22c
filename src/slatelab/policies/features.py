"""A world's features as a policy reads them: chosen by name, encoded as numbers, and looked up by visit."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Reals, Visit
from slatelab.engine.kernels import kernel
from slatelab.engine.ordering import count_below
from slatelab.engine.tables import INCUMBENT_SCORE, Feature, Tables
from slatelab.errors import InputError, unknown
from slatelab.policies.derived import once

LABELS = 12  # the commonest values of a text feature, which get a column each
_RAREST, _FURTHEST = 0.01, 5.0  # a label's share; standard deviations


def chosen(tables: Tables, names: Iterable[str] | None, setting: str) -> dict[str, Feature]:
    """Left out, all features but the incumbent's score, which a rival would not have. Raises InputError."""
    if names is None:
        return {name: feature for name, feature in tables.features.items() if name != INCUMBENT_SCORE}
    for name in names:
        if name not in tables.features:
            raise InputError(f"{setting}: {unknown_feature(name, tables.features)}")
    return {name: tables.features[name] for name in names}


def unknown_feature(name: str, known: Iterable[str]) -> str:
    hint = "Features come from item_features, user_features, candidates and features"
    problem = unknown("feature", name, list(known) or ["none"])
    return f"{problem}{'.' * (not problem.endswith('?'))} {hint}"


def is_text(feature: Feature) -> bool:
    return feature.values.dtype.kind != "f"


def label_codes(values: np.ndarray) -> np.ndarray:
    """A number for each distinct value, and NaN for a blank."""
    import pandas as pd

    codes = pd.factorize(values)[0]
    return np.where((codes < 0) | (values == "" if values.dtype == object else False), np.nan, codes)


def standardised(feature: Feature) -> Iterator[Feature]:
    """Columns of mean 0. A number gets variance 1, and a second column where some are blank."""
    values = label_codes(feature.values) if is_text(feature) else feature.values
    known = np.isfinite(values)
    flags = [~known]
    if is_text(feature):
        counts = np.bincount(values[known].astype(int))
        flags = [values == code for code in np.argsort(-counts, kind="stable")[:LABELS]]
    elif known.any() and (spread := values[known].std()):
        scores = np.nan_to_num((values - values[known].mean()) / spread)
        yield Feature(feature.level, scores.clip(-_FURTHEST, _FURTHEST))
    yield from (Feature(feature.level, f - f.mean()) for f in flags if _RAREST <= f.mean() <= 1 - _RAREST)


class FeatureRows(NamedTuple):
    """Numeric features of any level, so that a kernel can gather those of one offer."""

    by_user: np.ndarray  # (users, features), and likewise the next three
    by_request: np.ndarray
    by_candidate: np.ndarray
    by_offer: np.ndarray  # its last row is for any offer that is not listed
    into: np.ndarray  # where each of those columns goes in a row
    starts: np.ndarray  # by request: its rows of `by_offer`
    offered: np.ndarray  # their candidates, rising

    @staticmethod
    def of(tables: Tables, features: Sequence[Feature], first: int = 0) -> "FeatureRows":
        """A row holds the features in this order, from place `first`."""
        features = [Feature("candidate", f.values[tables.item]) if f.level == "item" else f for f in features]
        groups = [
            [index for index, feature in enumerate(features) if feature.level == level]
            for level in ("user", "request", "candidate", "offer")
        ]
        user, request, candidate, offer = (
            np.column_stack([features[index].values for index in group]).astype(float, order="C")
            if group
            else np.zeros((1, 0))
            for group in groups
        )
        into = first + np.array([index for group in groups for index in group], np.int64)
        return FeatureRows(
            user, request, candidate, offer, into, *once(tables, "lists", lambda: _lists(tables))
        )


def _lists(tables: Tables) -> tuple[np.ndarray, np.ndarray]:
    request, candidate = np.divmod(tables.offers, len(tables.item))
    return np.searchsorted(request, np.arange(request.max(initial=0) + 2)), candidate.astype(np.int32)


@kernel
def gather(features: FeatureRows, visit: Visit, candidate: int, row: Reals) -> None:
    at = _copy(features.by_user, visit.user, features.into, 0, row)
    at = _copy(features.by_request, visit.request, features.into, at, row)
    at = _copy(features.by_candidate, candidate, features.into, at, row)
    if features.by_offer.shape[1]:
        _copy(features.by_offer, _offer(features, visit.request, candidate), features.into, at, row)


@kernel
def _copy(table: np.ndarray, index: int, into: np.ndarray, at: int, row: Reals) -> int:
    for column in range(table.shape[1]):
        row[into[at + column]] = table[index, column]
    return at + table.shape[1]


@kernel
def _offer(features: FeatureRows, request: int, candidate: int) -> int:
    if not 0 <= request < len(features.starts) - 1:
        return len(features.offered)
    first, end = features.starts[request], features.starts[request + 1]
    row = first + count_below(features.offered[first:end], candidate)
    return row if row < end and features.offered[row] == candidate else len(features.offered)
