"""The reward model behind the direct method and DR: a position's attention times an item's appeal.

Appeal is shrunk toward the mean by a prior learned from the log, and may vary with context columns.
Every row is predicted by a model that was fitted without its user.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import lsqr

from slatelab.engine.random import generator
from slatelab.errors import InputError
from slatelab.estimate.features import design
from slatelab.estimate.off_policy.importance import Predictions
from slatelab.estimate.off_policy.target import Target
from slatelab.logs.log import sort_keys
from slatelab.stats.shrinkage import ShrunkRates, smoothed_rate
from slatelab.stats.statistic import Units

FOLDS = 5
_SLOPE_PRIOR = 50.0  # the impressions at which an item's own response to context gets half its weight


class _Fit(NamedTuple):
    attention: np.ndarray  # by position, with a mean of 1
    appeal: np.ndarray  # by pair, then one for any other: the reward per unit of attention
    borrowed: np.ndarray  # likewise: the weight of the overall appeal in that
    own_pull: np.ndarray  # likewise: how far a reward of the pair moves its appeal
    overall_pull: np.ndarray  # likewise: how far it moves the overall appeal
    variance: float  # of appeal between pairs, plus the standard error of that variance


def cross_fit(target: Target, reward: np.ndarray, units: Units, counted: np.ndarray) -> Predictions:
    """Predictions for every row. Only the positions that `counted` marks are taken to earn anything."""
    log, pair = target.log, target.pairs.of_row
    features = None if target.blind else _context(target)
    fold = _folds(units, pair)
    shown, expected = np.zeros(log.rows), np.zeros(log.rows)
    for number in range(min(FOLDS, len(units))):
        held = fold == number
        fit = _fit(target, reward, ~held)
        here, there = fit.appeal[pair], target.expect(fit.appeal)
        attention = fit.attention[log.position]
        if features is not None:
            slopes = _slopes(target, features, attention, reward - attention * here, ~held)
            for column, slope in zip(features.T, slopes.T, strict=True):
                here += column * slope[pair]
                there += column * target.expect(slope)
        np.copyto(shown, attention * here, where=held)
        np.copyto(expected, attention * there, where=held)

    fit = _fit(target, reward, np.ones(log.rows, bool))
    demand = target.demand(fit.attention * counted)
    borrowed = demand * fit.borrowed  # the demand that rests on the prior
    pull = (demand * fit.own_pull + borrowed.sum() * fit.overall_pull)[pair]
    return Predictions(shown, expected, pull, fit.variance * float((borrowed**2).sum()) / log.pages**2)


def _folds(units: Units, pair: np.ndarray) -> np.ndarray:
    """By row. Units are dealt out by lot, since ids may follow the logger, and evenly by item."""
    shown, fold = np.zeros((2, len(units)), np.int64)
    shown[units.codes()] = pair
    order = generator("folds").permutation(len(units))
    fold[order[sort_keys(shown[order], int(shown.max()) + 1)[1]]] = np.arange(len(units)) % FOLDS
    return fold[units.codes()]


def _fit(target: Target, reward: np.ndarray, used: np.ndarray) -> _Fit:
    slots, pairs = target.propensities.table.shape[1], len(target.pairs.item) + 1
    position, pair, reward = target.log.position[used], target.pairs.of_row[used], reward[used]
    typical = float(np.abs(reward).mean()) if reward.any() else 1.0
    earned, rows = np.bincount(position, np.abs(reward), slots), np.bincount(position, minlength=slots)
    attention = smoothed_rate(earned / typical, rows, usual=1.0)
    if target.blind or not 1 < np.count_nonzero(np.bincount(pair)) < len(pair):  # no spread can be measured
        pull = np.full(pairs, 1 / max(attention @ rows, 1e-300))
        return _Fit(attention, reward.sum() * pull, np.ones(pairs), np.zeros(pairs), pull, 0.0)
    rates = ShrunkRates.of(reward, attention[position], pair, pairs)
    pull, variance = (
        (1 - rates.borrowed) / np.maximum(rates.trials, 1e-300),
        rates.between + rates.between_error,
    )
    return _Fit(attention, rates.mean, rates.borrowed, pull, pull / (1 - rates.borrowed).sum(), variance)


def _context(target: Target) -> np.ndarray | None:
    """(rows, features). A column that told of the shown item would make DR wrong, so it is refused."""
    log = target.log
    for name, column in log.context.items():
        values = design({name: column})
        pages, items = log.starts[log.page_of_row], np.zeros(len(log.item_ids), np.int64)
        items[log.item] = np.arange(log.rows)
        follows_item = (
            values.any() and log.rows > 5 * len(items) and (values == values[items[log.item]]).all()
        )
        if follows_item or (values != values[pages]).any():
            raise InputError(
                f"{log.name}: the context column {name!r} describes the item, not the visit; leave it out"
            )
    features = design(log.context) if log.context else None
    return features if features is not None and features.size else None


def _slopes(
    target: Target, features: np.ndarray, attention: np.ndarray, residual: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """(pairs + 1, features): a ridge fit of a slope that all items share, plus each item's own."""
    pair, pairs, width = target.pairs.of_row[used], len(target.pairs.item) + 1, features.shape[1]
    weighted = features[used] * attention[used, None]
    columns = (pair[:, None] * np.int64(width) + np.arange(width)).ravel()
    own = csr_array((weighted.ravel(), columns, np.arange(len(pair) + 1) * width), (len(pair), pairs * width))
    matrix = hstack([csr_array(weighted), own], format="csr")
    slopes = lsqr(matrix, residual[used], damp=np.sqrt(_SLOPE_PRIOR * width), iter_lim=50)[0].reshape(
        -1, width
    )
    return slopes[0] + slopes[1:]
