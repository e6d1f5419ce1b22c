"""Estimators for whole pages, which trade an assumption about the user for smaller weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from slatelab.estimate.off_policy.evaluation import is_inflated, is_supported
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy, is_gapless
from slatelab.estimate.off_policy.target import Target
from slatelab.estimate.position.examination import Curve, Unidentified
from slatelab.logs.groups import combined
from slatelab.logs.randomisation import explaining_situations
from slatelab.stats.statistic import Statistic, Units


def position_based(
    logger: LoggingPolicy, target: Target, reward: np.ndarray, units: Units, curve: Curve, top: int
) -> Statistic:
    """Weighs a reward by the attention that the target gives its item anywhere, over the logger's.

    Assumes that attention depends on position alone (Li et al., 2018).
    """
    log, counted = logger.log, np.arange(logger.slots) < top
    exposure = _logged_exposure(logger, lengths := _lengths(logger))
    if np.isnan(curve.examination).any():
        position = int(np.isnan(curve.examination).argmax()) + 1
        raise Unidentified(f"the log does not tell how often position {position} is examined; give the curve")

    def weight(attention: np.ndarray) -> np.ndarray:
        return target.exposure(attention * counted, lengths) / exposure(attention)

    attention = curve.examination
    weights, here = weight(attention), attention[log.position]
    if not is_supported(
        overlap := units.per_page(weights * here) / units.per_page(here * counted[log.position])
    ):
        raise Unidentified("the log lacks items that the target would show, at any position")
    if is_inflated(overlap):
        raise Unidentified("the propensities contradict the log")
    estimate = units.per_page(weights * reward)
    variances, directions = np.linalg.eigh(curve.covariance)
    moves = [  # the change in the estimate along each independent error of the curve
        ((weight(attention * np.exp(1e-3 * np.sqrt(variance) * direction)) - weights) * reward).sum() * 1e3
        for variance, direction in zip(variances, directions.T, strict=True)
        if variance > 1e-12
    ]
    return replace(estimate, borrowed=float(np.square(moves).sum()) / log.pages**2)


def pseudo_inverse(
    logger: LoggingPolicy, target: Target, reward: np.ndarray, units: Units, top: int
) -> Statistic:
    """Assumes only that a page's reward is a sum over its items and positions (Swaminathan et al., 2017).

    The weight needs the logger's distribution over whole slates, which a log gives only if it is uniform.
    """
    log, slots = logger.log, np.minimum(_lengths(logger), top)
    if not logger.is_uniform:
        raise Unidentified("it needs the propensity of every slate, which is known only for a uniform logger")
    _require_independent_slots(logger)
    counted = log.position < top
    in_place = np.bincount(log.page_of_row, target.chance * counted)
    anywhere = np.bincount(log.page_of_row, target.exposure(np.ones(logger.slots), slots) * counted)
    shown, choices = slots[log.starts[:-1]], logger.choices
    unshown = np.maximum(choices - shown, 1)
    weight = 1 + (choices - 1) * (in_place + np.where(choices > shown, (anywhere - shown) / unshown, -1))
    return units.per_page(weight[log.page_of_row] * reward * counted)


def _lengths(logger: LoggingPolicy) -> np.ndarray:
    """By row: the length of its page."""
    if not is_gapless(logger.log):
        raise Unidentified("some pages skip positions")
    return np.diff(logger.log.starts)[logger.log.page_of_row]


def _require_independent_slots(logger: LoggingPolicy) -> None:
    """Uniform slates that agree at one position agree at the next only by chance, unlike a carousel's."""
    log, offered = logger.log, logger.offered
    context = log.query
    if offered:
        marks = np.random.default_rng(0).integers(2**62, size=len(logger.pairs.item))
        context = np.unique(np.add.reduceat(marks[offered.shown], offered.starts[:-1]), return_inverse=True)[
            1
        ]
    below = np.flatnonzero(log.position > 0)
    page = log.page_of_row[below]
    above = combined(context[page], log.position[below], log.item[below - 1])
    both = combined(above, log.item[below])
    expected = ((np.bincount(above)[above] - 1) / np.maximum(logger.choices[page] - 1, 1)).sum() / 2
    if (np.bincount(both)[both] - 1).sum() / 2 > 1.1 * expected + 5 * np.sqrt(expected * logger.slots) + 3:
        raise Unidentified("it needs uniform slates, and here an item's neighbours are not random")


def _logged_exposure(logger: LoggingPolicy, lengths: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From a curve to the attention that the logger gives each row's item, or an unbiased stand-in for it."""
    log, pairs, situation = logger.log, logger.pairs, None
    if logger.source == "estimated" and logger.reorders:
        return lambda attention: attention[log.position]
    if logger.source == "estimated":
        situation = log.query
    elif logger.source == "logged" and not logger.is_uniform and logger.offered is None:
        situation = explaining_situations(log)  # so an item need not have a chance at every position
    if situation is None:
        return lambda attention: logger.propensity * np.cumsum(attention)[lengths - 1]
    cell = combined(situation[log.page_of_row], pairs.of_row)
    pages = (
        np.bincount(logger.lists.shown)[pairs.of_row]
        if logger.lists
        else np.bincount(situation)[situation][log.page_of_row]
    )
    return lambda attention: np.bincount(cell, attention[log.position])[cell] / pages
