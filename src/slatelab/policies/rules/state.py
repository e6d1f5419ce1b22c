"""A ranker under rules: its scores go through a formula, and the slate is filled slot by slot."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Ranker, Reals, Visit, score_all, update, wake
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, uniform
from slatelab.policies.features import FeatureRows, gather
from slatelab.policies.rules.program import RANK, SCORE, take_steps

_TAKEN, _UNRANKED, _FREE = 0, 3, 4  # tiers: the higher goes first, whatever its value
_OVER_A_CAP = 2  # is taken off a tier
_ENTRY = np.dtype([("tier", "i8"), *((name, "f8") for name in ("gain", "value", "score", "lot", "nearest"))])


class Rules(NamedTuple):
    """What all runs share. Places are in a candidate's row."""

    features: FeatureRows
    steps: np.ndarray
    width: int  # of a row
    value: int  # the place of the formula's
    uses_rank: bool
    capped: np.ndarray  # places of labels, with
    caps: np.ndarray  # the most items that may share one
    compared: np.ndarray  # places of features on which a gap of 1 or more makes two items wholly unlike
    diversity: float


class Ruled(NamedTuple):
    ranker: Ranker
    rules: Rules
    stand_ins: Reals  # as `RuleSettings.stand_ins` gives them
    scores: Reals  # scratch, by place among the visit's candidates, like the rest
    rows: np.ndarray
    entries: np.ndarray
    order: np.ndarray

    @staticmethod
    def around(ranker: Ranker, rules: Rules, stand_ins: Reals, widest: int) -> "Ruled":
        rows, entries = np.zeros((widest, rules.width)), np.zeros(widest, _ENTRY)
        return Ruled(ranker, rules, stand_ins, np.zeros(widest), rows, entries, np.zeros(widest, np.int64))

    def wake(self, day: Day) -> None:
        wake(self.ranker, day)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        entries = self.entries[: len(visit.candidates)]
        score_all(self.ranker, visit, self.scores[: len(entries)], child(key, 0))
        _value(self, visit, entries, child(key, 1))
        for slot in range(len(slate)):
            best = 0
            for place in range(1, len(entries)):
                best = place if _goes_before(entries[place], entries[best]) else best
            slate[slot], entries[best]["tier"], self.order[slot] = visit.candidates[best], _TAKEN, best
            if self.rules.diversity:
                _discount_the_like(self, entries, best)
            for index in range(len(self.rules.caps)):
                _cap(self, entries, self.order[: slot + 1], self.rules.capped[index], self.rules.caps[index])

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        update(self.ranker, visit, slate, rewards)


@kernel
def _goes_before(a: np.void, b: np.void) -> bool:
    if a["tier"] != b["tier"]:
        return a["tier"] > b["tier"]
    if a["gain"] != b["gain"]:
        return a["gain"] > b["gain"]
    return a["score"] > b["score"] if a["score"] != b["score"] else a["lot"] > b["lot"]


@kernel
def _value(policy: Ruled, visit: Visit, entries: np.ndarray, key: Key) -> None:
    """With diversity, values are put on a scale from 0 to 1."""
    rules, least, most = policy.rules, math.inf, -math.inf
    for place in range(len(entries)):
        entry, score = entries[place], policy.scores[place]
        entry["tier"] = _FREE if score > -math.inf else _UNRANKED
        entry["score"], entry["lot"] = score, uniform(child(key, place))
        entry["gain"] = entry["value"] = entry["nearest"] = 0.0
        if entry["tier"] == _UNRANKED and len(policy.stand_ins):
            entry["lot"] += policy.stand_ins[visit.candidates[place]]
    if rules.uses_rank:
        _rank(policy, entries)
    for place in range(len(entries)):
        entry, row = entries[place], policy.rows[place]
        row[SCORE] = entry["score"]
        gather(rules.features, visit, visit.candidates[place], row)
        if entry["tier"] == _FREE:
            take_steps(rules.steps, row)
            value = entry["gain"] = entry["value"] = row[rules.value]
            if not abs(value) < math.inf:
                raise ValueError(
                    "rerank gave no finite number; look for ln(0), x / 0 or blank cells, or use fill"
                )
            least, most = min(least, value), max(most, value)
    for place in range(len(entries) if rules.diversity and most > least else 0):
        entries[place]["value"] = (entries[place]["value"] - least) / (most - least)


@kernel
def _rank(policy: Ruled, entries: np.ndarray) -> None:
    """Write each row's rank, from 1, by Shell's sort."""
    order, gap = policy.order, 1
    for place in range(len(entries)):
        order[place] = place
    while 9 * gap < len(entries):
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, len(entries)):
            place, at = order[index], index
            while at >= gap and _goes_before(entries[place], entries[order[at - gap]]):
                order[at], at = order[at - gap], at - gap
            order[at] = place
        gap //= 3
    for index in range(len(entries)):
        policy.rows[order[index], RANK] = index + 1


@kernel
def _discount_the_like(policy: Ruled, entries: np.ndarray, taken: int) -> None:
    """Maximal marginal relevance (Carbonell and Goldstein, 1998), with Gower's similarity."""
    rules = policy.rules
    for place in range(len(entries)):
        entry, likeness = entries[place], 0.0
        for at in rules.compared:
            gap = abs(policy.rows[place, at] - policy.rows[taken, at])
            likeness += 1 - gap if gap < 1 else 0.0
        entry["nearest"] = max(entry["nearest"], likeness / len(rules.compared))
        entry["gain"] = (1 - rules.diversity) * entry["value"] - rules.diversity * entry["nearest"]


@kernel
def _cap(policy: Ruled, entries: np.ndarray, taken: np.ndarray, at: int, cap: int) -> None:
    """A blank label equals no other, so it is never capped."""
    label, count = policy.rows[taken[-1], at], 0
    for place in taken:
        count += policy.rows[place, at] == label
    for place in range(len(entries) if count == cap else 0):
        if entries[place]["tier"] >= _UNRANKED and policy.rows[place, at] == label:
            entries[place]["tier"] -= _OVER_A_CAP
