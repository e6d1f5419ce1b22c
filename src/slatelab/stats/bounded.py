"""Draws from a multivariate normal, some of whose parts have bounds."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

_SWEEPS = 30


def bounded_normal(
    mean: np.ndarray,
    covariance: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    spike: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The few parts with a finite `low` come by Gibbs sampling, and the rest follow them.

    A part may also be exactly at its `low`, with the weight of a stretch of length `spike` there.
    """
    drawn = mean + np.linalg.cholesky(covariance) @ rng.standard_normal(len(mean))
    bounded = np.flatnonzero(np.isfinite(low))
    precision = np.linalg.inv(covariance[np.ix_(bounded, bounded)])
    part, spreads = drawn[bounded].clip(low[bounded], high[bounded]), precision.diagonal() ** -0.5
    for index in np.tile(np.arange(len(bounded)), _SWEEPS):
        centre = part[index] - precision[index] @ (part - mean[bounded]) * spreads[index] ** 2
        ends = (np.array([low[bounded[index]], high[bounded[index]]]) - centre) / spreads[index]
        side = -1 if ends[0] > 0 else 1  # logarithms are exact in the lower tail
        below, above = np.sort(log_ndtr(side * ends))
        slab = (
            np.log(spreads[index] * np.sqrt(2 * np.pi))
            + ends[0] ** 2 / 2
            + above
            + np.log1p(-np.exp(below - above))
        )
        if spike[bounded[index]] and rng.logistic() > slab - np.log(spike[bounded[index]]):
            part[index] = low[bounded[index]]
            continue
        share = rng.random()
        part[index] = centre + side * spreads[index] * ndtri_exp(
            above + np.log(share + (1 - share) * np.exp(below - above))
        )
    return drawn + covariance[:, bounded] @ (precision @ (part - drawn[bounded]))
