"""Ridge regressions that learn one observation at a time: the core of every linear policy.

Each arm has a matrix A = prior precision + sum of k x x', and weights that solve A w = b.
Write a context into `ridge.x` and call `focus`; then `mean`, `variance` and `learn` act on it.
A symmetric matrix is packed: its lower triangle, row after row.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import cold_kernel, kernel, vector_kernel
from slatelab.engine.memory import aligned_zeros
from slatelab.engine.random import Key, child, normal

_ALIGNMENT = 32  # packed matrices are padded with zeros to whole vector instructions
_LEAST_PIVOT = 1e-14  # relative to the diagonal: anything less is rounding error


class Ridge(NamedTuple):
    gram: np.ndarray  # (arms, packed): sum of k x x'
    moments: np.ndarray  # (arms, size): sum of k r x
    covariance: np.ndarray  # (arms, packed): A^-1 as a quadratic form, so doubled off the diagonal
    weights: np.ndarray  # (arms, size)
    centres: np.ndarray  # (arms, size) and
    caps: np.ndarray  # (arms, size): the terms of `variance_ceiling`
    prior_precision: np.ndarray  # (packed,)
    prior_mean: np.ndarray  # (size,)
    x: np.ndarray  # (size,): the context in focus
    pairs: np.ndarray  # (packed,): x x'
    gain: np.ndarray  # (size,) scratch
    system: np.ndarray  # (size, size + 1) scratch

    @staticmethod
    def empty(arms: int, size: int, ridge: float) -> "Ridge":
        """Arms that hold the prior A = ridge I, w = 0."""
        identity = np.zeros(math.ceil(packed(size, 0) / _ALIGNMENT) * _ALIGNMENT)
        identity[[packed(i, i) for i in range(size)]] = 1
        matrices = aligned_zeros((2 * arms + 1) * len(identity), identity.dtype).reshape(2 * arms + 1, -1)
        matrices[:arms] = identity / ridge
        return Ridge(
            gram=matrices[arms:-1],
            moments=np.zeros((arms, size)),
            covariance=matrices[:arms],
            weights=np.zeros((arms, size)),
            centres=np.zeros((arms, size)),
            caps=np.full((arms, size), 1 / ridge),
            prior_precision=identity * ridge,
            prior_mean=np.zeros(size),
            x=np.zeros(size),
            pairs=matrices[-1],
            gain=np.zeros(size),
            system=np.zeros((size, size + 1)),
        )


@kernel
def packed(row: int, column: int) -> int:
    """Where an entry with `column <= row` lies. Unsigned, so that indexing with it needs no sign check."""
    return np.uint64(row * (row + 1) // 2 + column)  # type: ignore[return-value]


@vector_kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@vector_kernel
def add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel
def rescale(target: np.ndarray, factor: float) -> None:
    for i in range(len(target)):
        target[i] *= factor


@vector_kernel
def focus(ridge: Ridge) -> None:
    """Prepare for the context in `ridge.x`. All arms share this work."""
    x = ridge.x
    for i in range(len(x)):
        x_i = x[i]
        for j in range(i + 1):
            ridge.pairs[packed(i, j)] = x_i * x[j]


@kernel
def mean(ridge: Ridge, arm: int) -> float:
    """w . x"""
    return dot(ridge.weights[arm], ridge.x)


@kernel
def variance(ridge: Ridge, arm: int) -> float:
    """x' A^-1 x"""
    return max(dot(ridge.covariance[arm], ridge.pairs), 0.0)


@vector_kernel
def variance_ceiling(ridge: Ridge, arm: int) -> float:
    """At least the variance, for the cost of a mean. It needs no `focus`, and learning keeps it true."""
    x, centre, caps, total = ridge.x, ridge.centres[arm], ridge.caps[arm], 0.0
    last = x[-1]
    for i in range(len(x)):
        total += caps[i] * (x[i] - centre[i] * last) ** 2
    return total


