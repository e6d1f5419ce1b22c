"""Fits the models in which a click's chance is a cell's examination times a pair's attraction."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.family import Expectation, Family
from slatelab.clicks.fitting.marginals import EVIDENCE, Moments, Normal, posterior_moments, without_skip
from slatelab.clicks.fitting.pages import Counts
from slatelab.clicks.state import ClickModel
from slatelab.engine.kernels import compiled

_SUREST = 0.95  # a cell with few clicks may come out above 1, but must not make a click certain


class Sums(NamedTuple):
    gradient: np.ndarray
    information: np.ndarray
    coupling: np.ndarray
    precision: np.ndarray
    follows: np.ndarray  # by entry: how far the pair's logit falls as the cell's log examination rises


def curve_prior(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of log examination: a power law that may wander and jump."""
    depth = np.log1p(positions)
    wander = 0.25**2 * np.minimum.outer(depth, depth) + 0.1**2 * np.equal.outer(depth, depth)
    return -0.7 * depth, 1 + 0.5**2 * np.outer(depth, depth) + wander


class ExaminationFamily(Family):
    """The shared parameters are the cells' log examinations, about their weighted mean.

    Clicks cannot tell a common factor of examination from one of attraction. So that factor is not fitted:
    it is set to give the most examined cell a chance of 1.
    """

    coupled = False

    def __init__(
        self,
        counts: Counts,
        mean: np.ndarray,
        covariance: np.ndarray,
        build: Callable[[np.ndarray], ClickModel],
    ) -> None:
        self.counts, self.build = counts, build
        clicks, shown = counts.by_cell(len(mean))
        self.noise = np.where(clicks < 0.5 * clicks.max(), 2 / np.sqrt(clicks + 0.1), 0)
        self.free = np.delete(np.arange(len(mean)), np.argmax(clicks))
        differences = np.eye(len(mean))[self.free]
        differences[:, np.argmax(clicks)] = -1
        self.prior_mean = differences @ mean
        self.prior_precision = np.linalg.inv(differences @ covariance @ differences.T)

        weight = clicks + 0.5
        rough = self._rough_fit(weight, shown)
        precision = differences.T @ self.prior_precision @ differences
        rough = np.linalg.solve(precision + np.diag(weight), precision @ mean + weight * rough)
        self.first_guess = differences @ rough
        weight *= np.exp(2 * np.minimum(rough - np.max(rough - self.noise), 0))
        self.basis = (np.eye(len(mean)) - weight / weight.sum())[:, self.free]

    def start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.first_guess, *self.counts.by_pair(self._examination(self.first_guess))

    def level(self, shared: np.ndarray) -> float:
        return float(np.max(self.basis @ shared - self.noise))

    def evidence(self, shared: np.ndarray, point: np.ndarray) -> np.ndarray:
        evidence = np.empty(len(point), EVIDENCE)
        _gather(self.counts, self._examination(shared), point, evidence)
        return evidence

    def expect(self, shared: np.ndarray, point: np.ndarray, prior: Normal, moves: np.ndarray) -> Expectation:
        examination, basis = self._examination(shared), self.basis
        cells = len(examination)
        evidence = self.evidence(shared, point)
        moments = posterior_moments(evidence, point, prior)
        sums = Sums(
            np.zeros(cells),
            np.zeros((cells, cells)),
            np.zeros((cells, moves.shape[1])),
            np.empty(len(point)),
            np.empty(len(self.counts.cell)),
        )
        _score(self.counts, examination, moments, prior, moves, sums)
        gradient = sums.gradient @ basis - self.prior_precision @ (shared - self.prior_mean)
        information = basis.T @ (sums.information + np.tril(sums.information, -1).T) @ basis
        coupling = basis.T @ sums.coupling
        return Expectation(moments, moments.mean, gradient, information, coupling, *sums[3:])

    def reml_terms(
        self, found: Expectation, prior: Normal, shared: np.ndarray, crossed: np.ndarray, follows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradient's term keeps a confounded fit from a narrow peak at which attractions near 1."""
        variance, gradient, basis = np.empty(len(follows)), np.zeros(len(self.basis)), self.basis
        covariances, bend = (basis @ shared @ basis.T, basis @ crossed), found.moments.mean / prior.spread**2
        _reml_terms(self.counts, found.follows, *covariances, follows, bend, variance, gradient)
        return variance, gradient @ basis

    def state(self, shared: np.ndarray, units: np.ndarray) -> ClickModel:
        return self.build(self._examination(shared))

    def _examination(self, shared: np.ndarray) -> np.ndarray:
        return np.exp(self.basis @ shared - self.level(shared))

    def _rough_fit(self, clicks: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """Log examination after a few rounds of scaling rows and columns to their clicks."""
        examination = clicks / (shown + 0.5 * shown.sum() / clicks.sum())
        for _ in range(3):
            hits, trials = self.counts.by_pair(examination)
            expected = np.zeros(len(clicks))
            _add_by_cell(self.counts, (hits + 2) / (trials + 2), expected)
            examination = clicks / (expected + 0.5 / examination)
        return np.log(examination)


@compiled
def _add_by_cell(counts: Counts, attraction: np.ndarray, expected: np.ndarray) -> None:
    for pair in range(len(attraction)):
        for entry in range(counts.starts[pair], counts.starts[pair + 1]):
            expected[counts.cell[entry]] += counts.shown[entry] * attraction[pair]


@compiled
def _gather(counts: Counts, examination: np.ndarray, point: np.ndarray, evidence: np.ndarray) -> None:
    for pair in range(len(point)):
        hits = slope = curvature = 0.0
        for entry in range(counts.starts[pair], counts.starts[pair + 1]):
            examined, skips = examination[counts.cell[entry]], counts.shown[entry] - counts.clicks[entry]
            pull = examined / (1 - min(examined * point[pair], max(_SUREST, point[pair])))
            hits += counts.clicks[entry]
            slope += skips * pull
            curvature += skips * pull * pull
        evidence[pair]["hits"], evidence[pair]["slope"], evidence[pair]["curvature"] = hits, slope, curvature


@compiled
def _score(
    counts: Counts, examination: np.ndarray, moments: Moments, prior: Normal, features: np.ndarray, sums: Sums
) -> None:
    """The gradient in log examination, and the lower triangle of its Fisher information."""
    for pair in range(len(sums.precision)):
        first, end, mean, total = counts.starts[pair], counts.starts[pair + 1], moments.mean[pair], 0.0
        for entry in range(first, end):
            cell, shown, clicks = np.uint32(counts.cell[entry]), counts.shown[entry], counts.clicks[entry]
            chance = min(examination[cell] * mean, max(_SUREST, mean))
            unclicked = 1 / (1 - chance)
            examined = min(examination[cell] * (1 - mean) * unclicked, 1.0)
            unbiased = without_skip(mean, moments.variance[pair], examined)
            missed = min(examination[cell] * unbiased, max(_SUREST, unbiased))
            sums.gradient[cell] += clicks - (shown - clicks) * missed / (1 - missed)
            information = shown * chance * unclicked
            sums.information[cell, cell] += information
            sums.follows[entry] = information * (1 - mean)
            total += information
        sums.precision[pair], prior_precision = total * (1 - mean) ** 2, 1 / prior.spread[pair] ** 2
        variance = 1 / (sums.precision[pair] + prior_precision)
        for entry in range(first, end):
            cell, pull = np.uint32(counts.cell[entry]), sums.follows[entry]
            sums.follows[entry] = pull * variance
            for other in range(np.uint64(first), np.uint64(entry + 1)):
                sums.information[cell, np.uint32(counts.cell[other])] -= pull * sums.follows[other]
            for feature in range(features.shape[1]):
                sums.coupling[cell, feature] += pull * variance * prior_precision * features[pair, feature]


@compiled
def _reml_terms(
    counts: Counts,
    follows: np.ndarray,
    cells: np.ndarray,
    crossed: np.ndarray,
    features: np.ndarray,
    bend: np.ndarray,
    variance: np.ndarray,
    gradient: np.ndarray,
) -> None:
    for pair in range(len(variance)):
        first, end, own, mixed = np.uint64(counts.starts[pair]), np.uint64(counts.starts[pair + 1]), 0.0, 0.0
        for entry in range(first, end):
            cell = np.uint32(counts.cell[entry])
            others = cells[cell, cell] * follows[entry] / 2
            for other in range(first, entry):
                others += cells[cell, np.uint32(counts.cell[other])] * follows[other]
            own += 2 * follows[entry] * others
            for feature in range(features.shape[1]):
                mixed += follows[entry] * crossed[cell, feature] * features[pair, feature]
        variance[pair] = own + 2 * mixed
        for entry in range(first, end):
            gradient[np.uint32(counts.cell[entry])] += (own + mixed) * bend[pair] * follows[entry]
