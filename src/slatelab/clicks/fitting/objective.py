"""The posterior of a model's shared parameters and of its prior, with each pair integrated out."""

from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.family import Expectation, Family
from slatelab.clicks.fitting.features import EXPOSURE, FEATURES
from slatelab.clicks.fitting.marginals import Normal

# The prior of the prior: the weights of the features in its centre, then those of a constant and of
# exposure in its log spread.
_MEANS = np.array([0, 0.25, 0, 0, np.log(0.65), 0])
_SPREADS = np.array([2, 0.45, 0.5, 0.3, 0.7, 0.1])
_WEIGHTS = len(_MEANS)


class Slope(NamedTuple):
    expectation: Expectation
    gradient: np.ndarray
    information: np.ndarray  # positive definite, and near the true curvature


class Objective:
    """Its parameters are the shared ones, then the weights of each block's prior."""

    def __init__(self, family: Family, features: np.ndarray) -> None:
        self.family, self.features = family, features
        self.widening = features[:, [0, EXPOSURE]]
        shared, hits, self.trials = family.start()
        self.shared = len(shared)
        hits, trials = hits.reshape(family.blocks, -1), self.trials.reshape(family.blocks, -1)
        rate = np.minimum((hits.sum(axis=1) + 0.5) / (trials.sum(axis=1) + 1), 0.95)[:, None]
        self.first_point = np.clip((hits + 2) / (trials + 2 / rate), 1e-9, 0.95).ravel()

        means = np.tile(_MEANS, (family.blocks, 1))
        means[1:, :FEATURES] = 0
        means[:, :1] = np.log(rate / (1 - rate))
        means[0, 0] -= family.level(shared)
        self.first_guess = np.append(shared, means)
        self.prior_precision = np.diag(np.append(0 * shared, np.tile(_SPREADS**-2.0, family.blocks)))
        self.prior_precision[: self.shared, : self.shared] = family.prior_precision

    def prior(self, parameters: np.ndarray) -> Normal:
        weights = parameters[self.shared :].reshape(-1, _WEIGHTS)
        centre = weights[:, :FEATURES] @ self.features.T
        centre[0] += self.family.level(parameters[: self.shared])
        return Normal(centre.ravel(), np.exp(weights[:, FEATURES:] @ self.widening.T).ravel())

    def slope(self, parameters: np.ndarray, point: np.ndarray) -> Slope:
        """One pass over the log, at these parameters and these values of the units."""
        prior, shared, pairs = self.prior(parameters), self.shared, len(self.features)
        variance = prior.spread**2
        moves = self._moves(variance, point)
        found = self.family.expect(parameters[:shared], point, prior, moves)
        known = 1 - 1 / (1 + variance * found.precision)  # the share of prior variance that is explained
        blocks = [
            (slice(block * pairs, (block + 1) * pairs), shared + block * _WEIGHTS + np.arange(_WEIGHTS))
            for block in range(self.family.blocks)
        ]

        information = self.prior_precision.copy()
        information[:shared, :shared] += found.information
        information[:shared, blocks[0][1]] = found.coupling
        information[blocks[0][1], :shared] = found.coupling.T
        for units, own in blocks:
            widening = self.widening * known[units, None]
            curvature = moves[units].T @ (moves[units] * (known / variance)[units, None])
            curvature[FEATURES:, FEATURES:] += 2 * widening.T @ widening
            information[np.ix_(own, own)] += curvature

        # Fitted parameters soak up some of the pairs' scatter. Their variance puts it back, as in REML.
        covariance = np.linalg.inv(information)
        gradient = self.prior_precision @ (self.first_guess - parameters)
        gradient[:shared] = found.gradient
        for units, own in blocks:
            centre, follows = own[:FEATURES], self.features * known[units, None]
            soaked = np.einsum("pf,pf->p", follows @ covariance[np.ix_(centre, centre)], follows)
            more, pull = self.family.reml_terms(
                found, prior, covariance[:shared, :shared], covariance[:shared, centre], follows
            )
            soaked += more
            gradient[:shared] += pull
            residual = found.moments.logit_mean[units] - prior.centre[units]
            scatter = (residual**2 + found.moments.logit_variance[units] + soaked) / variance[units] - 1
            gradient[own] += np.append(residual / variance[units] @ self.features, scatter @ self.widening)
        return Slope(found, gradient, information)

    def _moves(self, variance: np.ndarray, point: np.ndarray) -> np.ndarray:
        """How each weight of its prior moves a unit. Where the log hardly knows it, widening is a shift."""
        unknown = 1 / (1 + variance * self.trials * point * (1 - point))
        shift = (unknown * variance * (1 - 2 * point) / (1 + variance / 2)).reshape(self.family.blocks, -1, 1)
        moves = np.empty((self.family.blocks, len(self.features), _WEIGHTS))
        moves[:, :, :FEATURES], moves[:, :, FEATURES:] = self.features, shift * self.widening
        return moves.reshape(-1, _WEIGHTS)
