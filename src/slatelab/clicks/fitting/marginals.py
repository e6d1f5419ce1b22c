"""The posterior of each pair's own probability, such as its attraction, under a logit-normal prior.

A skip that was examined with chance w multiplies the likelihood by 1 - w a. A pair's skips are summed
up as (1 - w a)^k, which has the same slope and curvature. What is left is an integral in one dimension.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import compiled, kernel
from slatelab.engine.random import Key, child, normal, uniform

EVIDENCE = np.dtype([("hits", "f8"), ("slope", "f8"), ("curvature", "f8")])
"""A pair's clicks, and the first two derivatives, negated, of the log-likelihood of its skips."""

_RULES = [np.polynomial.hermite_e.hermegauss(nodes) for nodes in (3, 5, 9)]
_RULE_STARTS = np.cumsum([0, *(len(nodes) for nodes, _ in _RULES)])
_NODES = np.concatenate([nodes for nodes, _ in _RULES])
_WEIGHTS = np.concatenate([weights * np.exp(nodes**2 / 2) for nodes, weights in _RULES])
_METROPOLIS_STEPS = 6


class Normal(NamedTuple):
    """The prior of each logit."""

    centre: np.ndarray
    spread: np.ndarray


class Moments(NamedTuple):
    """The posterior of each probability, and of its logit."""

    mean: np.ndarray
    variance: np.ndarray
    logit_mean: np.ndarray
    logit_variance: np.ndarray


class Density(NamedTuple):
    hits: float
    misses: float
    examined: float
    centre: float
    precision: float


def posterior_moments(evidence: np.ndarray, point: np.ndarray, prior: Normal) -> Moments:
    """The posterior, from evidence that was measured at the probabilities `point`."""
    moments = Moments(*np.empty((4, len(point))))
    _integrate(evidence, point, prior, moments)
    return moments


def sample(evidence: np.ndarray, point: np.ndarray, prior: Normal, key: Key) -> np.ndarray:
    """One draw of every probability from that posterior."""
    drawn = np.empty(len(point))
    _sample(evidence, point, prior, key, drawn)
    return drawn


@kernel
def without_skip(mean: float, variance: float, examined: float) -> float:
    """The posterior mean had one skip not been seen, so that the skip is not used to explain itself.

    `examined` is the chance that it was examined, given the skip. Exact for a Beta where that is 1.
    """
    size = max(mean * (1 - mean) / variance - 2 * examined * examined, 0.1)
    return min(mean + mean * examined / size, (1 + mean) / 2)


@kernel
def _density(evidence: np.ndarray, point: np.ndarray, prior: Normal, unit: int) -> Density:
    slope, curvature, at = evidence[unit]["slope"], evidence[unit]["curvature"], point[unit]
    examined = min(curvature / (slope + curvature * at), 1.0) if curvature > 0 else 1.0
    misses = slope * (1 - examined * at) / examined
    return Density(evidence[unit]["hits"], misses, examined, prior.centre[unit], 1 / prior.spread[unit] ** 2)


@kernel
def _expit(logit: float) -> float:
    return 1 / (1 + math.exp(-min(max(logit, -30.0), 30.0)))


@kernel
def _log_density(density: Density, logit: float, chance: float) -> float:
    value = density.misses * math.log(1 - density.examined * chance)
    if density.hits > 0:
        value += density.hits * math.log(chance)
    return value - density.precision * (logit - density.centre) ** 2 / 2


@kernel
def _peak(density: Density, start: float) -> tuple[float, float]:
    """The mode and width of the logit's density, by Newton's method."""
    logit, limit, curvature = math.log(start / (1 - start)), 2.0, density.precision
    for _ in range(60):
        chance = _expit(logit)
        pull = density.examined * chance * (1 - chance) / (1 - density.examined * chance)
        slope = (
            density.hits * (1 - chance) - density.misses * pull - density.precision * (logit - density.centre)
        )
        bend = density.hits * chance * (1 - chance) + density.misses * pull * (1 - 2 * chance + pull)
        curvature = max(bend, 0.0) + density.precision
        logit += min(max(slope / curvature, -limit), limit)
        if slope * slope < 0.003 * curvature:
            break
        limit *= 0.9
    return logit, 1 / math.sqrt(curvature)


@compiled
def _integrate(evidence: np.ndarray, point: np.ndarray, prior: Normal, moments: Moments) -> None:
    for unit in range(len(point)):
        density = _density(evidence, point, prior, unit)
        mode, width = _peak(density, point[unit])
        rule = 0 if width < 0.25 else 1 if width < 1.2 else 2
        middle = _expit(mode)
        height = _log_density(density, mode, middle)
        total = shift = shift_squared = change = change_squared = 0.0
        for node in range(_RULE_STARTS[rule], _RULE_STARTS[rule + 1]):
            step, weight, chance = width * _NODES[node], _WEIGHTS[node], middle
            if abs(_NODES[node]) > 1e-9:
                chance = _expit(mode + step)
                weight *= math.exp(min(_log_density(density, mode + step, chance) - height, 30.0))
            total += weight
            shift += weight * step
            shift_squared += weight * step * step
            change += weight * (chance - middle)
            change_squared += weight * (chance - middle) ** 2
        moments.mean[unit] = middle + change / total
        moments.variance[unit] = max(change_squared / total - (change / total) ** 2, 1e-30)
        moments.logit_mean[unit] = mode + shift / total
        moments.logit_variance[unit] = max(shift_squared / total - (shift / total) ** 2, 0.01 * width * width)


@compiled
def _sample(evidence: np.ndarray, point: np.ndarray, prior: Normal, key: Key, drawn: np.ndarray) -> None:
    """Independent Metropolis steps, proposed from the normal curve at the peak."""
    for unit in range(len(point)):
        density = _density(evidence, point, prior, unit)
        mode, width = _peak(density, point[unit])
        held = -math.inf
        for step in range(_METROPOLIS_STEPS):
            stream = child(child(key, unit), step)
            z = normal(child(stream, 0))
            logit = mode + 1.15 * width * z
            chance = _expit(logit)
            weight = _log_density(density, logit, chance) + z * z / 2
            if uniform(child(stream, 1)) < math.exp(min(weight - held, 0.0)):
                held, drawn[unit] = weight, chance
