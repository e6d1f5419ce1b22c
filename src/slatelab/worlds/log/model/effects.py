"""Random effects: many small parameters with a common normal prior, whose variance is fitted too."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from slatelab.engine.machine import usable_cores

_TOLERANCE = 1e-4  # of a linear solve
_ROWS = 4096
_COLUMNS = 24  # the most that one thread solves for


@dataclass
class Variance:
    """Fitted by Fisher scoring, under a prior that is worth a few effects of its own size."""

    usual: float
    weight: float = 2.0
    value: float = 0.0
    error: float = 0.5  # of its logarithm
    moved: float = 0.0  # at the last update, in such errors

    def __post_init__(self) -> None:
        self.value = self.usual

    def update(self, means: np.ndarray, known: np.ndarray, pace: float, absorbed: float = 0.0) -> None:
        """`known` is the share of each effect's variance that the log explains. Others `absorbed` some.

        It goes `pace` of the way, on a log scale.
        """
        known = known.ravel().clip(0) * max(1 - absorbed / max(known.sum(), 1e-9), 0.5)
        evidence = known @ known
        wanted = self.value * (evidence - known.sum()) + (means**2).sum() + self.weight * self.usual
        value = np.clip(wanted / (evidence + self.weight), self.value / 3, min(2 * self.value, 9.0))
        self.error = np.sqrt(2 / (evidence + self.weight + 2))
        self.moved = abs(value - self.value) / max(self.value * self.error, 0.004)
        self.value *= (value / self.value) ** pace


class Separate:
    """Effects that hardly trade off against any other parameter, and so are fitted each on its own."""

    def __init__(self, count: int, variance: Variance) -> None:
        self.means, self.information, self.prior = np.zeros(count), np.zeros(count), variance

    @property
    def variances(self) -> np.ndarray:
        return 1 / (self.information + 1 / self.prior.value)

    def update(self, sums: np.ndarray, pace: float) -> None:
        """A short Newton step, since other parameters move on the same scores."""
        self.information = sums[..., 1]
        wanted = (sums[..., 0] + self.information * self.means) * self.variances
        self.prior.update(wanted, self.information * self.variances, pace)
        self.means = self.means + 0.7 * pace * (wanted - self.means).clip(-1, 1)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.means + np.sqrt(self.variances) * rng.standard_normal(self.means.shape)


class Eliminated(NamedTuple):
    """What the units do to the shared parameters' Newton equations."""

    information: np.ndarray  # to take away, like the next
    gradient: np.ndarray


