"""What to do about a comparison, and what it costs at first."""

import math
from typing import Literal, NamedTuple

import numpy as np

from slatelab.stats.interval import Interval
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.execution.samples import Samples


class EarlyCost(NamedTuple):
    """What a policy gives up while it learns."""

    days_lost: Interval  # its deepest cumulative deficit, in days of the baseline's metric
    worst_day: int
    break_even: int | None  # the day from which it stays ahead in all; None if it never does
    earliest: int | None  # the same for the upper and lower ends of the interval
    latest: int | None


class Decision(NamedTuple):
    action: Literal["test", "keep", "cannot_tell", "none"]
    policy: str | None = None  # the best candidate
    collect: str | None = None  # what would settle it
    early_cost: EarlyCost | None = None


def decide(comparison: Comparison) -> Decision:
    candidates = [name for name in comparison.contenders if name != comparison.baseline]
    if not candidates and comparison.distrusted and comparison.withheld and comparison.candidates:
        return Decision("cannot_tell", comparison.candidates[0], comparison.withheld)
    if not candidates:
        barred = any(not comparison.study.policies[name].oracle for name in comparison.candidates)
        return Decision("keep" if barred and not comparison.withheld else "none")
    leads = {name: comparison.lead(name) for name in candidates}
    useful = [name for name in candidates if not leads[name].high < comparison.study.useful_lift]
    proven = [name for name in useful if leads[name].low > 0]
    best = (proven or useful or candidates)[0]
    cost = _early_cost(comparison, best)
    if comparison.withheld:
        return Decision("cannot_tell", best, comparison.withheld, cost)
    if not useful and (unjudged := [name for name in comparison.candidates if name in comparison.distrusted]):
        return Decision("cannot_tell", unjudged[0], comparison.distrusted[unjudged[0]])
    if proven or not useful:
        return Decision("test" if proven else "keep", best, None, cost)
    return Decision("cannot_tell", best, _what_to_collect(comparison, best), cost)


def running_mean(samples: Samples, metric: str) -> np.ndarray:
    """(runs, days): a daily metric averaged up to each day, over visits where the days' traffic is known."""
    values = np.nan_to_num(samples.daily[metric])
    weights = samples.daily.get("visits") if not metric.startswith("total_") else None
    weights = np.ones_like(values) if weights is None else weights
    return np.cumsum(values * weights, axis=1) / np.maximum(np.cumsum(weights, axis=1), 1)


def first_day_for_good(holds: np.ndarray) -> int | None:
    """The day, counted from 1, from which a condition holds to the end."""
    failures = np.flatnonzero(~holds)
    return None if not holds[-1] else int(failures[-1]) + 2 if len(failures) else 1


def _early_cost(comparison: Comparison, policy: str) -> EarlyCost | None:
    if not comparison.has_lift(policy) or not comparison.adds_up:
        return None
    ours, theirs = (
        running_mean(comparison.samples[n], comparison.metric) for n in (policy, comparison.baseline)
    )
    lead = comparison.sampling.lift(ours, theirs).times(comparison.direction)
    if np.isnan(lead.mean).all():
        return None
    worst = int(np.nanargmin(lead.mean * np.arange(1, len(lead.mean) + 1)))
    days = (first_day_for_good(part >= 0) for part in (lead.mean, lead.high, lead.low))
    return EarlyCost(lead.at(worst).times(-(worst + 1)), worst + 1, *days)


def _what_to_collect(comparison: Comparison, policy: str) -> str:
    """The interval must shrink until it leaves out either no lift, or a useful one."""
    lead = comparison.lead(policy)
    if comparison.runs < (32 if comparison.world.uncertain else 8) or math.isnan(lead.low):
        return f"{comparison.runs} runs are too few; ask for 64."
    room = max(lead.mean, comparison.study.useful_lift - lead.mean)
    factor = 2 * ((lead.high - lead.mean) / room) ** 2  # twice what would only just do
    names = policy, comparison.baseline
    ours, theirs = map(comparison.values, names)
    weights = np.array([1, -ours.mean() / (theirs.mean() or 1)])
    found = comparison.sampling.variances(
        weights @ [ours, theirs], weights @ [*map(comparison.expected, names)]
    )
    if found.posterior > found.of_mean:
        error, times = (lead.high - lead.mean) / 2, float(f"{factor:.2g}")
        return "More runs will not settle it, as the uncertainty is in the log. " + (
            comparison.world.cure(error, error / factor**0.5)
            or f"About {times:g} times as much log should, or less if some of it is randomised."
        )
    return f"About {float(f'{factor * comparison.runs:.2g}'):,.0f} runs should settle it."
