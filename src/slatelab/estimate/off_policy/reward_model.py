"""The reward model behind the direct method and DR: a position's attention times an item's appeal.

Appeal is shrunk toward the mean by a prior learned from the log, and may vary with context columns.
Every row is predicted by a model that was fitted without its user.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import lsqr

from slatelab.errors import InputError
from slatelab.estimate.features import design
from slatelab.estimate.off_policy.importance import Predictions
from slatelab.estimate.off_policy.target import Target
from slatelab.stats.statistic import Units

FOLDS = 5
_SLOPE_PRIOR = 50.0  # how many impressions it takes to half believe an item's own response to context


class _Fit(NamedTuple):
    attention: np.ndarray  # by position, with a mean of 1
    exposure: np.ndarray  # by pair, then one for any other: the attention that it had
    trust: np.ndarray  # likewise: 1 / (exposure + the prior's strength)
    appeal: np.ndarray  # likewise
    doubt: float  # the variance of appeal between pairs, plus the standard error of that variance


def cross_fit(target: Target, reward: np.ndarray, units: Units, counted: np.ndarray) -> Predictions:
    """Predictions for every row. Only the positions that `counted` marks are taken to earn anything."""
    log, pair = target.log, target.pairs.of_row
    features = None if target.blind else _context(target)
    fold = units.codes() % FOLDS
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
    borrowed = demand * (1 - fit.trust * fit.exposure)  # the demand that rests on the prior
    pull = (demand * fit.trust)[pair] + borrowed.sum() / fit.exposure.sum()
    return Predictions(shown, expected, pull, fit.doubt * float((borrowed**2).sum()) / log.pages**2)


def _fit(target: Target, reward: np.ndarray, used: np.ndarray) -> _Fit:
    """The prior's strength is the noise over the spread, both from an analysis of variance."""
    slots, pairs = target.propensities.table.shape[1], len(target.pairs.item) + 1
    position, pair, reward = target.log.position[used], target.pairs.of_row[used], reward[used]
    typical = float(np.abs(reward).mean()) if reward.any() else 1.0
    earned, rows = np.bincount(position, np.abs(reward), slots), np.bincount(position, minlength=slots)
    attention = (earned / typical + 1) / (rows + 1)
    exposure, total = np.bincount(pair, attention[position], pairs), np.bincount(pair, reward, pairs)
    seen, whole = exposure > 0, max(exposure.sum(), 1e-300)
    mean, kinds = total.sum() / whole, int(seen.sum())
    trust, doubt = np.zeros(pairs), 0.0
    if 1 < kinds < len(reward) and not target.blind:
        explained = (total[seen] ** 2 / exposure[seen]).sum()
        noise = max((reward**2 / attention[position]).sum() - explained, 0) / (len(reward) - kinds)
        evidence = whole - (exposure**2).sum() / whole
        spread = max(explained - mean**2 * whole - (kinds - 1) * noise, 0) / evidence
        doubt = spread + noise * np.sqrt(2 * (kinds - 1)) / evidence
        trust[seen] = spread / np.maximum(spread * exposure[seen] + noise, 1e-300)
    return _Fit(attention, exposure, trust, mean + trust * (total - mean * exposure), doubt)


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
