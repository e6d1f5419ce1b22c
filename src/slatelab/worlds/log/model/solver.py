"""Finds the posterior's peak by Fisher scoring, and draws from its normal approximation there."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import log_ndtr, ndtri_exp

from slatelab.clicks.fitting.threads import one_thread
from slatelab.worlds.log.model.browsing import Browsing
from slatelab.worlds.log.model.effects import Nested, Separate, Variance
from slatelab.worlds.log.model.likelihood import (
    KNOWLEDGE,
    Layout,
    Observed,
    Point,
    Scratch,
    Sums,
    add_up,
    forecast,
)
from slatelab.worlds.log.model.offers import Effects
from slatelab.worlds.log.model.parameters import Parameters
from slatelab.worlds.log.model.specification import Specification

MAX_ITERATIONS = 60
_TOLERANCE = 0.5  # the step that is left, in standard errors
_WARM_UP = 2  # iterations before the habits may move
_SWEEPS = 30
_MISFIT = 0.04  # of each weight: no model has quite the right form
_MOST_HIDDEN = 0.45


class Draw(NamedTuple):
    """One value for every parameter."""

    effects: Effects
    clicks: Browsing
    shared: np.ndarray


class Posterior:
    @one_thread()
    def __init__(
        self,
        specification: Specification,
        parameters: Parameters,
        pages: Observed,
        units: Nested,
        columns: np.ndarray,
    ) -> None:
        """`columns` has the parameters of each request's period and group."""
        design = specification.design
        self.specification, self.parameters, self.units, self.columns = (
            specification,
            parameters,
            units,
            columns,
        )
        users, dimensions = int(design.user.max()) + 1, design.vectors.shape[1]
        self.keenness = Separate((users, min(dimensions, 1)), Variance(0.2**2, 1.0))
        self.tastes = Separate((users, max(dimensions - 1, 0)), Variance(0.2**2, 1.0))
        self.left_out = Separate((len(design.usual),), Variance(1e-9))
        self.satisfaction = Separate((len(design.by_pair),), Variance(0.05**2, 1.0))
        self.shared, self.usual = parameters.mean.copy(), parameters.shape.rate
        self.knowledge_error = 0.0
        self.iterations, self.converged = self._solve(pages)

    @property
    def best(self) -> Draw:
        tastes = np.hstack([self.keenness.means, self.tastes.means])
        return self._values(
            self.shared, self.units.means, self.left_out.means, tastes, self.satisfaction.means
        )

    @property
    def knowledge_range(self) -> np.ndarray:
        """About 95% sure: the log odds that a unit of the incumbent's score adds, within one item's visits."""
        return np.maximum(self.shared[KNOWLEDGE] + np.array([-2, 2]) * self.knowledge_error, 0)

    @one_thread()
    def draw(self, rng: np.random.Generator) -> Draw:
        free, step = self._free, np.zeros(len(self.shared))
        low, high = (bound - self.shared for bound in (self.parameters.low, self.parameters.high))
        step[free] = bounded_normal(self._peak, self._covariance, low[free], high[free], rng)
        tastes = np.hstack([self.keenness.draw(rng), self.tastes.draw(rng)])
        small = (
            self.left_out.draw(rng),
            tastes,
            self.satisfaction.draw(rng) * free[self.parameters.habits.start],
        )
        shared, misfit = self.shared + step, np.array([term.misfit for term in self.parameters.terms])
        misfit = np.hypot(misfit * min(self._hidden, _MOST_HIDDEN), _MISFIT * self.shared[self.parameters.weights])
        misfit[0] = 0.0
        shared[self.parameters.weights] += misfit * rng.standard_normal(len(misfit))
        return self._values(shared, self.units.draw(step, rng), *small)

    def forecast(self, pages: Observed, draw: Draw | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's chance of a click and its attraction, in this draw or over the posterior."""
        point = (
            self._point() if draw is None else self._point(draw, Effects(*map(np.zeros_like, draw.effects)))
        )
        chances, attraction = np.empty((2, len(pages.pair)))
        forecast(pages, point, Scratch.of(point, self.specification.variables), chances, attraction)
        return chances, attraction

    @property
    def _knowledge(self) -> float:
        """Rather more than the estimate, since it scales the doubt of other parameters."""
        return float(self.shared[KNOWLEDGE] + self.knowledge_error / 2 + 0.05)

    @property
    def _hidden(self) -> float:
        """The standard deviation of the log odds that only the incumbent saw."""
        return self._knowledge * self.specification.design.spread + 0.03

    def _values(
        self,
        shared: np.ndarray,
        units: np.ndarray,
        left_out: np.ndarray,
        tastes: np.ndarray,
        satisfaction: np.ndarray,
    ) -> Draw:
        parameters = self.parameters
        effects = Effects(
            shared[parameters.weights], units, shared[self.columns].sum(axis=1), left_out, tastes
        )
        return Draw(
            effects, Browsing(parameters.slots(shared, self.usual), parameters.curve_of, satisfaction), shared
        )

    def _point(self, draw: Draw | None = None, variances: Effects | None = None) -> Point:
        draw, none = draw or self.best, np.zeros(0)
        tastes = np.hstack([self.keenness.variances, self.tastes.variances])
        variances = variances or Effects(none, self.units.variances, none, self.left_out.variances, tastes)
        slots = self.parameters.moved_slots(draw.shared, self.usual)
        return Point(self.specification.design, draw.effects, variances, slots, *draw.clicks[1:])

    def _solve(self, pages: Observed) -> tuple[int, bool]:
        parameters, units, size = self.parameters, self.units, len(self.shared)
        place = np.zeros(len(units.means), np.int32)
        place[units.seen] = np.arange(len(units.seen))
        ranks = np.zeros(size if self.specification.knowledge == "unknown" else 0)
        is_habit = np.isin(np.arange(size), np.arange(size)[parameters.habits])
        pace, last = 1.0, np.zeros(size)
        for iteration in range(MAX_ITERATIONS):
            free = parameters.free & ~(is_habit & (iteration < _WARM_UP))
            free[KNOWLEDGE : KNOWLEDGE + 2] &= iteration >= _WARM_UP
            sums = self._sums(pages, Layout(place, parameters.cell, np.flatnonzero(free[is_habit]), ranks))
            ranks = (sums.ranks[:, 0] / np.maximum(sums.ranks[:, 1], 1e-300))[: len(ranks)]
            step, information = self._newton_step(sums, free)
            left = np.sqrt(step @ information @ step)
            unsettled = max(
                prior.moved for prior in (units.own, *units.priors, self.keenness.prior, self.tastes.prior)
            )
            if iteration > _WARM_UP and max(left, unsettled) < _TOLERANCE * (1 + iteration / 10):
                return iteration + 1, True
            pace = (
                max(pace * 0.6, 0.1) if step @ information @ last < -0.5 * left**2 else min(pace * 1.2, 1.0)
            )
            reach = np.abs(step) / np.where(is_habit, 0.25 * np.maximum(self.shared, 1), 1.0)
            length = pace / max(1.0, reach.max())
            self.shared, last = self.shared + length * step, step
            units.update(step, length, len(self.specification.design.by_pair.T) + 2)
            self._update_small_effects(sums, free)
        return MAX_ITERATIONS, False

    def _sums(self, pages: Observed, layout: Layout) -> Sums:
        point, size = self._point(), len(self.shared)
        small = (
            self.units.means,
            self.left_out.means,
            point.means.tastes,
            self.satisfaction.means,
            self.shared,
        )
        shared = np.zeros(size), np.zeros((size, size)), np.zeros((len(self.units.seen), size))
        sums = Sums(*shared, *(np.zeros((*values.shape, 2)) for values in small))
        add_up(pages, point, layout, Scratch.of(point, self.specification.variables), sums)
        return sums

    def _newton_step(self, sums: Sums, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The step of the shared parameters, within their bounds, and the information on them."""
        parameters, hidden = self.parameters, self._hidden
        self.left_out.prior.value = (0.35 * hidden) ** 2 if parameters.free[KNOWLEDGE] else 1e-9
        mean, precision = parameters.prior(self._knowledge, hidden)
        units = self.units.eliminate(sums.unit, sums.coupling)
        information = (
            np.tril(sums.information) + np.tril(sums.information, -1).T + precision - units.information
        )
        gradient = sums.gradient - precision @ (self.shared - mean) - units.gradient

        values, vectors = np.linalg.eigh(information[np.ix_(free, free)])
        root = (vectors * np.sqrt(np.maximum(values, 0.1))).T
        self._covariance = np.linalg.inv(root.T @ root)
        self._free, self._peak = free, self._covariance @ gradient[free]
        if free[KNOWLEDGE]:
            self.knowledge_error = np.sqrt(self._covariance[KNOWLEDGE, KNOWLEDGE])
        bounds = ((bound - self.shared)[free] for bound in (parameters.low, parameters.high))
        step = np.zeros(len(free))
        step[free] = lsq_linear(root, root @ self._peak, tuple(bounds), "bvls").x
        return step, information

    def _update_small_effects(self, sums: Sums, free: np.ndarray) -> None:
        self.keenness.update(sums.tastes[:, :1])
        self.tastes.update(sums.tastes[:, 1:])
        self.left_out.update(sums.left_out, fit_variance=False)
        if free[self.parameters.habits.start]:
            self.satisfaction.update(sums.satisfaction)
        for small in self.keenness, self.satisfaction:  # their mean is a shared parameter's business
            small.means -= (
                np.average(small.means, axis=0, weights=1 / small.variances) if small.means.size else 0
            )


def bounded_normal(
    mean: np.ndarray, covariance: np.ndarray, low: np.ndarray, high: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A draw within bounds that hold 0. The few bounded parts come by Gibbs sampling, and the rest follow."""
    drawn = mean + np.linalg.cholesky(covariance) @ rng.standard_normal(len(mean))
    bounded = np.flatnonzero(np.isfinite(low))
    precision = np.linalg.inv(covariance[np.ix_(bounded, bounded)])
    part, spreads = drawn[bounded].clip(low[bounded], high[bounded]), precision.diagonal() ** -0.5
    for index in np.tile(np.arange(len(bounded)), _SWEEPS):
        centre = part[index] - precision[index] @ (part - mean[bounded]) * spreads[index] ** 2
        ends = (np.array([low[bounded[index]], high[bounded[index]]]) - centre) / spreads[index]
        side = -1 if ends[0] > 0 else 1  # logarithms are exact in the lower tail
        below, above = np.sort(log_ndtr(side * ends))
        share = rng.random()
        part[index] = centre + side * spreads[index] * ndtri_exp(
            above + np.log(share + (1 - share) * np.exp(below - above))
        )
    return drawn + covariance[:, bounded] @ (precision @ (part - drawn[bounded]))
