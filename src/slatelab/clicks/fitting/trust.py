"""Fits a click's chance as examination(p) x (t + (1 - t) x attraction), where t = trust / p."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array, vstack
from scipy.special import softmax

from slatelab.clicks.fitting.family import Expectation, Family, expit
from slatelab.clicks.fitting.marginals import EVIDENCE, Moments, Normal, posterior_moments
from slatelab.clicks.fitting.pages import Counts
from slatelab.clicks.fitting.tables import ExaminationFamily, curve_prior
from slatelab.clicks.state import ClickModel

_TRUST_CENTRE, _TRUST_SPREAD = -3.0, 1.5  # the prior of its logit
_NODES, _WEIGHTS = (column[:, None] for column in np.polynomial.hermite_e.hermegauss(7))
_SUREST = 0.999


class TrustFamily(Family):
    """The shared parameters are log examinations, over that of the most clicked cell, then trust's logit."""

    coupled = False

    def __init__(
        self, counts: Counts, positions: np.ndarray, build: Callable[[np.ndarray, float], ClickModel]
    ) -> None:
        plain = ExaminationFamily(counts, *curve_prior(positions), lambda curve: build(curve, 0.0))
        self.counts, self.build, self.free, self.fading = counts, build, plain.free, 1 / (positions + 1)
        self.pair, self.skips = counts.cells()[0], counts.shown - counts.clicks
        self.first_guess = np.append(plain.first_guess, _TRUST_CENTRE)
        self.prior_mean = np.append(plain.prior_mean, _TRUST_CENTRE)
        self.prior_precision = block_diag(plain.prior_precision, _TRUST_SPREAD**-2)
        entries = np.arange(len(self.pair))
        self.by_pair = csr_array(
            (entries * 0 + 1.0, entries, counts.starts)
        )  # sums entries, as does the next
        self.by_cell = csr_array((self.by_pair.data, (counts.cell, entries)), (len(positions), len(entries)))

    def start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.first_guess, *self.counts.by_pair(self._examination(self.first_guess))

    def evidence(self, shared: np.ndarray, point: np.ndarray) -> np.ndarray:
        """A click that trust may explain is part hit, and in part cancels skips, which keeps it as vague."""
        (floor, rise), at = self._line(shared), point[self.pair]
        chance, evidence = np.minimum(floor + rise * at, _SUREST), np.empty(len(point), EVIDENCE)
        push, pull = self.counts.clicks * rise / chance, self.skips * rise / (1 - chance)
        cancelled = np.minimum(self.by_pair @ (push * floor / chance), 0.9 * (slope := self.by_pair @ pull))
        evidence["hits"], evidence["slope"] = (self.by_pair @ push - cancelled) * point, slope - cancelled
        evidence["curvature"] = self.by_pair @ (pull * rise / (1 - chance))
        return evidence

    def expect(self, shared: np.ndarray, point: np.ndarray, prior: Normal, moves: np.ndarray) -> Expectation:
        (floor, rise), distrust = self._line(shared), 1 - expit(shared[-1])
        moments, attractions, weights = self._integrate(shared, point, prior)
        by_curve, by_trust = np.zeros((2, len(floor)))
        for attraction, weight in zip(attractions, weights, strict=True):
            at = attraction[self.pair]
            chance = np.minimum(floor + rise * at, _SUREST)
            residual = weight[self.pair] * (self.counts.clicks - self.counts.shown * chance) / (1 - chance)
            by_curve, by_trust = by_curve + residual, by_trust + residual * floor * (1 - at) / chance
        gradient = np.append((self.by_cell @ by_curve)[self.free], by_trust.sum() * distrust)
        gradient -= self.prior_precision @ (shared - self.prior_mean)

        # Fisher's information, from each entry's slopes in the shared parameters and in its pair's logit.
        at = moments.mean[self.pair]
        chance = np.minimum(floor + rise * at, _SUREST)
        scale = np.sqrt(self.counts.shown / (chance * (1 - chance)))
        rows = [self.by_cell[self.free] * chance, csr_array((floor * (1 - at) * distrust)[None])]
        slopes, own = csr_array(vstack(rows) * scale), rise * at * (1 - at) * scale
        precision, crossed = self.by_pair @ own**2, csr_array(slopes * own) @ self.by_pair.T
        follows = crossed * (1 / (precision + prior.spread**-2))
        information = (slopes @ slopes.T - follows @ crossed.T).toarray()
        coupling = follows @ (moves / prior.spread[:, None] ** 2)
        return Expectation(moments, moments.mean, gradient, information, coupling, precision)

    def state(self, shared: np.ndarray, units: np.ndarray) -> ClickModel:
        return self.build(self._examination(shared), self.named(shared)["trust"])

    def named(self, shared: np.ndarray) -> dict[str, float]:
        return {"trust": float(expit(shared[-1]))}

    def _examination(self, shared: np.ndarray) -> np.ndarray:
        examination = np.ones(len(self.fading))
        examination[self.free] = np.exp(shared[:-1])
        return examination

    def _line(self, shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By entry: a click's chance is the first plus the second times the attraction."""
        examination, trust = self._examination(shared), expit(shared[-1]) * self.fading
        return (examination * trust)[self.counts.cell], (examination * (1 - trust))[self.counts.cell]

    def _integrate(
        self, shared: np.ndarray, point: np.ndarray, prior: Normal
    ) -> tuple[Moments, np.ndarray, np.ndarray]:
        """The posterior, and its nodes and weights: the evidence places them, and the likelihood weighs."""
        for _ in range(3):
            rough = posterior_moments(self.evidence(shared, point), point, prior)
            point = rough.mean
        logits, (floor, rise) = rough.logit_mean + _NODES * np.sqrt(rough.logit_variance), self._line(shared)
        nodes = expit(logits)
        density = np.log(_WEIGHTS) + (_NODES**2 - ((logits - prior.centre) / prior.spread) ** 2) / 2
        for node, attraction in enumerate(nodes):
            chance = np.minimum(floor + rise * attraction[self.pair], _SUREST)
            density[node] += self.by_pair @ (
                self.counts.clicks * np.log(chance) + self.skips * np.log1p(-chance)
            )
        weights, moments = softmax(density, axis=0), []
        for values, least in (nodes, rough.variance), (logits, rough.logit_variance):
            mean = (weights * values).sum(axis=0)
            moments += [mean, np.maximum((weights * (values - mean) ** 2).sum(axis=0), least / 100)]
        return Moments(*moments), nodes, weights