@vector_kernel
def learn(ridge: Ridge, arm: int, reward: float, k: float) -> float:
    """Add an observation of weight k, by Sherman and Morrison's formula.

    Returns its squared error, less the share that the weights' own uncertainty explains.
    """
    x, gain, covariance = ridge.x, ridge.gain, ridge.covariance[arm]
    for i in range(len(x)):  # gain = A^-1 x, half the gradient of the quadratic form
        along, half = 0.0, x[i] / 2
        for j in range(i):
            along += covariance[packed(i, j)] * x[j]
            gain[j] += covariance[packed(i, j)] * half
        gain[i] = along / 2 + covariance[packed(i, i)] * x[i]

    error, share = reward - mean(ridge, arm), 1 / (1 + k * max(dot(gain, x), 0.0))
    for i in range(len(x)):
        step = k * share * gain[i]
        for j in range(i):
            covariance[packed(i, j)] -= 2 * step * gain[j]
        covariance[packed(i, i)] -= step * gain[i]
        ridge.weights[arm, i] += step * error
        ridge.moments[arm, i] += k * reward * x[i]
    add_scaled(ridge.gram[arm], k, ridge.pairs)
    return error * error * share


@kernel
def add_draw(ridge: Ridge, arm: int, spread: float, key: Key, weights: np.ndarray) -> None:
    """Add spread L z to these weights, where L L' = A^-1 (Cholesky) and z is normal."""
    root, covariance, size = ridge.system, ridge.covariance[arm], len(weights)
    for j in range(size):
        z, pivot = spread * normal(child(key, j)), 0.0
        for i in range(j, size):
            entry = covariance[packed(i, j)] * (1.0 if i == j else 0.5)
            for k in range(j):
                entry -= root[i, k] * root[j, k]
            if i == j:
                pivot = 1 / math.sqrt(entry) if entry > 0 else 0.0
            root[i, j] = entry * pivot
            weights[i] += root[i, j] * z


@cold_kernel
def solve(ridge: Ridge, arm: int) -> None:
    """Work out an arm afresh from its sums and the prior: after either has changed, or to shed rounding."""
    system, size = ridge.system, len(ridge.x)
    for i in range(size):
        system[i, size] = ridge.moments[arm, i]
        for j in range(size):
            entry = packed(max(i, j), min(i, j))
            system[i, j] = ridge.prior_precision[entry] + ridge.gram[arm, entry]
            system[i, size] += ridge.prior_precision[entry] * ridge.prior_mean[j]
        ridge.gain[i] = _LEAST_PIVOT * system[i, i]

    # With t the last feature and u the rest, x' A^-1 x = (u - t c)' (A^-1)_uu (u - t c) + t^2 / A_tt.
    last = size - 1
    for i in range(last):
        ridge.centres[arm, i] = system[i, last] / system[last, last]
    ridge.caps[arm, last] = 1 / system[last, last]

    for i in range(size):  # Gauss-Jordan elimination in place turns [A | b] into [A^-1 | w]
        pivot = max(system[i, i], ridge.gain[i])
        system[i, i] = 1.0
        rescale(system[i], 1 / pivot)
        for j in range(size):
            if j != i:
                factor = system[j, i]
                system[j, i] = 0.0
                add_scaled(system[j], -factor, system[i])

    for i in range(size):
        ridge.weights[arm, i] = system[i, size]
        for j in range(i):
            ridge.covariance[arm, packed(i, j)] = system[i, j] + system[j, i]
        ridge.covariance[arm, packed(i, i)] = system[i, i]
        ridge.gain[i] = math.sqrt(system[i, i])
    for i in range(last):  # Gershgorin's bound on the correlations
        cap = 0.0
        for j in range(last):
            cap += abs(system[i, j]) / ridge.gain[j]
        ridge.caps[arm, i] = cap * ridge.gain[i]


@kernel
def forget(ridge: Ridge, arm: int, kept: float) -> None:
    """Discount an arm's observations, but not its prior. Takes effect at the next `solve`."""
    rescale(ridge.gram[arm], kept)
    rescale(ridge.moments[arm], kept)


@kernel
def trace(ridge: Ridge, arm: int) -> float:
    """The trace of A^-1."""
    total = 0.0
    for i in range(len(ridge.x)):
        total += ridge.covariance[arm, packed(i, i)]
    return total
