"""What the fit needs from a click model whose parameters are left open."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.marginals import Moments, Normal
from slatelab.clicks.state import ClickModel


def expit(logits: np.ndarray) -> np.ndarray:
    """Never quite 0 or 1, so that the logit can be taken again."""
    return 1 / (1 + np.exp(-np.clip(logits, -25, 25)))


class Expectation(NamedTuple):
    """The result of one pass over the log."""

    moments: Moments
    point: np.ndarray  # by unit: where to measure the evidence next
    gradient: np.ndarray  # of the log posterior, in the shared parameters
    information: np.ndarray  # (shared, shared): about the likelihood's curvature, with units integrated out
    coupling: np.ndarray  # (shared, weights): the same, between those and the weights of the prior
    precision: np.ndarray  # by unit: what the log alone knows of its logit
    follows: np.ndarray = np.zeros(0)  # how far units move with the shared parameters, for `reml_terms`


class Family(ABC):
    """A model has shared parameters, and units: the pairs' attractions, then any other chance by pair."""

    blocks = 1  # units for each pair
    coupled: bool  # whether a unit's evidence depends on the other units
    prior_precision: np.ndarray  # (shared, shared)
    contradicting_pages = 0

    @abstractmethod
    def start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A first guess at the shared parameters, and at each unit's hits and trials."""

    @abstractmethod
    def evidence(self, shared: np.ndarray, point: np.ndarray) -> np.ndarray:
        """What the log says of each unit, measured where the units have the values `point`."""

    @abstractmethod
    def expect(self, shared: np.ndarray, point: np.ndarray, prior: Normal, moves: np.ndarray) -> Expectation:
        """The E step. `moves` is (units, weights): how each weight of its prior moves a unit."""

    @abstractmethod
    def state(self, shared: np.ndarray, units: np.ndarray) -> ClickModel:
        """The click model's state, with these values."""

    def reml_terms(
        self, found: Expectation, prior: Normal, shared: np.ndarray, crossed: np.ndarray, follows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the shared parameters' uncertainty adds to each pair's variance, and to their own gradient.

        `shared` is their covariance, and `crossed` that with the prior's weights, which each pair `follows`.
        """
        return np.zeros(1), np.zeros(1)

    def level(self, shared: np.ndarray) -> float:
        """What these parameters add to the prior logit of every attraction."""
        return 0.0

    def named(self, shared: np.ndarray) -> dict[str, float]:
        """The shared parameters that the examination curve does not already show."""
        return {}

    def displace(self, shared: np.ndarray, shift: np.ndarray, error: np.ndarray) -> np.ndarray:
        """A draw of the shared parameters, from a normal `shift` of standard deviation `error`."""
        return shared + shift
