"""Which pages were served at random, and what logged propensities prove about the logging policy."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.random import generator
from slatelab.logs.groups import combined, situations
from slatelab.logs.log import Log

_NEARLY_ALL = 0.99
_MOST_VALUES = 5_000  # distinct propensities; a policy with more does not draw uniformly
_TRIED = 12  # the commonest high and low propensities, whose differences may be 1 - epsilon
_SLACK = 0.02  # by which a propensity may miss a frequency


class _Draws(NamedTuple):
    drawn: np.ndarray  # by page: it is a uniform draw
    choices: np.ndarray  # by page: from this many items


def random_pages(log: Log) -> np.ndarray:
    """By page: whether it was drawn uniformly from its request's candidates.

    These are the marked pages or, with no `randomised` column, those that the propensities show. Under
    epsilon-greedy a draw may equal the incumbent's own page. The right share of such pages is marked, by
    lot, so that the marked ones are a uniform sample.
    """
    if log.randomised is not None:
        return log.randomised
    draws = _uniform_draws(log)
    found = draws.drawn & (not _only_reordered(log, draws))
    return found if log.shuffled is None else found & ~log.shuffled


def shuffled_pages(log: Log) -> np.ndarray:
    """By page: whether it is the incumbent's own items in random order, as marked or by the propensities."""
    if log.shuffled is not None:
        return log.shuffled
    draws = _uniform_draws(log)
    found = draws.drawn & _only_reordered(log, draws)
    return found if log.randomised is None else found & ~log.randomised


def in_random_order(log: Log) -> np.ndarray:
    """By page: whether it is random or shuffled. The others are the incumbent's own."""
    return random_pages(log) | shuffled_pages(log)


def drawn_from(log: Log) -> np.ndarray:
    """By page: how many items it was drawn from, where the propensities say so, and else NaN."""
    draws = _uniform_draws(log)
    return np.where(draws.drawn, draws.choices, np.nan)


def propensities_ignore_visitor(log: Log) -> bool:
    """Whether the propensities are the log's own frequencies of item by query, segment and position.

    Then the logging policy used nothing else. It may have changed from day to day. A log with too few
    repeats to show this gives False.
    """
    if log.propensity is None or log.impressions is not None:
        return False
    own = ~in_random_order(log)
    if own.any() and not own.all() and (log.propensity[own[log.page_of_row]] == 1).all():
        log = log.take(own)  # each page has the propensity of the policy that served it
    return explaining_situations(log) is not None


def explaining_situations(log: Log) -> np.ndarray | None:
    """By page: the widest situations within which the propensities are the log's frequencies, if any are."""
    tried = (situations(log, by_day) for by_day in (False, True)[: 1 + (log.time is not None)])
    return next((situation for situation in tried if _are_frequencies(log, situation)), None)


def _are_frequencies(log: Log, situation: np.ndarray) -> bool:
    assert log.propensity is not None
    slot = combined(situation[log.page_of_row], log.position)
    cell = combined(slot, log.item)
    count, trials = np.bincount(cell), np.zeros(cell.max() + 1)
    trials[cell] = np.bincount(slot)[slot]
    stated = np.bincount(cell, log.propensity) / count
    if np.abs(log.propensity - stated[cell]).sum() > _SLACK * (stated * count)[count > 1].sum():
        return False  # alike requests had different propensities

    # Two alike requests agree in a slot as often as the mean propensity says, unless they differ unseen.
    expected = (stated * count)[trials > 1].sum()
    agreed = (count * (count - 1) / np.maximum(trials - 1, 1)).sum()
    error = np.sqrt(2 * (stated * (1 - stated) * count)[trials > 1].sum())
    if expected < 30 or error > 0.1 * expected or abs(agreed - expected) > _SLACK * expected + 3 * error:
        return False
    common = (due := stated * trials) >= 10
    misses = (np.maximum(np.abs(count - due) - _SLACK * due, 0) ** 2 / due)[common]
    return bool(misses.sum() <= len(misses) + 5 * np.sqrt(2 * len(misses)) + 10)


def _uniform_draws(log: Log) -> _Draws:
    """The whole log must fit one scheme: any stochastic policy has a few pages that look uniform."""
    nothing = _Draws(np.zeros(log.pages, bool), np.zeros(log.pages))
    if log.propensity is None or log.impressions is not None or not log.pages:
        return nothing
    values, counts = np.unique(log.propensity, return_counts=True)
    if not 1 <= len(values) <= _MOST_VALUES or values[0] == 1 or values[0] <= 0:
        return nothing
    decimals = next((d for d in range(2, 8) if (np.abs(values.round(d) - values) < 1e-12).all()), 8)
    rounding = 0.51 * 10.0**-decimals
    found = _separate_policies(log, log.propensity, rounding)
    if found is None and len(values) > 1:
        found = _mixture(log, log.propensity, _epsilon(values, counts, rounding), rounding)
    return found if found is not None and _look_uniform(log, found) else nothing


