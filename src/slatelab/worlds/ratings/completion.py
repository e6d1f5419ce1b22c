"""Completes ratings with biases and factors, by alternating least squares (Koren et al., 2009)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from slatelab.engine.random import generator
from slatelab.worlds.ratings.reading import Ratings

_RIDGES = (3.0, 10.0, 30.0)  # on the factors, for ratings of variance 1
_BIAS_RIDGE = 5.0
_SWEEPS = 10
_HELD_OUT = 0.1
_BLOCK = 1 << 22  # numbers of the normal equations that are held at once


class Completion(NamedTuple):
    """A rating is mean + spread x (user . item), where both vectors end with a bias and a 1."""

    users: np.ndarray
    items: np.ndarray
    mean: float
    spread: float
    error: float  # the root mean square, on ratings that were held out

    @staticmethod
    def of(ratings: Ratings, factors: int) -> "Completion":
        """The ridge is the one that does best on a tenth of the ratings. Then all are fitted."""
        user, item, rating = ratings[:3]
        mean, spread, shape = rating.mean(), rating.std(), (len(ratings.user_ids), len(ratings.item_ids))
        scaled = (rating - mean) / spread
        held = generator("held-out ratings").permutation(len(user)) < _HELD_OUT * len(user)

        def fit(rows: np.ndarray | slice, ridge: float) -> tuple[np.ndarray, np.ndarray]:
            return _alternate(
                sparse.csr_array((scaled[rows], (user[rows], item[rows])), shape), factors, ridge
            )

        def error(ridge: float) -> float:
            users, items = fit(~held, ridge)
            gaps = np.einsum("ij,ij->i", users[user[held]], items[item[held]]) - scaled[held]
            return float(np.sqrt(np.mean(gaps**2)))

        least, ridge = min((error(ridge), ridge) for ridge in _RIDGES)
        return Completion(*fit(slice(None), ridge), mean, spread, least * spread)


def _alternate(ratings: sparse.csr_array, factors: int, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    by_item, items = ratings.T.tocsr(), generator("factors").normal(0, 0.1, (ratings.shape[1], factors + 1))
    for _ in range(_SWEEPS):
        users = _solve(ratings, items, ridge)
        items = _solve(by_item, users, ridge)
    return np.insert(users, factors + 1, 1, axis=1), np.insert(items, factors, 1, axis=1)


def _solve(ratings: sparse.csr_array, others: np.ndarray, ridge: float) -> np.ndarray:
    """Each row's factors and bias, given those of the columns."""
    design, width = np.column_stack([others[:, :-1], np.ones(len(others))]), others.shape[1]
    ones, residuals = (
        sparse.csr_array((values, ratings.indices, ratings.indptr), ratings.shape)
        for values in (np.ones(ratings.nnz), ratings.data - others[ratings.indices, -1])
    )
    squares = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    penalty, solved = np.diag([ridge] * (width - 1) + [_BIAS_RIDGE]), residuals @ design
    for first in range(0, len(solved), size := _BLOCK // width**2):
        rows = slice(first, first + size)
        normal = (ones[rows] @ squares).reshape(-1, width, width) + penalty
        solved[rows] = np.linalg.solve(normal, solved[rows, :, None])[..., 0]
    return solved
