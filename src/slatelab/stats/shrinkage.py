"""Rates that rest on few trials, drawn toward the overall rate."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import kernel


@kernel
def smoothed_rate[Amount: (float, np.ndarray)](
    clicks: Amount, trials: Amount, usual: float, weight: float = 1.0
) -> Amount:
    """Clicks over trials, with one more trial, or `weight` more, at the usual rate."""
    return (clicks + weight * usual) / (trials + weight)


class ShrunkRates(NamedTuple):
    """An amount per trial for each unit, drawn toward the overall rate as far as the units look alike.

    This is Buhlmann-Straub credibility: empirical Bayes, with both variances from an analysis of variance.
    """

    own: np.ndarray  # the part of each estimate that comes from the unit's own rows
    borrowed: np.ndarray  # the weight of the overall rate
    trials: np.ndarray
    overall: float
    overall_error: float
    between: float  # the variance of the units' true rates
    between_error: float  # its standard error, were the units alike
    signed: bool

    @staticmethod
    def of(amounts: np.ndarray, trials: np.ndarray, unit: np.ndarray, units: int) -> "ShrunkRates":
        """The arguments are by row. Some row must have trials, and those that have none are passed over."""
        if not (tried := trials > 0).all():
            amounts, unit, trials = amounts[tried], unit[tried], trials[tried]
        total, count = np.bincount(unit, amounts, units), np.bincount(unit, trials, units)
        seen, rate = np.count_nonzero(count), total / np.maximum(count, 1e-12)
        mean = total.sum() / count.sum()
        scatter = count @ (rate - mean) ** 2
        # The variance of one trial. One row's worth of the overall scatter keeps it finite.
        noise = max((amounts**2 / trials).sum() - total @ rate, 0) + scatter / seen
        noise = noise / (len(unit) - seen + 1) + 1e-12 * (1 + mean**2)
        evidence = max(count.sum() - count @ count / count.sum(), 1.0)
        error = noise * np.sqrt(2 * seen) / evidence
        between = max((scatter - (seen - 1) * noise) / evidence, error / 2)  # no log proves units equal
        borrowed = noise / (noise + count * between)
        own, weight = (1 - borrowed) * rate, (1 - borrowed).sum()
        overall = own.sum() / weight, np.sqrt(between / weight)
        return ShrunkRates(own, borrowed, count, *overall, between, error, amounts.min() < 0)

    @property
    def mean(self) -> np.ndarray:
        return self.own + self.borrowed * self.overall

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Every unit's rate, from the posterior: normal where amounts can be negative, and else gamma."""

        def around(mean: np.ndarray, error: np.ndarray | float) -> np.ndarray:
            if self.signed:
                return rng.normal(mean, error)
            return rng.gamma((mean / error) ** 2) * error**2 / np.maximum(mean, 1e-300)

        overall = around(np.array(self.overall), self.overall_error)
        return around(self.own + self.borrowed * overall, np.sqrt(self.borrowed * self.between))
