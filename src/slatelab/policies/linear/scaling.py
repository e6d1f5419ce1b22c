"""Sets a ridge's prior and noise from the data, so that no unit of reward or feature matters.

The context's last entry must be the constant 1. Arms are shrunk toward one model of all their
data, by as much as they prove alike. Observations count for less where rewards are noisier.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.policies.linear.ridge import Ridge, add_scaled, dot, packed, rescale, solve

_SHARED, _NOISE = 0, 1  # the pooled models: of the reward, and of its squared error
_MOST_WEIGHT = 5.0  # an observation counts at most this much more, or less, than an average one
_KEPT_ERRORS = 0.6  # at each refit, since the errors of earlier models overstate the noise
_CAUTION = 2.0  # the noise model is half trusted after this x kurtosis x features observations
_ARM_SPREAD = 0.6  # the first guess at the variance between arms, as a share of the rewards' variance
_GUESS_WEIGHT = 2.0  # how many well-measured weights that guess is worth

_TALLY = np.dtype(
    [
        ("count", "f8"),
        ("mean", "f8"),  # of rewards
        ("deviations", "f8"),  # sum of squares about that mean
        ("errors", "f8"),  # sum of squared errors
        ("errors_squared", "f8"),
        ("recent_count", "f8"),
        ("recent_errors", "f8"),  # weighted, and fading
        ("kurtosis", "f8"),  # of errors, as of the last refit
        ("strength", "f8"),  # the ridge on standardised features; 0 until rewards have varied
    ]
)


class Scaling(NamedTuple):
    pooled: Ridge
    tally: np.ndarray  # one _TALLY record
    relative_noise: np.ndarray  # weights that give the noise's variance at x, over its average

    @staticmethod
    def empty(size: int) -> "Scaling":
        return Scaling(Ridge.empty(2, size, 1.0), np.zeros(1, _TALLY), np.eye(1, size, size - 1).ravel())


@kernel
def is_ready(scaling: Scaling) -> bool:
    """Whether rewards have varied yet. Until then there is no scale."""
    return scaling.tally[0]["strength"] > 0


@kernel
def noise(scaling: Scaling) -> float:
    """The standard deviation of an observation of weight 1."""
    tally = scaling.tally[0]
    return math.sqrt(tally["recent_errors"] / max(tally["recent_count"], 1e-9))


@kernel
def weight(scaling: Scaling, x: np.ndarray) -> float:
    """How much an observation at x counts: the inverse of its relative variance.

    It counts less while too few errors have been seen to know that variance. Else a few unlucky
    early rewards, taken for precise, can bury the best arm for good.
    """
    tally = scaling.tally[0]
    trust = (tally["count"] + 1) / (tally["count"] + 1 + _CAUTION * (tally["kurtosis"] or 10.0) * len(x))
    return trust / min(max(dot(scaling.relative_noise, x), 1 / _MOST_WEIGHT), _MOST_WEIGHT)


@kernel
def note(scaling: Scaling, x: np.ndarray, reward: float, k: float, squared_error: float) -> None:
    """Tally an observation of weight k."""
    tally = scaling.tally[0]
    tally["count"] += 1
    step = reward - tally["mean"]
    tally["mean"] += step / tally["count"]
    tally["deviations"] += step * (reward - tally["mean"])
    if not is_ready(scaling):  # there is no model to err yet
        squared_error = step * (reward - tally["mean"])
    tally["errors"] += squared_error
    tally["errors_squared"] += squared_error * squared_error
    tally["recent_count"] += 1
    tally["recent_errors"] += k * squared_error
    add_scaled(scaling.pooled.moments[_NOISE], k * squared_error, x)


@kernel
def age(scaling: Scaling, kept: float) -> None:
    """Discount what has been tallied."""
    tally = scaling.tally[0]
    tally["count"] *= kept
    tally["deviations"] *= kept
    tally["errors"] *= kept
    tally["errors_squared"] *= kept
    rescale(scaling.pooled.moments[_NOISE], kept)


@cold_kernel
def set_prior(scaling: Scaling, ridge: Ridge) -> None:
    """Refit the pooled models and give the ridge its new prior. Its arms then need solving."""
    tally, pooled, size = scaling.tally[0], scaling.pooled, len(ridge.x)
    reward_variance, average_error = tally["deviations"] / tally["count"], tally["errors"] / tally["count"]
    if not (reward_variance > 0 and average_error * average_error > 0 and noise(scaling) > 0):
        return
    for entry in range(pooled.gram.shape[1]):
        pooled.gram[_SHARED, entry] = pooled.gram[_NOISE, entry] = _total(ridge.gram, entry)
    for i in range(size):
        pooled.moments[_SHARED, i] = _total(ridge.moments, i)

    noise_variance = noise(scaling) ** 2
    kurtosis = tally["kurtosis"] = tally["errors_squared"] / tally["count"] / (average_error * average_error)
    levels, strengths = (tally["mean"], average_error), (noise_variance / reward_variance, kurtosis)
    for model in range(len(pooled.gram)):
        pooled.prior_mean[-1] = levels[model]
        _standardise(pooled.prior_precision, pooled.gram[model], size, strengths[model])
        solve(pooled, model)

    tally["strength"] = noise_variance / _spread_between_arms(scaling, ridge, _ARM_SPREAD * reward_variance)
    _standardise(ridge.prior_precision, pooled.gram[_SHARED], size, tally["strength"])
    for i in range(size):
        ridge.prior_mean[i] = pooled.weights[_SHARED, i]
        scaling.relative_noise[i] = pooled.weights[_NOISE, i] / average_error
    tally["recent_count"] *= _KEPT_ERRORS
    tally["recent_errors"] *= _KEPT_ERRORS


@kernel
def _total(by_arm: np.ndarray, entry: int) -> float:
    total = 0.0
    for arm in range(len(by_arm)):
        total += by_arm[arm, entry]
    return total


@cold_kernel
def _standardise(precision: np.ndarray, gram: np.ndarray, size: int, strength: float) -> None:
    """The prior that a ridge on standardised features implies for the raw ones.

    The intercept, and all the slopes together, each have a prior variance of 1 / strength.
    """
    last = size - 1
    total = gram[packed(last, last)]
    for i in range(size):
        centre = gram[packed(last, i)] / total
        for j in range(i + 1):
            precision[packed(i, j)] = strength * centre * gram[packed(last, j)] / total
        if i < last:
            spread = gram[packed(i, i)] / total - centre * centre
            precision[packed(i, i)] += (
                strength * last * (spread if spread > 1e-12 * centre**2 + 1e-200 else 1.0)
            )


@cold_kernel
def _spread_between_arms(scaling: Scaling, ridge: Ridge, guess: float) -> float:
    """One step of MacKay's evidence update: distance from the prior, per weight that data decide."""
    if not is_ready(scaling):
        return guess
    distance, decided = 0.0, 0.0
    for arm in range(len(ridge.gram)):
        decided += max(dot(ridge.covariance[arm], ridge.gram[arm]), 0.0)
        for i in range(len(ridge.x)):
            for j in range(i + 1):
                gaps = (ridge.weights[arm, i] - ridge.prior_mean[i]) * (
                    ridge.weights[arm, j] - ridge.prior_mean[j]
                )
                distance += (1 if i == j else 2) * gaps * ridge.prior_precision[packed(i, j)]
    return (distance / scaling.tally[0]["strength"] + _GUESS_WEIGHT * guess) / (decided + _GUESS_WEIGHT)
