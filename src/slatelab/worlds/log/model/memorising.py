"""Signs that a ranker's scores by user or request were made from this log's own clicks.

Such a ranker seems to foresee what it only remembers. No fit can then say what it would earn.
"""

import numpy as np

from slatelab.logs.groups import combined
from slatelab.worlds.log.model.screening import Rows
from slatelab.worlds.log.model.variables import Variables

_CLEAR = 5.0  # standard errors
_CLEAR_AT_RANDOM = 3.3  # one in two thousand, since random pages make that test exact
_FALL = 0.4
_BINS = 20
LUCKY = "they favour the items that random pages happened to show"


def memorised(variables: Variables, name: str, rows: Rows, fitted: int, narrowed: bool) -> str | None:
    """The evidence, if any. `rows` are the whole log's, of which the first are `fitted`."""
    choices, scores, usual = variables.choices, variables.as_shown(name), rows.usual
    expected = rows.levelled(usual, rows.pair)
    surplus = scores - (
        np.bincount(rows.pair, scores * expected)[rows.pair] / np.bincount(rows.pair, expected)[rows.pair]
    )
    (early, error), (late, other) = (
        _slope(surplus[part], rows.click[part], expected[part])
        for part in (slice(fitted), slice(fitted, None))
    )
    if early - late > max(_CLEAR * np.hypot(error, other), _FALL * early):
        return "they foretell the fitted clicks far better than the held-out ones"

    if (user := choices.requests["user"][rows.request]).any():
        again, edges = combined(user, rows.pair), np.quantile(surplus, np.arange(1, _BINS) / _BINS)
        given_scores = rows.levelled(expected, np.searchsorted(edges, surplus))
        before, after = (_covariance(rows.click - chance, again) for chance in (expected, given_scores))
        if before > 0 and after < -_CLEAR:
            return "they know how often a user clicked an item better than that user's true taste could"

    if (
        not (narrowed or name in variables.rerankers)
        and _luck(variables, name, scores, rows) > _CLEAR_AT_RANDOM
    ):
        return LUCKY
    return None


def _luck(variables: Variables, name: str, scores: np.ndarray, rows: Rows) -> float:
    """How far above their usual scores random pages' items are, in standard errors, which are by page."""
    random = variables.choices.random[rows.request]
    luck = scores[random] - variables.pair_means(name)[rows.pair[random]]
    return _errors(np.bincount(rows.request[random], luck))


def _slope(values: np.ndarray, clicks: np.ndarray, expected: np.ndarray) -> tuple[float, float]:
    """Of the log chance of a click, with its standard error."""
    if clicks.sum() < _BINS:
        return 0.0, np.inf
    expected = expected * clicks.sum() / expected.sum()
    values = values - np.average(values, weights=expected)
    scores, information = values * (clicks - expected), max(expected @ values**2, 1e-9)
    return scores.sum() / information, np.linalg.norm(scores) / information


def _covariance(residuals: np.ndarray, group: np.ndarray) -> float:
    """Between the rows of a group, in standard errors."""
    return _errors(np.bincount(group, residuals) ** 2 - np.bincount(group, residuals**2))


def _errors(parts: np.ndarray) -> float:
    """How many standard errors their sum lies above 0."""
    return float(parts.sum() / max(np.linalg.norm(parts), 1e-6))
