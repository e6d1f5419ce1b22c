"""Intervals over paired runs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from slatelab.stats.interval import Interval

_LEAST_FREEDOM = 10  # Satterthwaite's formula goes to 0 where the posterior's variance does

Pair = tuple[np.ndarray, np.ndarray]


class Variances(NamedTuple):
    posterior: Any
    resolution: Any  # the standard error of that, were it 0: run noise can hide as much
    of_mean: Any  # over the runs
    freedom: Any


@dataclass(frozen=True)
class Sampling:
    """How the runs came about, which decides what their intervals mean. The run is each array's first axis.

    In a synthetic world an interval is Student's, for the mean over runs. In a fitted world runs share
    posterior draws, and the interval spans the posterior of the expected value: the variance between
    draws, less the part that is run noise, plus the error of the mean. More runs do not shrink the first.
    `expected` values are the same runs without the luck of their clicks, and so show it more exactly.
    """

    draws: np.ndarray | None = None  # each run's posterior draw, numbered from 0
    error_rate: float = 0.05

    def mean(self, values: np.ndarray, jointly: int = 1, expected: np.ndarray | None = None) -> Interval:
        """It holds together with `jointly - 1` others, by Sidak's inequality."""
        centre = values.mean(axis=0)
        reach = self._reach(values, jointly, expected)
        return Interval(centre, centre - reach, centre + reach)

    def ratio(
        self, top: np.ndarray, bottom: np.ndarray, jointly: int = 1, expected: Pair | None = None
    ) -> Interval:
        """A ratio of means, by the delta method."""
        with np.errstate(divide="ignore", invalid="ignore"):
            scale = np.where(bottom.mean(axis=0) == 0, np.nan, bottom.mean(axis=0))
            centre = top.mean(axis=0) / scale
            steadier = None if expected is None else (expected[0] - centre * expected[1]) / scale
            reach = self._reach((top - centre * bottom) / scale, jointly, steadier)
        return Interval(centre, centre - reach, centre + reach)

    def lift(
        self, candidate: np.ndarray, baseline: np.ndarray, jointly: int = 1, expected: Pair | None = None
    ) -> Interval:
        """The change over the size of the baseline, so that a rise is positive even from below 0."""
        sign = np.sign(baseline.mean(axis=0))
        expected = expected and (expected[0] - expected[1], expected[1] * sign)
        lift = self.ratio(candidate - baseline, baseline * sign, jointly, expected)
        counts = (candidate >= 0).all() and (baseline >= 0).all()  # these cannot lose more than everything
        return lift._replace(low=np.maximum(lift.low, -1.0)) if counts else lift

    def variances(self, values: np.ndarray, expected: np.ndarray | None = None) -> Variances:
        runs, noise = len(values), self.noise(values)
        if self.draws is None:
            return Variances(0.0, 0.0, noise / runs, runs - 1)
        sizes = np.bincount(self.draws)
        draws = len(sizes)
        typical_size = (runs - (sizes**2).sum() / runs) / (draws - 1)

        def between_draws(values: np.ndarray, noise: Any) -> Any:
            squares = (runs - 1) * values.var(axis=0, ddof=1) - (runs - draws) * noise
            return np.maximum(squares, 0) / (draws - 1)

        of_mean = np.maximum(between := between_draws(values, noise), noise) / runs
        if expected is not None:
            between = between_draws(expected, noise := self.noise(expected))
        posterior = np.maximum(between - noise, 0) / typical_size
        resolution = noise * np.sqrt(2 / (draws - 1) + 2 / max(runs - draws, 1)) / typical_size
        # Satterthwaite's: the more noise is taken out, the less sure is what remains.
        kept = (posterior + of_mean) / np.maximum(between / typical_size + of_mean, 1e-300)
        freedom = np.maximum((draws - 1) * kept**2, min(draws - 1, _LEAST_FREEDOM))
        return Variances(posterior, resolution, of_mean, freedom)

    def noise(self, values: np.ndarray) -> Any:
        """The variance between runs in one world. Where too few runs repeat a draw to tell, it is 0."""
        if self.draws is None:
            return values.var(axis=0, ddof=1)
        sizes = np.bincount(self.draws)
        sums = np.zeros((len(sizes), *values.shape[1:]))
        np.add.at(sums, self.draws, values)
        residuals = values - (sums.T / sizes).T[self.draws]
        repeats = len(values) - len(sizes)
        return (residuals**2).sum(axis=0) / (repeats if repeats >= _LEAST_FREEDOM else np.inf)

    def _reach(self, values: np.ndarray, jointly: int, expected: np.ndarray | None) -> Any:
        from scipy.special import stdtrit

        if len(values) < 2:
            return np.full(values.shape[1:], np.nan)
        posterior, resolution, of_mean, freedom = self.variances(values, expected)
        level = (1 - self.error_rate) ** (1 / max(jointly, 1))
        return stdtrit(freedom, (1 + level) / 2) * np.sqrt(np.maximum(posterior, resolution / 2) + of_mean)