class Nested:
    """Each unit's effect is its own part plus those of its parents, such as its query and its item."""

    def __init__(self, parents: list[np.ndarray], seen: np.ndarray, units: int, own: Variance) -> None:
        """`parents` have each unit's code. Only the `seen` units have rows."""
        self.seen, self.own, self.priors = seen, own, [Variance(0.3**2) for _ in parents]
        self.sizes = [int(codes.max()) + 1 for codes in parents]
        columns = np.array(parents, np.int64).reshape(-1, units).T + np.cumsum([0, *self.sizes])[:-1]
        self.of_units = sparse.csr_array(
            (np.ones(columns.size), columns.ravel().astype(int), np.arange(units + 1) * len(parents)),
            (units, sum(self.sizes)),
        )
        self.of_seen = self.of_units[seen]
        self.means, self.variances = np.zeros(units), np.full(units, 0.1)
        self.of_first = np.zeros(units)  # the standard deviation that each has from its first parent
        self.solved: np.ndarray | None = None  # the parents, then how each shared parameter moves them

    def eliminate(self, sums: np.ndarray, coupling: np.ndarray) -> Eliminated:
        """`sums` has each unit's score and information, and `coupling` the seen ones' with the parameters."""
        self.information, self.coupling = sums[self.seen, 1], coupling
        self.pull = sums[self.seen, 0] + self.information * self.means[self.seen]
        self.kept = kept = 1 / (1 + self.own.value * self.information)
        self.precision = np.repeat([1 / prior.value for prior in self.priors], self.sizes)
        self.system = self.of_seen.T @ (self.of_seen * (kept * self.information)[:, None])
        self.system = sparse.csr_array(self.system + sparse.diags_array(self.precision))
        passed = self.of_seen.T.multiply(kept).tocsr()
        with ThreadPoolExecutor(1) as thread:
            own = thread.submit(_gram, coupling, self.own.value * kept)
            right = np.column_stack([passed @ self.pull, passed @ coupling])
            self.solved = solved = conjugate_gradients(self.system, right, self.solved)
        # This form's error is the square of the solve's.
        through = right.T @ solved
        through += through.T - solved.T @ (self.system @ solved)
        moved = self.own.value * kept * self.pull - self.means[self.seen]
        return Eliminated(own.result() + through[1:, 1:], moved @ coupling + through[0, 1:])

    def update(self, step: np.ndarray, length: float, absorbed: int) -> None:
        """Follow the shared parameters, which go `length` of their Newton `step`."""
        parents = self._parents(step)
        inherited = self.of_units @ parents
        own = (
            self.own.value
            * self.kept
            * (self.pull - self.coupling @ step - self.information * inherited[self.seen])
        )
        inherited[self.seen] += own
        self.means = self.means + length * (inherited - self.means).clip(-1.5, 1.5)

        variances = 1 / self.system.diagonal()
        doubt, weight = self.of_units @ variances, self.kept * self.information
        self.own.update(own, self.own.value * weight * (1 - weight * doubt[self.seen]), length, absorbed)
        for prior, end, size in zip(self.priors, np.cumsum(self.sizes), self.sizes, strict=True):
            prior.update(
                parents[end - size : end], 1 - (variances * self.precision)[end - size : end], length, 1.0
            )
        kept = 1 / (1 + self.own.value * self.information)
        self.variances = self.own.value + doubt
        self.variances[self.seen] = self.own.value * kept + kept**2 * doubt[self.seen]
        self.of_first = np.sqrt(
            self.of_units @ (variances * (np.arange(len(variances)) < sum(self.sizes[:1])))
        )
        self.of_first[self.seen] *= kept

    def draw(self, step: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each unit's effect, given that the shared parameters have made this step."""
        noise = self.of_seen.T @ (np.sqrt(self.kept * self.information) * rng.standard_normal(len(self.seen)))
        noise += np.sqrt(self.precision) * rng.standard_normal(len(noise))
        effects = self.of_units @ (
            self._parents(step) + conjugate_gradients(self.system, noise[:, None], None)[:, 0]
        )
        variances = np.full(len(effects), self.own.value * np.exp(self.own.error * rng.standard_normal()))
        variances[self.seen] /= 1 + variances[self.seen] * self.information
        effects[self.seen] += variances[self.seen] * (
            self.pull - self.coupling @ step - self.information * effects[self.seen]
        )
        return effects + np.sqrt(variances) * rng.standard_normal(len(effects))

    def _parents(self, step: np.ndarray) -> np.ndarray:
        assert self.solved is not None
        return self.solved @ np.append(1.0, -step)


def _gram(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A block at a time, which stays in the cache."""
    blocks = (
        rows[at : at + _ROWS] * np.sqrt(weights[at : at + _ROWS, None]) for at in range(0, len(rows), _ROWS)
    )
    return sum((block.T @ block for block in blocks), np.zeros((rows.shape[1],) * 2))


def conjugate_gradients(system: sparse.csr_array, right: np.ndarray, start: np.ndarray | None) -> np.ndarray:
    """Solves for all the columns at once, which SciPy's routine does not."""
    scale = 1 / np.sqrt(system.diagonal())[:, None]
    solved = np.zeros_like(right) if start is None else start
    units = np.sqrt(np.einsum("ij,ij->j", scale * right, scale * right)) + 1e-10
    residual = (right - system @ solved) * (scale / units)
    scaled = system.astype(np.float32)
    scaled.data *= np.repeat(scale, np.diff(scaled.indptr)) * scale[scaled.indices, 0]
    blocks = np.array_split(residual, -(-right.shape[1] // _COLUMNS), axis=1)
    with ThreadPoolExecutor(usable_cores()) as threads:
        return solved + np.hstack(list(threads.map(partial(_correction, scaled), blocks))) * (scale * units)


def _correction(system: sparse.csr_array, right: np.ndarray) -> np.ndarray:
    """Single precision is enough for a system with a diagonal of 1, and columns of at most unit length."""
    residual = right.astype(np.float32, order="C")
    solved, direction, size = np.zeros_like(residual), residual.copy(), _inner(residual, residual)
    for _ in range(300):
        if (size <= _TOLERANCE**2).all():
            break
        moved = system @ direction
        length = size / np.maximum(_inner(direction, moved), 1e-30)
        solved += length * direction
        residual -= length * moved
        before, size = size, _inner(residual, residual)
        direction *= size / np.maximum(before, 1e-30)
        direction += residual
    return solved


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)
