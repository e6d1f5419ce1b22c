"""Examination curves from rows that are alike in all but position.

Within a stratum of like rows, the click rate at position k is the stratum's own level times e[k].
The levels drop out of the likelihood of where a stratum's clicks fell, so strata may be tiny.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc, stdtrit

from slatelab.errors import InputError
from slatelab.logs.confounding import PERSONAL, contradiction, knowledge
from slatelab.logs.groups import repeats
from slatelab.logs.log import MAX_POSITIONS, Log, number_keys
from slatelab.logs.positions import HINT, Cells, separation
from slatelab.logs.randomisation import in_random_order
from slatelab.stats.interval import Interval


class Unidentified(InputError):
    """This log cannot give this estimate. The message says why."""


@dataclass(frozen=True)
class Curve:
    """Examination by position, over that of the log's top position. NaN where the log cannot tell."""

    examination: np.ndarray
    covariance: np.ndarray  # of its logarithm
    units: int  # the independent units behind the covariance

    def intervals(self) -> list[Interval]:
        with np.errstate(over="ignore"):
            margin = np.exp(stdtrit(self.units - 1, 0.975) * np.sqrt(np.diag(self.covariance).clip(0)))
        return [Interval.of(e, e / m, e * m) for e, m in zip(self.examination, margin, strict=True)]


def cells_of(log: Log, stratum: np.ndarray) -> Cells:
    if (slots := log.position.max() + 1) > MAX_POSITIONS:
        raise Unidentified(f"the log has {slots} positions; keep the first {MAX_POSITIONS} at most")
    return Cells.of(log, stratum)


def scatter(
    log: Log,
    cells: Cells,
    rate: np.ndarray,
    loadings: csr_array,
    scale: np.ndarray,
    weight: np.ndarray | None = None,
) -> tuple[np.ndarray, int]:
    """The covariance of the sum over impressions of (click - rate) x scale x loadings, all by cell.

    Also returns the number of independent units: users, pages or, in a log of counts, impressions.
    """
    if log.impressions is not None:
        squares = (cells.clicks * (1 - rate) ** 2 + (cells.shown - cells.clicks) * rate**2) * scale**2
        return (loadings.T @ (loadings * squares[:, None])).toarray(), int(cells.shown.sum())
    units = log.units()
    errors = (log.click - rate[cells.of_row]) * scale[cells.of_row] * (1 if weight is None else weight)
    scores = csr_array((errors, (units.codes(), cells.of_row)), (len(units), len(rate))) @ loadings
    return (scores.T @ scores).toarray() * len(units) / max(len(units) - 1, 1), len(units)


def by_click_rate(log: Log) -> Curve:
    """Click rate by position, among pages of one query and length. Right only if the order was random."""
    return _fit(log, cells_of(log, _kind_of_page(log)))


def randomised(log: Log) -> Curve:
    """The same on a log's random and shuffled pages, or else on all, if they pass a test of random order."""
    log = (drawn := drawn_pages(log)) or log
    _require_random_order(log, _kind_of_page(log), stated=drawn is not None)
    if drawn is None:
        _separable_pairs(log)
    return by_click_rate(log)


def drawn_pages(log: Log) -> Log | None:
    """Those in random order."""
    drawn = in_random_order(log)
    return log.take(drawn) if drawn.any() else None


def harvested(log: Log) -> Curve:
    """Compares each query's item with itself, wherever the rankers happened to move it."""
    return _fit(log, _separable_pairs(log))


def harvested_with_care(log: Log) -> Curve:
    """Where the logger knew its visitors, rows are weighed by propensity, or compared within a user."""
    if not (cause := knowledge(log)):
        return harvested(log)
    if log.propensity is not None and not contradiction(log):
        weight, rows = 1 / log.propensity, np.bincount(log.position)
        # The mean weight is the number of items that could have come there.
        if (np.bincount(log.position, weight) >= 0.9 * len(rows) * rows).all():
            return _fit(log, _separable_pairs(log), weight)
    if cause == PERSONAL and not separation(cells := cells_of(log, repeats(log)[-1])).confounded:
        return _fit(log, cells)
    raise Unidentified(f"{cause}. Log its propensities, or {HINT}")


def soundest(log: Log) -> Curve:
    try:
        return harvested_with_care(log)
    except Unidentified:
        if drawn_pages(log) is None:
            raise
        return randomised(log)


