"""Candidates as vectors of features, which a linear ranker scores."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Ids, Reals, Visit
from slatelab.engine.kernels import kernel, vector_kernel
from slatelab.engine.tables import Tables
from slatelab.errors import InputError
from slatelab.policies.derived import once
from slatelab.policies.features import FeatureRows, chosen, gather, standardised
from slatelab.policies.linear.ridge import add_scaled
from slatelab.policies.wrappers.settings import RankerSettings
from slatelab.worlds.contract import Need


class Documents(NamedTuple):
    """A vector is what a candidate always has, and then what it has in this request."""

    fixed: np.ndarray  # float32 (candidates, features)
    by_offer: FeatureRows
    row: Reals  # scratch: the second part

    def weights(self) -> np.ndarray:
        return np.zeros(self.fixed.shape[1] + len(self.row), np.float32)


@kernel
def score(documents: Documents, weights: np.ndarray, visit: Visit, candidate: int) -> float:
    total, first = float(_dot(documents.fixed[np.uint32(candidate)], weights)), documents.fixed.shape[1]
    if len(documents.row):
        gather(documents.by_offer, visit, candidate, documents.row)
        for index in range(len(documents.row)):
            total += weights[first + index] * documents.row[index]
    return total


@kernel
def score_each(documents: Documents, weights: np.ndarray, visit: Visit, candidates: Ids, out: Reals) -> None:
    for place in range(len(candidates)):
        out[place] = score(documents, weights, visit, candidates[place])


@kernel
def step(documents: Documents, weights: np.ndarray, visit: Visit, candidate: int, length: float) -> None:
    """Add so much of the candidate's vector to the weights."""
    first = documents.fixed.shape[1]
    add_scaled(weights[:first], np.float32(length), documents.fixed[np.uint32(candidate)])  # type: ignore[arg-type]
    if len(documents.row):
        gather(documents.by_offer, visit, candidate, documents.row)
        add_scaled(weights[first:], length, documents.row)


@vector_kernel
def _dot(vector: np.ndarray, weights: np.ndarray) -> np.float32:
    total = np.float32(0)
    for index in range(len(vector)):
        total += vector[index] * weights[index]
    return total


class LinearRankerSettings(RankerSettings):
    """What the policies that learn one linear ranker take. They start from weights of 0."""

    features: list[str] | None = Field(None, min_length=1)
    """Features of items and offers, each standardised. Left out, it takes the world's own vectors, or all."""

    def needs(self) -> dict[Need, str]:
        return super().needs() | {Need.ITEM_FEATURES: self.kind}

    def check_features(self, tables: Tables) -> None:
        super().check_features(tables)
        chosen(tables, self.features, "features")

    def documents(self, briefing: Briefing) -> Documents:
        name = "documents", *(self.features or ())
        fixed, by_offer = once(briefing.tables, name, lambda: self._encoded(briefing))
        return Documents(fixed, by_offer, np.zeros(len(by_offer.into)))

    def _encoded(self, briefing: Briefing) -> tuple[np.ndarray, FeatureRows]:
        tables = briefing.tables
        if briefing.vectors is not None and not self.features:
            used = briefing.vectors.any(axis=0)
            vectors = (
                briefing.vectors if used.all() or not used.any() else briefing.vectors.compress(used, axis=1)
            )
            return np.ascontiguousarray(vectors, np.float32), FeatureRows.of(tables, [])
        named = chosen(tables, self.features, "features").values()
        columns = [column for feature in named for column in standardised(feature)]
        fixed = FeatureRows.of(tables, [one for one in columns if one.level in ("item", "candidate")])
        by_offer = FeatureRows.of(tables, [one for one in columns if one.level == "offer"])
        if not len(fixed.into) + len(by_offer.into):
            raise InputError(f"{self.kind} needs a feature that differs between a visit's candidates")
        shape = briefing.candidates, len(fixed.into)
        return np.broadcast_to(fixed.by_candidate, shape).astype(np.float32, order="C"), by_offer


@kernel
def note_slate(slate: Ids, memo: Reals) -> None:
    for slot in range(len(slate)):
        memo[slot] = slate[slot] + 1


@kernel
def is_noted(slate: Ids, memo: Reals) -> bool:
    """False for a page that a wrapper chose or rearranged."""
    same = True
    for slot in range(len(slate)):
        same &= memo[slot] == slate[slot] + 1
    return same
