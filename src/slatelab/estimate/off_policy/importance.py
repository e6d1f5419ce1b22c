"""The estimators that weigh each row by how much likelier the target is to show it than the logger was."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slatelab.stats.statistic import Statistic, Units


class Rows(NamedTuple):
    """What was shown, one item at one position each."""

    units: Units
    reward: np.ndarray
    weight: np.ndarray  # the target's propensity of this item at this position, over the logger's

    def logged(self) -> Statistic:
        return self.units.per_page(self.reward)

    def overlap(self) -> Statistic:
        """The mean weight. Its expectation is the share of the target that the logger ever shows."""
        if self.units.of_row is None:
            return self.units.per_page(self.weight)
        return self.units.per_page(self.weight) / self.units.per_page(np.ones(len(self.weight)))


class Predictions(NamedTuple):
    """What a reward model expects, by row."""

    shown: np.ndarray  # of the item that was shown
    target: np.ndarray  # of whatever the target would put in its place
    pull: np.ndarray | None = None  # how far this row's reward moves the sum of `target`, through the fit
    guessed: float = 0.0  # the variance of the part of the answer that rests on the model's prior


def ips(rows: Rows, clip: float | None = None) -> Statistic:
    """Inverse propensity scoring. Weights above `clip` count as `clip`."""
    weight = rows.weight if clip is None else np.minimum(rows.weight, clip)
    return rows.units.per_page(weight * rows.reward)


def direct_method(rows: Rows, predictions: Predictions) -> Statistic:
    """The model's own answer. Its interval counts the noise of the fit, and trusts the model's form."""
    answer = rows.units.per_page(predictions.target)
    if predictions.pull is None:
        return answer
    noise = rows.units.per_page(predictions.pull * (rows.reward - predictions.shown))
    return replace(answer, influence=answer.influence + noise.influence, borrowed=predictions.guessed)


def doubly_robust(rows: Rows, predictions: Predictions) -> Statistic:
    """The model's answer, corrected by the weighted errors of the model."""
    return rows.units.per_page(predictions.target + rows.weight * (rows.reward - predictions.shown))


def effective_size(weight: np.ndarray) -> float:
    """How many equal weights these are worth."""
    squares = float(np.einsum("i,i", weight, weight))
    return float(np.abs(weight).sum()) ** 2 / squares if squares else 0.0
