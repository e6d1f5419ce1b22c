"""Personal tastes, from repeat visits: each user has weights on a few vectors that describe items."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from slatelab.engine.random import generator
from slatelab.worlds.log.model.choices import Choices
from slatelab.worlds.log.model.effects import Variance
from slatelab.worlds.log.model.screening import Rows

_FROM_FEATURES, _FROM_CLICKS = 6, 4  # the most dimensions
_CLEAR = 3.0  # standard errors


def item_vectors(choices: Choices, rows: Rows, features: list[np.ndarray]) -> np.ndarray:
    """By pair: a 1, the features' principal components, and any directions that the clicks show."""
    if not 1 < np.count_nonzero(np.bincount(choices.requests["user"])) < len(choices.requests) / 1.2:
        return np.zeros((choices.pairs, 0), np.float32)
    parts = [_factors(choices, rows)[choices.item]]
    if features:
        matrix = np.column_stack(features).astype(float)
        parts.append(matrix @ np.linalg.eigh(np.atleast_2d(np.cov(matrix.T)))[1][:, -_FROM_FEATURES:])
    shown = np.bincount(choices.pages.shown, minlength=choices.pairs) / len(choices.pages.shown)
    parts = [part - shown @ part for part in parts]
    parts = [part / np.sqrt(max((shown @ part**2).sum(), 1e-12)) for part in parts]
    return np.hstack([np.ones((choices.pairs, 1)), *parts]).astype(np.float32)


def _factors(choices: Choices, rows: Rows) -> np.ndarray:
    """By item: the directions along which a user's clicks on some pages foretell those on the rest.

    One counts only if, found on half of the users, it holds on the others.
    """
    user, item = choices.requests["user"][rows.request], choices.item[rows.pair]
    shape, usual = (user.max() + 1, choices.item.max() + 1), rows.usual * rows.shown
    if shape[1] <= 2 * _FROM_CLICKS:
        return np.zeros((shape[1], 0))

    half = generator("halves of users").integers(2, size=len(choices.requests))[rows.request]
    expected = rows.levelled(rows.levelled(usual, rows.pair), 2 * user + half, 1e-9)
    weight = np.bincount(item, expected, shape[1])
    scale = 1 / np.sqrt(weight + np.median(weight[weight > 0]))
    surplus = (rows.click - expected) * scale[item]
    first, second = (sparse.csr_array((surplus * (half == which), (user, item)), shape) for which in (0, 1))

    def directions(users: slice) -> tuple[np.ndarray, np.ndarray]:
        ours, theirs = first[users], second[users]
        crossed = LinearOperator(
            (shape[1],) * 2, lambda v: ours.T @ (theirs @ v) + theirs.T @ (ours @ v) + 1e-9 * v
        )
        values, vectors = eigsh(crossed, _FROM_CLICKS, which="LA", v0=np.cos(np.arange(shape[1])), tol=1e-2)
        return values[::-1], vectors[:, ::-1]

    found = directions(slice(0, None, 2))[1]
    agreement = (first[1::2] @ found) * (second[1::2] @ found)
    count = np.count_nonzero(agreement.sum(axis=0) > _CLEAR * np.sqrt((agreement**2).sum(axis=0)))
    values, vectors = directions(slice(None)) if count else (np.zeros(0), found)
    return vectors[:, :count] * np.sqrt(values[:count].clip(0)) * scale[:, None]


class Tastes:
    """Each user's weights, jointly normal. The first is how keen they are on everything."""

    def __init__(self, users: int, dimensions: int) -> None:
        self.means, self.priors = (
            np.zeros((users, dimensions)),
            [Variance(0.2**2, 1.0) for _ in range(dimensions)],
        )
        self.covariances = np.tile(np.diag([prior.value for prior in self.priors]), (users, 1, 1))

    def update(self, sums: np.ndarray, pace: float) -> None:
        """`sums` has each user's information, and then their scores. The step is short, as in `Separate`."""
        if not self.priors:
            return
        information, before = sums[:, :, :-1], np.array([prior.value for prior in self.priors])
        self.covariances = np.linalg.inv(information + np.diag(1 / before))
        wanted = np.einsum(
            "uij,uj->ui", self.covariances, sums[:, :, -1] + np.einsum("uij,uj->ui", information, self.means)
        )
        known = 1 - np.einsum("uii->ui", self.covariances) / before
        for prior, means, shares in zip(self.priors, wanted.T, known.T, strict=True):
            prior.update(means, shares, pace)
        self.means = self.means + 0.7 * (wanted - self.means).clip(-1, 1)
        self.means -= self.means.mean(axis=0)  # what all users share is other parameters' business

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return self.means + np.einsum("uij,uj->ui", self._roots, rng.standard_normal(self.means.shape))

    @cached_property
    def _roots(self) -> np.ndarray:
        return np.linalg.cholesky(self.covariances)
