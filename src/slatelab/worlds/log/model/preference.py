"""The incumbent's score of each offer, inferred from its pages by a censored regression (Tobin, 1958).

A rank stands for its normal score among the request's candidates, and an item that was left out lies below
the last. Scores have variance 1, part of it between items and the rest between one item's visits.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import erfcx, ndtr, ndtri

from slatelab.worlds.log.model.choices import Choices

LEAST_SPREAD = 0.05
_SPREAD_UNKNOWN = 0.7  # where no item was offered twice
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(60)


class Preference(NamedTuple):
    """Scores count from that of the top of the page."""

    score: np.ndarray  # by row; NaN on a random page
    cut: np.ndarray  # by request: the score that it took to be shown
    usual: np.ndarray  # by unit: its mean score
    unseen: np.ndarray  # by unit: never shown
    spread: float  # the standard deviation of a unit's score between visits


def normal_score(position: np.ndarray | float, width: np.ndarray) -> np.ndarray:
    """Blom's, for a position from 0."""
    return -ndtri((position + 0.625) / (width + 0.25))


def infer(choices: Choices, variables: np.ndarray) -> Preference:
    """`variables` describe the pairs, and inform the scores of those that were seldom offered."""
    own, request, unit = ~choices.random, choices.request, choices.unit
    top, cut = normal_score(0, choices.widths), normal_score(choices.lengths - 0.5, choices.widths)
    score = normal_score(choices.position, choices.widths[request])
    unordered = choices.shuffled[request]
    page_mean = np.bincount(request, score) / np.diff(choices.pages.starts)
    weight = (choices.weight * own)[request]

    def by_unit(values: np.ndarray | float) -> np.ndarray:
        return np.bincount(unit, weight * values, choices.units)

    shown, offered = by_unit(1.0), choices.over_offers(own)
    left_out = np.maximum(offered - shown, 0)
    cuts = choices.over_offers(own * cut)
    passed = (cuts - by_unit(cut[request])) if choices.whole else cuts * left_out / np.maximum(offered, 1)
    bar = np.where(left_out > 0, passed / np.maximum(left_out, 1), 0).clip(cut.min(), cut.max())
    sums = by_unit(np.where(unordered, page_mean[request], score))
    spread = _spread(choices, score, offered)

    pair, active = np.arange(choices.units) % choices.pairs, offered + shown > 0
    design = np.column_stack([np.ones(choices.pairs), variables])[pair]
    prior, variance = np.zeros(choices.units), max(1 - spread**2, 0.02)
    for _ in range(3):
        usual = _posterior_means(prior, variance, spread, shown, sums, left_out, bar)
        fitted = design[active]
        prior = design @ np.linalg.solve(
            fitted.T @ fitted + 10 * np.eye(design.shape[1]), fitted.T @ usual[active]
        )
        prior -= prior[active].mean()
        variance = max(1 - spread**2 - prior[active].var(), 0.2 * (1 - spread**2), 0.02)
    usual = _posterior_means(prior, variance, spread, shown, sums, left_out, bar)

    queries = choices.query.max() + 1
    asked = np.bincount(choices.requests["query"], minlength=queries)
    tops = np.where(
        asked > 0, np.bincount(choices.requests["query"], top, queries) / np.maximum(asked, 1), top.mean()
    )
    score, ordered = score - top[request], weight * ~unordered
    ranked = np.bincount(unit, ordered, choices.units)[unit]  # on a shuffled page, a unit has its usual rank
    usual_rank = (np.bincount(unit, ordered * score, choices.units)[unit] + (page_mean - top)[request]) / (
        ranked + 1
    )
    score = np.where(own[request], np.where(unordered, usual_rank, score), np.nan)
    return Preference(score, cut - top, usual - tops[choices.query[pair]], shown == 0, spread)


def _posterior_means(
    prior: np.ndarray,
    variance: float,
    spread: float,
    shown: np.ndarray,
    sums: np.ndarray,
    left_out: np.ndarray,
    bar: np.ndarray,
) -> np.ndarray:
    """Of a unit that was never shown, the best of its scores was under the bar. Others are at their mode."""
    times = np.maximum(left_out, 1)
    best, width = -normal_score(times - 1, times), np.sqrt(variance + spread**2 / (1 + np.log(times)))
    means = prior - (left_out > 0) * variance / width * _mills((bar - spread * best - prior) / width)

    seen = shown > 0
    prior, shown, sums, left_out, bar = (values[seen] for values in (prior, shown, sums, left_out, bar))
    mode = sums / shown
    for _ in range(16):
        bound = (bar - mode) / spread
        ratio = _mills(bound)
        slope = (sums - shown * mode) / spread**2 - left_out * ratio / spread + (prior - mode) / variance
        mode += (step := slope / ((shown + left_out * ratio * (bound + ratio)) / spread**2 + 1 / variance))
        if np.abs(step).max(initial=0) < 1e-6:
            break
    means[seen] = mode
    return means


def _mills(bound: np.ndarray) -> np.ndarray:
    return np.sqrt(2 / np.pi) / erfcx(-bound / np.sqrt(2))


def _spread(choices: Choices, score: np.ndarray, offered: np.ndarray) -> float:
    """From how much a unit's height above a cut differs between visits, by an analysis of variance.

    The cut is that of a short page, so that a page's length does not count as a change of mind.
    """
    own, request = ~choices.random, choices.request
    cut = normal_score(
        np.minimum(choices.lengths, np.quantile(choices.lengths[own], 0.1)) - 0.5, choices.widths
    )
    height, weight = np.maximum(score - cut[request], 0), (choices.weight * own)[request]
    shown, sums, squares = (
        np.bincount(choices.unit, weight * height**power, choices.units) for power in range(3)
    )
    visits = np.maximum(offered, shown)
    if not (again := visits > 1).any() or not squares[again].any():
        return _SPREAD_UNKNOWN
    visits, sums, squares = visits[again], sums[again], squares[again]
    within = ((squares - sums**2 / visits) * visits / (visits - 1)).sum()
    share = within / max(squares.sum() - sums.sum() ** 2 / visits.sum(), 1e-12)
    typical = float(np.average(cut[own], weights=(choices.visits * choices.widths)[own]))

    def share_within(spread: float) -> float:
        usual = np.sqrt(1 - spread**2) * _NODES
        above, weights = (usual - typical) / spread, _WEIGHTS / _WEIGHTS.sum()
        density = np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi)
        mean = spread * (above * ndtr(above) + density)
        square = spread**2 * ((above**2 + 1) * ndtr(above) + above * density)
        return float(weights @ (square - mean**2) / (weights @ square - (weights @ mean) ** 2))

    share = min(max(share, share_within(LEAST_SPREAD)), share_within(0.99))
    return float(brentq(lambda spread: share_within(spread) - share, LEAST_SPREAD, 0.99))
