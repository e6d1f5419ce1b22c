"""Amounts per trial that follow their units' features, and each unit's own record as far as it has one."""

from typing import Literal, NamedTuple

import numpy as np

from slatelab.stats.shrinkage import ShrunkRates

Family = Literal["poisson", "gamma", "normal"]
"""The variance goes with the mean, with its square, or with neither. The first two have a log link."""

_LEAST_SPREAD, _MOST_SPREAD = 0.05, 1.0  # of a weight's prior


class RegressedRates(NamedTuple):
    """A generalised linear model, and then credibility for what it leaves of each unit."""

    features: np.ndarray  # (units, features), about their means
    root: np.ndarray  # of the weights' covariance
    fitted: np.ndarray  # by unit
    rest: ShrunkRates  # over `fitted`, or for the normal family less it
    additive: bool

    @staticmethod
    def of(
        amounts: np.ndarray, trials: np.ndarray, unit: np.ndarray, features: np.ndarray, family: Family
    ) -> "RegressedRates":
        """The first three are by row. `features` is by unit, on a scale of about 1."""
        amounts, unit, trials = amounts[trials > 0], unit[trials > 0], trials[trials > 0]
        sums, counts = (np.bincount(unit, values, len(features)) for values in (amounts, trials))
        features = features - counts @ features / counts.sum()
        fitted, covariance = _fit(features, sums, counts, family)
        rows = {
            "poisson": (amounts, trials * fitted[unit]),
            "gamma": (amounts / np.maximum(fitted[unit], 1e-300), trials),
            "normal": (amounts - trials * fitted[unit], trials),
        }[family]
        rest = ShrunkRates.of(*rows, unit, len(features))._replace(signed=family == "normal")
        return RegressedRates(features, np.linalg.cholesky(covariance), fitted, rest, family == "normal")

    @property
    def mean(self) -> np.ndarray:
        return self.fitted + self.rest.mean if self.additive else self.fitted * self.rest.mean

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """An error in the weights moves a unit only as far as it borrows from them."""
        error = self.rest.borrowed * (self.features @ (self.root @ rng.standard_normal(len(self.root))))
        rest = self.rest.draw(rng)
        return self.fitted + rest + error if self.additive else self.fitted * rest * np.exp(error)


def _fit(
    features: np.ndarray, sums: np.ndarray, counts: np.ndarray, family: Family
) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's fitted rate, and the weights' covariance, by reweighted least squares.

    Each weight has a prior of its own, fitted as it goes, so a feature that says nothing adds
    little noise, and one that says all is not held back.
    """
    seen, mean = counts > 0, sums.sum() / counts.sum()
    design = np.column_stack([np.ones(len(features)), features])
    rows, rate, count = design[seen], sums[seen] / counts[seen], counts[seen]
    scale = max(np.sqrt(np.average((rate - mean) ** 2, weights=count)), 1e-9) if family == "normal" else 1.0
    weights, spreads = np.zeros(design.shape[1]), np.full(design.shape[1], 0.3)
    weights[0] = mean if family == "normal" else np.log(mean)
    for _ in range(12):
        linear = rows @ weights
        fitted = linear if family == "normal" else np.exp(linear)
        error = rate - fitted if family == "normal" else rate / fitted - 1
        weight = count * fitted if family == "poisson" else count
        noise = (weight @ error**2 + 5 * scale**2 * (family == "poisson")) / (
            len(rate) + 5 * (family == "poisson")
        )
        weight = weight / max(noise, 1e-6 * scale**2)
        precision = np.append(0, (spreads[1:] * scale) ** -2.0)
        if len(rate) < 2 * len(weights):  # too few units to judge features by
            precision[1:] = (1e-5 * scale) ** -2
        covariance = np.linalg.inv((rows.T * weight) @ rows + np.diag(precision))
        step = covariance @ (rows.T @ (weight * error) - precision * weights)
        weights += step / max(np.abs(rows @ step).max() / (2 * scale), 1)
        spreads = (np.sqrt(weights**2 + np.diag(covariance)) / scale).clip(_LEAST_SPREAD, _MOST_SPREAD)
    linear = (design @ weights).clip((rows @ weights).min() - scale, (rows @ weights).max() + scale)
    return linear if family == "normal" else np.exp(linear), covariance[1:, 1:]
