"""Estimators for whole pages, which trade an assumption about the user for smaller weights."""

from dataclasses import replace

import numpy as np

from slatelab.estimate.off_policy.evaluation import is_supported
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy, is_gapless
from slatelab.estimate.off_policy.target import Target
from slatelab.estimate.position.examination import Curve, Unidentified
from slatelab.stats.statistic import Statistic, Units


def position_based(
    logger: LoggingPolicy, target: Target, reward: np.ndarray, units: Units, curve: Curve, top: int
) -> Statistic:
    """Weighs a reward by the attention that the target gives its item anywhere, over the logger's.

    Assumes that attention depends on position alone (Li et al., 2018).
    """
    log, counted = logger.log, np.arange(logger.slots) < top
    lengths = _lengths(logger)
    if np.isnan(curve.examination).any():
        position = int(np.isnan(curve.examination).argmax()) + 1
        raise Unidentified(f"the log does not tell how often position {position} is examined; give the curve")

    def weight(attention: np.ndarray) -> np.ndarray:
        return target.exposure(attention * counted, lengths) / _logged_exposure(logger, attention, lengths)

    attention = curve.examination
    weights, here = weight(attention), attention[log.position]
    if not is_supported(units.per_page(weights * here) / units.per_page(here * counted[log.position])):
        raise Unidentified("the log lacks items that the target would show, at any position")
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


def _logged_exposure(logger: LoggingPolicy, attention: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """By row: the attention that the logger gives this item, or an unbiased stand-in for it."""
    log, pairs = logger.log, logger.pairs
    if logger.source != "estimated":
        return logger.propensity * np.cumsum(attention)[lengths - 1]
    if logger.reorders:
        return attention[log.position]
    pages = np.maximum(np.bincount(log.query, minlength=len(log.query_ids)), 1)
    return (np.bincount(pairs.of_row, attention[log.position], len(pairs.item)) / pages[pairs.query])[
        pairs.of_row
    ]