def _is_near(stated: np.ndarray, exact: np.ndarray, rounding: float) -> np.ndarray:
    return np.abs(stated - exact) <= np.clip(rounding, 1e-3 * exact, 0.05 * exact)


def _every_row(log: Log, holds: np.ndarray) -> np.ndarray:
    return np.logical_and.reduceat(holds, log.starts[:-1])


def _separate_policies(log: Log, propensity: np.ndarray, rounding: float) -> _Draws | None:
    """1 on the incumbent's pages. On the others 1/n throughout, or 1/n, 1/(n - 1) and so on."""
    top, own = log.starts[:-1], _every_row(log, propensity == 1)
    choices = np.round(1 / propensity[top])
    drawn = np.zeros(log.pages, bool)
    for taken in 0, log.position - log.position[top][log.page_of_row]:
        left = np.maximum(choices[log.page_of_row] - taken, 1)
        drawn |= _every_row(log, _is_near(propensity, 1 / left, rounding))
    drawn &= (choices >= np.diff(log.starts)) & (choices > 1)
    return _Draws(drawn, choices) if drawn.sum() >= _NEARLY_ALL * (~own).sum() else None


def _levels(propensity: np.ndarray, epsilon: float, rounding: float) -> tuple[np.ndarray, ...]:
    """For each propensity: whether it is the incumbent's choice, its n, and whether it fits that n."""
    high = propensity > 1 - epsilon - 3 * rounding
    share = np.maximum(propensity - high * (1 - epsilon), 1e-12)
    choices = np.maximum(np.round(epsilon / share), 1)
    near_high = np.abs(share - epsilon / choices) <= max(4 * rounding, 1e-6)
    return high, choices, np.where(high, near_high, _is_near(share, epsilon / choices, 2 * rounding))


def _epsilon(values: np.ndarray, counts: np.ndarray, rounding: float) -> float:
    """The share of random pages that explains the most rows. The values are distinct, and in order."""
    cut = int(np.diff(values).argmax()) + 1
    low, high = (values[part][np.argsort(-counts[part])[:_TRIED]] for part in (slice(cut), slice(cut, None)))
    tried = 1 - np.subtract.outer(high, low).ravel()
    return float(max(tried, key=lambda epsilon: counts @ _levels(values, epsilon, rounding)[2]))


def _mixture(log: Log, propensity: np.ndarray, epsilon: float, rounding: float) -> _Draws | None:
    """epsilon / n for any item, and 1 - epsilon more for the incumbent's choice for that position."""
    high, by_row, fits = _levels(propensity, epsilon, rounding)
    top, lengths, own = log.starts[:-1], np.diff(log.starts), _every_row(log, high)
    choices = np.where(own, by_row[top], np.maximum.reduceat(by_row * ~high, top))
    lowest = ~high & fits & (by_row == choices[log.page_of_row]) & (choices >= lengths)[log.page_of_row]
    sound = _every_row(log, (high & fits) | lowest)
    if own.all() or not own.any() or sound[own].mean() < _NEARLY_ALL:
        return None
    if sound[~own].mean() < _NEARLY_ALL:  # the incumbent may break ties at random
        sound |= 2 * np.bincount(log.page_of_row, lowest) > lengths
        miss = abs((sound & ~own).mean() - epsilon)
        if lengths.max() == 1 or miss > _SLACK * epsilon + 4 * np.sqrt(epsilon / log.pages):
            return None
    left = np.maximum(choices[log.page_of_row] - (np.arange(log.rows) - top[log.page_of_row]), 1)
    same = epsilon * np.multiply.reduceat(1 / left, top)  # the chance of drawing the incumbent's own page
    by_lot = generator("random pages").random(log.pages) * (1 - epsilon + same) < same
    return _Draws(sound & (~own | by_lot) & (choices > 1), choices)


def _look_uniform(log: Log, draws: _Draws) -> bool:
    """Whether two draws from n start with the same item no more than once in n, as 1/2, 1/4, 1/4 do not."""
    if not draws.drawn.any():
        return False
    choices = draws.choices[draws.drawn]
    group = combined(log.query[draws.drawn], np.unique(choices, return_inverse=True)[1])
    agreed = (
        np.bincount(cell := combined(group, log.item[log.starts[:-1][draws.drawn]]))[cell] - 1
    ).sum() / 2
    expected = ((np.bincount(group)[group] - 1) / choices).sum() / 2
    return bool(agreed <= 1.1 * expected + 5 * np.sqrt(expected) + 3)


def _only_reordered(log: Log, draws: _Draws) -> bool:
    """Whether every draw is from just the page's items, though its query has others."""
    drawn, lengths = draws.drawn, np.diff(log.starts)
    if not drawn.any() or (draws.choices != lengths)[drawn].any():
        return False
    offered = np.diff(log.pairs().starts)[log.query] if log.actions is None else log.actions
    return bool((offered > lengths)[drawn].any())
