"""The parameters that many rows share, laid out in one vector, with their prior."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from slatelab.clicks.fitting.pages import bands
from slatelab.clicks.fitting.tables import curve_prior
from slatelab.worlds.log.model.browsing import ABSENT, HABITS, MODELS, READ_IN_ORDER, slots_of
from slatelab.worlds.log.model.likelihood import BY_RANK, KNOWLEDGE, STEP
from slatelab.worlds.log.model.terms import Term

_MOST_CELLS = 160  # of examination, over all curves. Segments that are too small for one share the last
_NO_KNOWLEDGE = 0.5  # this gives "the incumbent knew nothing of a visit" a prior chance of about a quarter


class Shape(NamedTuple):
    slots: int
    top: int  # the first position that the log has
    groups: int
    periods: int
    rate: float  # of clicks at the top


class Parameters:
    """Weights of terms, habits, log examination by curve and band, then the levels of periods and groups."""

    def __init__(self, terms: list[Term], model: str, whole: bool, shape: Shape) -> None:
        self.terms, self.shape, self.in_order = terms, shape, model in READ_IN_ORDER
        band, first = bands(shape.slots, exact=30)
        curves = min(shape.groups, max(_MOST_CELLS // len(first), 4))
        ends = np.cumsum([0, len(terms), len(HABITS), curves * len(first), shape.periods, shape.groups])
        self.weights, self.habits, self.curves, self.periods, self.groups = map(slice, ends[:-1], ends[1:])
        self.rivalry = self.habits.start + list(HABITS).index("rivalry")
        self.curve_of = np.minimum(np.arange(shape.groups), curves - 1)
        self.cell = self.curves.start + np.arange(curves)[:, None] * len(first) + band

        chosen = MODELS[model] if whole and shape.slots > 1 else {}
        means, spreads, lows, highs = np.array([chosen.get(name, ABSENT) for name in HABITS]).T
        curve_mean, curve = _curves_prior(first, band[shape.top], curves, self.in_order)
        day = np.arange(shape.periods)
        blocks = [
            np.diag([term.spread**2 for term in terms]),
            np.diag(spreads**2),
            curve,
            0.1**2 * (np.minimum.outer(day, day) + np.eye(len(day))) * (len(day) > 1),
            0.5**2 * np.eye(shape.groups) * (shape.groups > 1),
        ]
        self._covariance = block_diag(*blocks)
        self.free = self._covariance.diagonal() > 0
        self.mean = np.zeros(ends[-1])
        self.mean[: self.curves.stop] = np.concatenate([[term.mean for term in terms], means, curve_mean])
        self.mean[0] = np.log(shape.rate / (1 - shape.rate))
        self.low, self.high = np.full((2, ends[-1]), [[-np.inf], [np.inf]])
        self.low[self.habits], self.high[self.habits], self.low[KNOWLEDGE] = lows, highs, 0.0
        self.spike = np.zeros(ends[-1])  # as `bounded_normal` takes it: each may well be absent altogether
        self.spike[self.habits] = np.sqrt(np.pi / 2) * spreads * (means == lows)
        self.spike[KNOWLEDGE] = _NO_KNOWLEDGE

    def prior(self, knowledge: float, hidden: float, stop: float) -> tuple[np.ndarray, np.ndarray]:
        """Its mean and precision, given about how much the incumbent knew per unit of score, and in all."""
        mean, covariance = self.mean.copy(), self._covariance.copy()
        scaled = np.flatnonzero([term.hidden for term in self.terms])
        mean[scaled] *= hidden
        covariance[scaled, scaled] *= hidden**2
        eager = self.habits.start + np.flatnonzero(np.isin(list(HABITS), ("keenness", "momentum")))
        covariance[eager, eager] *= (
            max(1 - stop, 0.05) ** 3
        )  # or they could cancel out any amount of stopping
        if self.free[KNOWLEDGE]:  # this term's prior is in units of the knowledge
            covariance[BY_RANK, BY_RANK] *= knowledge**2
            mixing = np.eye(len(mean))
            mixing[BY_RANK, KNOWLEDGE], mean[BY_RANK] = mean[BY_RANK], 0.0
            mean, covariance = mixing @ mean, mixing @ covariance @ mixing.T
        return mean, np.linalg.inv(covariance + np.diag(1.0 * ~self.free))

    def slots(self, values: np.ndarray) -> np.ndarray:
        return slots_of(np.exp(values[self.cell]), values[self.habits], self.shape.rate, self.in_order)

    def moved_slots(self, values: np.ndarray) -> np.ndarray:
        """As they are, and then with each habit moved."""
        moves = np.vstack([np.zeros(len(values)), STEP * np.eye(len(values))[self.habits]])
        return np.array([self.slots(values + move) for move in moves])


def _curves_prior(first: np.ndarray, top: int, curves: int, flat: bool) -> tuple[np.ndarray, np.ndarray]:
    """Log examination over that of the top. The curves share most of their shape."""
    mean, covariance = curve_prior(first)
    differences = np.eye(len(first))
    differences[:, top] -= 1
    among = np.ones((curves, curves)) + 0.5 * np.eye(curves) * (curves > 1)
    return np.tile(differences @ mean, curves) * (not flat), np.kron(
        among, differences @ covariance @ differences.T
    ) * (not flat)