def _kind_of_page(log: Log) -> np.ndarray:
    """By row: a number for its page's query and length."""
    lengths = np.diff(log.starts)
    bound = lengths.max() + 1
    return number_keys(log.query * bound + lengths, len(log.query_ids) * int(bound))[1][log.page_of_row]


def _separable_pairs(log: Log) -> Cells:
    cells = cells_of(log, log.pairs().of_row)
    if (found := separation(cells)).confounded:
        raise Unidentified(found.reason)
    return cells


def _fit(log: Log, cells: Cells, weight: np.ndarray | None = None) -> Curve:
    if weight is not None:
        shown, clicks = (np.bincount(cells.of_row, weight * part) for part in (1, log.click))
        cells = cells._replace(shown=shown, clicks=clicks)
    known = cells.linked()
    free = known & (np.arange(len(known)) != log.position.min())
    if not free.any():
        raise Unidentified("no query has clicks both at the top position and at another")
    shown, clicks = (counts * known[cells.position] for counts in (cells.shown, cells.clicks))
    total, observed = np.bincount(cells.stratum, clicks), np.bincount(cells.position, clicks)

    logarithm = np.zeros(len(known))
    for _ in range(100):  # Newton's method
        attention = np.exp(logarithm)[cells.position]
        one = attention / np.maximum(np.bincount(cells.stratum, shown * attention), 1e-300)[cells.stratum]
        # The share of a stratum's clicks that is expected at each position.
        share = csr_array((shown * one, (cells.stratum, cells.position)))
        expected = share.T @ total
        information = (np.diag(expected) - (share.T @ (share * total[:, None])).toarray())[np.ix_(free, free)]
        step = np.linalg.solve(information, (observed - expected)[free])
        logarithm[free] += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            break

    one = np.where(shown > 0, one, 0.0)
    useful = (total[cells.stratum] > 0) & (shown > 0) & (shown * one < 1 - 1e-12)
    here = csr_array((useful * 1.0, cells.position, np.arange(len(one) + 1)), (len(one), len(known)))
    whose = csr_array((useful * 1.0, cells.stratum, np.arange(len(one) + 1)), (len(one), len(total)))
    here.eliminate_zeros()
    whose.eliminate_zeros()
    leverage = 1 / np.sqrt(np.where(useful, 1 - one, 1))  # a fitted level hides part of its own rows' noise
    squares, units = scatter(log, cells, total[cells.stratum] * one, here - whose @ share, leverage, weight)
    inverse, covariance = np.linalg.inv(information), np.zeros((len(known), len(known)))
    covariance[np.ix_(free, free)] = inverse @ squares[np.ix_(free, free)] @ inverse
    return Curve(np.where(known, np.exp(logarithm), np.nan), covariance, units)


def _require_random_order(log: Log, stratum: np.ndarray, stated: bool) -> None:
    """Under a random order, an item says nothing about its position: an analysis of variance."""
    weight = np.ones(log.rows) if log.impressions is None else log.impressions
    pair, rows = log.pairs().of_row, weight.sum()
    centre = np.bincount(stratum, weight * log.position) / np.maximum(np.bincount(stratum, weight), 1)
    offset, shown = log.position - centre[stratum], np.bincount(pair, weight)
    total = float((weight * offset**2).sum())
    between = float((np.bincount(pair, weight * offset) ** 2 / np.maximum(shown, 1)).sum())
    items, again = np.count_nonzero(shown), rows - np.count_nonzero(shown)
    freedom = items - np.count_nonzero(np.bincount(log.query))
    if total == 0:
        return
    if freedom < 1 or again < max(items / 10, 10):
        if stated:
            return
        raise Unidentified("too few items recur to check that the order was random")
    ratio = (between / freedom) / max((total - between) / again, 1e-300)
    explained = between / total - freedom / rows
    if explained > 0.002 and fdtrc(freedom, again, ratio) < 1e-4:
        raise Unidentified(f"the order was not random: the item explains {explained:.1%} of its position")
    if log.propensity is not None and not stated and not contradiction(log):
        page = log.starts[log.page_of_row]
        if np.abs(log.propensity / log.propensity[page] - 1).mean() > 0.2:
            raise Unidentified("the order was not random: the propensities within a page differ")
