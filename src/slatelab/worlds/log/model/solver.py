"""Finds the posterior's peak by Fisher scoring."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from slatelab.worlds.log.model.likelihood import BY_RANK, KNOWLEDGE, Layout, Observed, Scratch, Sums, add_up
from slatelab.worlds.log.model.unknowns import Unknowns

MAX_ITERATIONS = 60
_TOLERANCE = 0.5  # the step that is left, in standard errors
_RIVALRY_MISFIT = 0.25  # about so much of it can come from errors in the form of users' tastes
_PARTS = 2  # of the pages, summed side by side; fixed, so that the cores do not decide the rounding
_WARM_UP = 2  # iterations before the habits and the incumbent's knowledge may move


class Peak(NamedTuple):
    """The normal curve of the shared parameters that are `free`, about their present values."""

    free: np.ndarray
    mean: np.ndarray  # as if they had no bounds
    covariance: np.ndarray
    iterations: int = 0
    converged: bool = False


def solve(unknowns: Unknowns, pages: Observed) -> Peak:
    """Moves the unknowns to the peak. The tolerance grows, since what moves for long is a flat direction."""
    parameters, units, size = unknowns.parameters, unknowns.units, len(unknowns.shared)
    place, is_habit = np.zeros(len(units.means), np.int32), np.zeros(size, bool)
    place[units.seen], is_habit[parameters.habits] = np.arange(len(units.seen)), True
    ranks = np.zeros(size if unknowns.specification.knowledge == "unknown" else 0)
    pace, last = 1.0, np.zeros(size)
    # Side by side, like pages find their pairs in the cache.
    order = np.argsort(pages.pair[pages.starts[:-1]], kind="stable")
    parts = [pages.take(part) for part in np.array_split(order, _PARTS)]
    for iteration in range(1, MAX_ITERATIONS + 1):
        free = parameters.free & ~(is_habit & (iteration <= _WARM_UP))
        free[[KNOWLEDGE, BY_RANK]] &= iteration > _WARM_UP
        sums = _sums(unknowns, parts, Layout(place, parameters.cell, np.flatnonzero(free[is_habit]), ranks))
        ranks = (sums.ranks[:, 0] / np.maximum(sums.ranks[:, 1], 1e-300))[: len(ranks)]
        peak, step, information = _newton_step(unknowns, sums, free)
        left = step @ information @ step
        unsettled = max(prior.moved for prior in (units.own, *units.priors, *unknowns.tastes.priors))
        if iteration > _WARM_UP + 1 and max(abs(left) ** 0.5, unsettled) < _TOLERANCE * (1 + iteration / 10):
            return peak._replace(iterations=iteration, converged=True)
        turns_back = step @ information @ last < -0.5 * left
        pace, last = max(pace * 0.6, 0.15) if turns_back else min(pace * 1.1, 1.0), step
        reach = np.abs(step) / np.where(is_habit, 0.25 * np.maximum(unknowns.shared, 1), 0.7)
        unknowns.move(step, pace / max(1.0, reach.max()), sums, free)
    return peak._replace(iterations=MAX_ITERATIONS)


def _sums(unknowns: Unknowns, parts: list[Observed], layout: Layout) -> Sums:
    point, size, (users, dimensions) = unknowns.point(), len(unknowns.shared), unknowns.tastes.means.shape

    def of_part(pages: Observed) -> Sums:
        sums = Sums(
            np.zeros(size),
            np.zeros((size, size)),
            np.zeros((len(unknowns.units.seen), size)),
            np.zeros((len(layout.place), 2)),
            np.zeros((len(layout.place), 2)),
            np.zeros((users, dimensions, dimensions + 1)),
            np.zeros((len(point.satisfaction), 2)),
            np.zeros((size, 2)),
        )
        add_up(pages, point, layout, Scratch.of(point), sums)
        return sums

    with ThreadPoolExecutor(len(parts)) as threads:
        total, *others = threads.map(of_part, parts)
    for other in others:
        for ours, theirs in zip(total, other, strict=True):
            ours += theirs
    return total


def _newton_step(unknowns: Unknowns, sums: Sums, free: np.ndarray) -> tuple[Peak, np.ndarray, np.ndarray]:
    """Also the step of the shared parameters within their bounds, and the information on them."""
    stop = unknowns.shared[unknowns.parameters.habits.start]
    mean, precision = unknowns.parameters.prior(unknowns.knowledge, unknowns.hidden, stop)
    units = unknowns.units.eliminate(sums.unit, sums.coupling)
    information = np.tril(sums.information) + np.tril(sums.information, -1).T + precision - units.information
    from_prior = precision @ (mean - unknowns.shared)
    gradient = sums.gradient + from_prior - units.gradient
    if free[at := unknowns.parameters.rivalry] and unknowns.tastes.priors:
        following = free & (unknowns.shared > unknowns.parameters.low + 1e-3) & (np.arange(len(free)) != at)
        _allow_for_misfit(at, following, information, gradient, (from_prior[at], precision[at, at]))

    values, vectors = np.linalg.eigh(information[np.ix_(free, free)])
    values = np.maximum(values, 0.1)  # rounding may leave them not quite positive
    root, covariance = (vectors * np.sqrt(values)).T, vectors / values @ vectors.T
    peak, step = Peak(free, covariance @ gradient[free], covariance), np.zeros(len(free))
    if free[KNOWLEDGE]:
        unknowns.knowledge_error = np.sqrt(covariance[KNOWLEDGE, KNOWLEDGE])
    step[free] = lsq_linear(root, root @ peak.mean, unknowns.room(free), "bvls").x
    return peak, step, information


def _allow_for_misfit(
    at: int, following: np.ndarray, information: np.ndarray, gradient: np.ndarray, prior: tuple[float, float]
) -> None:
    """Widens the likelihood of rivalry, profiled over the `following` parameters, which no bound holds.

    `prior` is its prior's part of the gradient and of the information.
    """
    through = np.linalg.solve(information[np.ix_(following, following)], information[following, at])
    coupling = information[at] - through @ information[following]
    curvature, coupling[at] = max(coupling[at] - prior[1], 0.0), 0.0
    kept = 1 / (1 + _RIVALRY_MISFIT**2 * curvature)
    gradient[at] -= (1 - kept) * (gradient[at] - through @ gradient[following] - prior[0])
    information[at] -= (1 - kept**0.5) * coupling
    information[:, at] = information[at]
    information[at, at] -= (1 - kept) * curvature
