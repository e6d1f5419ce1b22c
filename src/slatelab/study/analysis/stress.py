"""Sensitivity: whether the best policy stays the best when the assumptions move."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from slatelab.stats.interval import Interval
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.execution.runner import Runner
from slatelab.study.file.plan import Variant
from slatelab.study.file.ranges import spread
from slatelab.study.file.settings import Stress, Study


class Step(NamedTuple):
    value: object
    best: str  # by the mean
    lift: Interval  # of the best candidate over the baseline


class Flip(NamedTuple):
    """Where a rival overtakes the study's best policy."""

    rival: str
    side: str  # the rival leads "above", "below" or "at" the value
    value: object
    low: object  # the values between which neither leads beyond the interval
    high: object
    clear: bool  # at some step the rival leads beyond the interval


class Sweep(NamedTuple):
    """One assumption over its range, with the others as the study has them."""

    key: str
    steps: list[Step]
    swing: float  # the largest lift less the smallest
    flips: list[Flip]


class StressResult(NamedTuple):
    policy: str  # the best candidate, whose lift is followed
    leader: str  # the study's best policy, which may be the baseline
    scenarios: int
    wins: dict[str, Interval]  # the share of scenarios in which each policy has the best mean
    sweeps: list[Sweep]  # the largest swing first


def stress(
    cell: Variant[Study], nominal: Comparison, policy: str, settings: Stress, runner: Runner
) -> StressResult:
    ranges = cell.stress_ranges()
    whole = cell.whole_keys(ranges)

    def compare(points: list[dict[str, object]], runs: int, task: str) -> list[Comparison]:
        variants = [cell.changed(point) for point in points]
        samples = iter(runner.samples([request for v in variants for request in v.requests(runs)], task))
        return [
            Comparison.of(v.study, nominal.world, [next(samples) for _ in v.study.policies]) for v in variants
        ]

    def best(comparison: Comparison) -> str:
        return max(nominal.contenders, key=lambda name: nominal.direction * comparison.values(name).mean())

    # Each scenario has its own seed, so that one lucky set of runs cannot win them all.
    points = spread(ranges, whole, settings.scenarios, cell.study.seed)
    points = [point | {"seed": cell.study.seed + 1 + index} for index, point in enumerate(points)]
    wins = Counter(map(best, compare(points, max(settings.runs // 4, 1), "stress scenarios")))

    sweeps = []
    for key, span in ranges.items():
        values = span.steps(settings.steps, key in whole)
        comparisons = compare([{key: value} for value in values], settings.runs, f"stress {key}")
        steps = [Step(value, best(c), c.lift(policy)) for value, c in zip(values, comparisons, strict=True)]
        flips = []
        for rival in nominal.contenders[1:]:
            leads = [comparison.lead(rival, nominal.contenders[0]) for comparison in comparisons]
            flips += (_flips_at_choices if span.choices else _flips_in_range)(rival, values, leads)
        sweeps.append(Sweep(key, steps, float(np.ptp([step.lift.mean for step in steps])), flips))
    shares = {name: Interval.of_share(wins[name], len(points)) for name in nominal.contenders}
    sweeps.sort(key=lambda sweep: -sweep.swing)
    return StressResult(policy, nominal.contenders[0], len(points), shares, sweeps)


def _flips_at_choices(rival: str, values: Sequence[object], leads: list[Interval]) -> list[Flip]:
    pairs = zip(values, leads, strict=True)
    return [
        Flip(rival, "at", value, value, value, bool(lead.low > 0)) for value, lead in pairs if lead.mean > 0
    ]


def _flips_in_range(rival: str, values: Sequence[object], leads: list[Interval]) -> list[Flip]:
    """Where the rival's lead crosses 0, with straight lines between the steps."""
    steps = np.array(values, float)
    fine = np.linspace(steps[0], steps[-1], 1001)
    mean, low, high = (np.interp(fine, steps, part) for part in zip(*leads, strict=True))
    if (mean > 0).all():
        return [Flip(rival, "above", values[0], values[0], values[0], bool((low > 0).any()))]
    decided = np.flatnonzero((low > 0) | (high < 0))
    edges = [0, *np.flatnonzero(np.diff(mean > 0)) + 1, len(fine)]
    flips = []
    for before, after in pairwise(pairwise(edges)):
        at = before[1]
        ahead = slice(*(after if mean[at] > 0 else before))
        ends = fine[[max(decided[decided < at], default=0), min(decided[decided >= at], default=-1)]]
        side = "above" if mean[at] > 0 else "below"
        flips.append(Flip(rival, side, fine[at], ends[0], ends[1], bool((low[ahead] > 0).any())))
    return flips
