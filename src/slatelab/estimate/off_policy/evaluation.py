"""The result of an off-policy evaluation, and the judgement of whether it can be trusted."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from slatelab.display import Displayed
from slatelab.estimate.off_policy.importance import (
    Predictions,
    Rows,
    direct_method,
    doubly_robust,
    effective_size,
    ips,
)
from slatelab.stats.interval import Interval
from slatelab.stats.statistic import Statistic

ITEM_AT_POSITION = "item at position"
NEEDS = {  # the kind of propensity that each estimator rests on
    "ips": ITEM_AT_POSITION,
    "clipped_ips": ITEM_AT_POSITION,
    "snips": ITEM_AT_POSITION,
    "dm": "none",
    "dr": ITEM_AT_POSITION,
    "item_position": ITEM_AT_POSITION,
    "position_based": "item anywhere",
    "pseudo_inverse": "whole slate",
    "replay": "item at the first position",
}

LEAST_OVERLAP = 0.95
LEAST_SAMPLE_SIZE = 100
LEAST_REWARDS = 10
LEAST_UNITS = 20
MOST_WEIGHT_SHARE = 0.05
_ROUNDING = 1e-9
_BY_ESTIMATOR = ("estimates", "lifts", "gains")


@dataclass(frozen=True)
class Evaluation(Displayed):
    """What a target would have earned per page on the logged traffic."""

    estimates: dict[str, Interval]  # by estimator; empty intervals where the target is unsupported
    lifts: dict[str, Interval]  # over the logger, paired; 0.05 is +5%
    gains: dict[str, Interval]  # the same as differences, which hold whatever the logger earned
    logged: Interval  # what the logger earned
    overlap: Interval  # the mean weight: the share of the target that the logger ever shows
    effective_sample_size: float  # in rows
    largest_weight: float
    supported: bool
    warnings: list[str]  # why the estimates should not be relied on
    rows: int
    pages: int
    units: int
    unit: str  # what the intervals take to be independent: user, page or row
    reward: str = "reward"
    propensities: str = "logged"  # or uniform, or estimated
    steps: int | None = None  # in a replay, the rows that the policy learned from
    skipped: dict[str, str] = field(default_factory=dict)  # estimator -> why this log cannot serve it
    assumptions: list[str] = field(default_factory=list)

    _report = "slatelab.report.commands:evaluation_document"

    @property
    def reliable(self) -> bool:
        return not self.warnings

    @property
    def judge(self) -> str:
        """The estimator that the verdict rests on."""
        return next(name for name in ("dr", "snips", "replay") if name in self.estimates)

    @property
    def winner(self) -> str | None:
        """Either "target" or "logger", or None where the log cannot tell."""
        _, low, high = self.gains[self.judge] if (self.logged.low or 0) <= 0 else self.lifts[self.judge]
        if not self.reliable or low is None or high is None:
            return None
        return "target" if low > _ROUNDING else "logger" if high < -_ROUNDING else None

    def with_estimate(self, name: str, estimate: Statistic, logged: Statistic) -> Self:
        return replace(
            self,
            estimates=self.estimates | {name: estimate.interval()},
            lifts=self.lifts | {name: estimate.lift_over(logged)},
            gains=self.gains | {name: (estimate - logged).interval()},
        )

    def without(self, name: str, reason: str) -> Self:
        """An estimator that the log cannot serve has its reason, and no row."""
        parts = {key: {k: v for k, v in vars(self)[key].items() if k != name} for key in _BY_ESTIMATOR}
        return replace(self, **parts, skipped=self.skipped | {name: reason})  # type: ignore[arg-type]

    def spanning(self, name: str, other: str) -> Self:
        """With one estimator's intervals widened to hold another's."""
        parts = {key: dict(vars(self)[key]) for key in _BY_ESTIMATOR}
        for found in parts.values():
            ours, theirs = found[name], found[other]
            is_known = None not in (*ours, *theirs)
            ends = (min(ours.low, theirs.low), max(ours.high, theirs.high)) if is_known else ()
            found[name] = Interval(ours.mean, *ends)
        return replace(self, **parts)  # type: ignore[arg-type]

    def withheld(self, reason: str) -> Self:
        """With no value from any estimator."""
        parts = {key: dict.fromkeys(self.estimates, Interval()) for key in _BY_ESTIMATOR}
        return replace(self, **parts, supported=False, warnings=[reason])  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            **{"doubts" if key == "warnings" else key: value for key, value in vars(self).items()},
            "estimates": {name: e._asdict() | {"needs": NEEDS[name]} for name, e in self.estimates.items()},
            "lifts": {name: lift._asdict() for name, lift in self.lifts.items()},
            "gains": {name: gain._asdict() for name, gain in self.gains.items()},
            "logged": self.logged._asdict(),
            "overlap": self.overlap._asdict(),
            "reliable": self.reliable,
            "winner": self.winner,
        }


def standard_estimates(
    rows: Rows, overlap: Statistic, predictions: Predictions | None, clip: float | None
) -> dict[str, Statistic]:
    """IPS, clipped IPS and SNIPS and, given a reward model, the direct method and DR."""
    plain = ips(rows)
    clipped = ips(rows, clip or math.sqrt(len(rows.reward)))  # Ionides (2008): bias and noise both vanish
    found = {"ips": plain, "clipped_ips": clipped, "snips": plain / overlap}
    if predictions is not None:
        found |= {"dm": direct_method(rows, predictions), "dr": doubly_robust(rows, predictions)}
    return found


def judge(rows: Rows, overlap: Statistic, estimates: Mapping[str, Statistic]) -> Evaluation:
    """Put intervals on the estimates, or withhold them where the weights show that they would be wrong."""
    logged, size, largest = rows.logged(), effective_size(rows.weight), float(rows.weight.max())
    result = Evaluation(
        estimates={},
        lifts={},
        gains={},
        logged=logged.interval(),
        overlap=overlap.interval(),
        effective_sample_size=size,
        largest_weight=largest,
        supported=True,
        warnings=_warnings(rows, overlap, size, largest) if overlap.value else [],
        rows=len(rows.reward),
        pages=int(rows.units.pages.sum()),
        units=len(rows.units),
        unit=rows.units.name,
    )
    if is_supported(overlap) and not is_inflated(overlap):
        for name, estimate in estimates.items():
            result = result.with_estimate(name, estimate, logged)
        return result
    return replace(result, estimates=dict.fromkeys(estimates, Interval())).withheld(
        _unsupported(overlap.value)
    )


def is_supported(overlap: Statistic) -> bool:
    """False where the logger clearly misses a part of the target that matters."""
    if overlap.value >= LEAST_OVERLAP:
        return True
    return overlap.value > 0 and (overlap.interval(0.999).high or 1) >= LEAST_OVERLAP


def is_inflated(overlap: Statistic) -> bool:
    """True propensities give weights that average 1 at most."""
    return overlap.value > 1 / LEAST_OVERLAP and (overlap.interval(0.999).low or 0) > 1 / LEAST_OVERLAP


def _unsupported(overlap: float) -> str:
    if overlap > 1:
        return f"The weights average {overlap:.3g}, not 1: the propensities contradict the log."
    extent = "wholly unsupported: the log never shows what it would show"
    if overlap > 0:
        extent = f"unsupported: the log lacks about {1 - overlap:.0%} of what it would show"
    return f"The target is {extent}. Log some traffic that gives its choices a chance."


def _warnings(rows: Rows, overlap: Statistic, size: float, largest: float) -> list[str]:
    share = largest / rows.weight.sum()
    rewards = effective_size(rows.weight * rows.reward)
    (_, low, high), usual = overlap.interval(0.999), overlap.interval()
    is_off = (high or 1) < 0.99 or (low or 1) > 1.01 or (usual.high or 1) < LEAST_OVERLAP
    checks = {
        f"The weights leave an effective sample of only {size:.3g} rows.": size < LEAST_SAMPLE_SIZE,
        f"One row carries {share:.0%} of all the weight.": share > MOST_WEIGHT_SHARE,
        f"The estimate rests on about {rewards:.2g} rewarded rows.": rewards < LEAST_REWARDS,
        f"There are only {len(rows.units)} independent {rows.units.name}s.": len(rows.units) < LEAST_UNITS,
        f"The weights average {overlap.value:.3g}, not 1: the propensities are not those of this log, "
        "or the logger misses some of the target's choices.": is_off,
    }
    return [warning for warning, found in checks.items() if found]
