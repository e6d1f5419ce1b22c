"""Every parameter of the model, at its present estimate."""

from typing import NamedTuple

import numpy as np

from slatelab.worlds.log.model.browsing import Browsing
from slatelab.worlds.log.model.effects import Nested, Separate, Variance
from slatelab.worlds.log.model.likelihood import KNOWLEDGE, Point, Sums
from slatelab.worlds.log.model.offers import Effects
from slatelab.worlds.log.model.parameters import Parameters
from slatelab.worlds.log.model.specification import Specification
from slatelab.worlds.log.model.tastes import Tastes

_LEFT_OUT = 0.35  # the spread of `Effects.left_out`, over `Unknowns.hidden`


class Values(NamedTuple):
    """One value for every parameter."""

    effects: Effects
    clicks: Browsing


class Unknowns:
    def __init__(
        self, specification: Specification, parameters: Parameters, units: Nested, columns: np.ndarray
    ) -> None:
        """`columns` has the parameters of each request's period and group."""
        self.specification, self.parameters, self.units, self.columns = (
            specification,
            parameters,
            units,
            columns,
        )
        design = specification.design
        self.shared, self.knowledge_error = parameters.mean.copy(), 0.0
        self.tastes = Tastes(int(design.user.max()) + 1, design.vectors.shape[1])
        self.left_out = Separate(
            len(design.usual), Variance(0.01 if parameters.free[KNOWLEDGE] else 1e-9, 4.0)
        )
        self.satisfaction = Separate(len(design.by_pair), Variance(0.1**2, 1.0))

    @property
    def knowledge(self) -> float:
        """The log odds for a unit of the incumbent's score. It scales priors, so it errs on the high side."""
        return max(float(self.shared[KNOWLEDGE] + self.knowledge_error / 2 + 0.05), 0.3)

    @property
    def hidden(self) -> float:
        """The standard deviation of the log odds that only the incumbent saw."""
        return self.knowledge * self.specification.design.spread + 0.03

    @property
    def best(self) -> Values:
        return self.values(
            self.shared, self.units.means, self.left_out.means, self.tastes.means, self.satisfaction.means
        )

    def values(
        self,
        shared: np.ndarray,
        units: np.ndarray,
        left_out: np.ndarray,
        tastes: np.ndarray,
        satisfaction: np.ndarray,
    ) -> Values:
        parameters = self.parameters
        effects = Effects(
            shared[parameters.weights], units, shared[self.columns].sum(axis=1), left_out, tastes
        )
        return Values(effects, Browsing(parameters.slots(shared), parameters.curve_of, satisfaction))

    def point(self, exactly: Values | None = None) -> Point:
        """The estimates with their variances, or these values with none."""
        (effects, clicks), none = exactly or self.best, np.zeros(0)
        variances = Effects(
            none, self.units.variances, none, self.left_out.variances, self.tastes.covariances
        )
        if exactly:
            variances = Effects(*(np.zeros(part.shape) for part in variances))
        slots = clicks.slots[None] if exactly else self.parameters.moved_slots(self.shared)
        return Point(
            self.specification.design,
            effects,
            variances,
            slots,
            clicks.curve_of,
            clicks.satisfaction,
            self.units.of_first,
        )

    def room(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far these shared parameters may move down, and up."""
        return (self.parameters.low - self.shared)[free], (self.parameters.high - self.shared)[free]

    def move(self, step: np.ndarray, length: float, sums: Sums, free: np.ndarray) -> None:
        """The shared parameters go `length` of this Newton step, and the effects follow."""
        self.shared = self.shared + length * step
        self.units.update(step, length, self.specification.design.by_pair.shape[1] + 2)
        self.tastes.update(sums.tastes, length)
        if self.parameters.free[KNOWLEDGE]:
            self.left_out.prior.usual = (_LEFT_OUT * self.hidden) ** 2
            self.left_out.update(sums.left_out, length)
        if free[self.parameters.habits.start]:
            self.satisfaction.update(sums.satisfaction, length)
            self.satisfaction.means -= np.average(
                self.satisfaction.means, weights=1 / self.satisfaction.variances
            )
