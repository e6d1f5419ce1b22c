"""Users, items, and how much each attracts the other."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Page, Reals, Visit
from slatelab.engine.kernels import inlined, vector_kernel

QUALITY_SPREAD = 0.6
LARGEST_TABLE = 2_000_000  # users x items

_FLAT, _STEPS = 40.0, 16.0  # the sigmoid is flat past this utility; each unit below it has this many steps
_ODDS = np.exp(_FLAT - np.arange(2 * _FLAT * _STEPS + 1) / _STEPS)


@inlined
class Tastes(NamedTuple):
    """attraction = sigmoid(user . item + quality)."""

    users: np.ndarray  # (users, dimensions)
    items: np.ndarray  # (items, dimensions)
    quality: np.ndarray  # by item
    table: np.ndarray  # float32 (items, users): every attraction, or empty where that would be large

    @staticmethod
    def draw(rng: np.random.Generator, users: int, items: int, dimensions: int) -> "Tastes":
        tastes = Tastes(
            rng.normal(size=(users, dimensions)),
            rng.normal(size=(items, dimensions)),
            rng.normal(0, QUALITY_SPREAD, items),
            np.zeros((0, 0), np.float32),
        )
        if users * items > LARGEST_TABLE:
            return tastes
        return tastes._replace(table=tastes.attractions(slice(None), users))

    def attractions(self, items: np.ndarray | slice, users: int) -> np.ndarray:
        """(items, users): how much these items attract the first `users` users."""
        if len(self.table):
            return self.table[items, :users]
        vectors = self.items[items].astype(np.float32), self.users[:users].T.astype(np.float32, order="C")
        table = np.einsum("id,du->iu", *vectors)  # not BLAS, whose threads would fight the runs for cores
        table += self.quality[items, None].astype(np.float32)
        with np.errstate(over="ignore"):
            np.exp(np.negative(table, out=table), out=table)
        table += 1
        return np.reciprocal(table, out=table)

    def drifting(self, users: np.ndarray | None) -> "Tastes":
        return self if users is None else self._replace(users=users, table=np.zeros((0, 0), np.float32))

    def attract(self, visit: Visit, page: Page, offsets: Reals) -> None:
        """Only tastes that are `drifting` get offsets."""
        if len(self.table):
            for slot in range(len(page.slate)):
                page.attraction[slot] = self.table[np.uint32(page.slate[slot]), np.uint32(visit.user)]
        else:
            _fill_utility(self, self.users[visit.user], page.slate, page.attraction)
            for slot in range(min(len(offsets), len(page.slate))):
                page.attraction[slot] += offsets[slot]
            _sigmoid(page.attraction)


@vector_kernel
def _fill_utility(tastes: Tastes, vector: np.ndarray, slate: np.ndarray, utility: np.ndarray) -> None:
    for slot in range(len(slate)):
        item = np.uint32(slate[slot])
        total = tastes.quality[item]
        for dimension in range(len(vector)):
            total += vector[dimension] * tastes.items[item, dimension]
        utility[slot] = total


@vector_kernel
def _sigmoid(values: np.ndarray) -> None:
    """To 11 places. exp(-x) is that of the nearest step, times a series: quicker than calling `exp`."""
    for index in range(len(values)):
        x = min(max(values[index], -_FLAT), _FLAT) + _FLAT
        step = np.uint32(x * _STEPS + 0.5)
        rest = step / _STEPS - x
        series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24 + rest * (1 / 120)))))
        values[index] = 1 / (1 + _ODDS[step] * series)
