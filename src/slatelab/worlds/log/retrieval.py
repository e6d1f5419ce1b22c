"""Signs, in its random pages, that the real system chose among fewer candidates than a world offers."""

import numpy as np

from slatelab.logs.groups import combined
from slatelab.logs.log import Log
from slatelab.logs.randomisation import drawn_from
from slatelab.worlds.log.model.choices import Choices

_MOST_CANDIDATES = 0.8  # of those on offer, for a random page to be drawn from them all
_ERRORS = 6


def are_from_fewer(log: Log, choices: Choices, random: np.ndarray, known: np.ndarray) -> bool:
    """`random` is by page. `known` is by pair, and leaves out the items that may be new."""
    if not random.any():
        return False
    widths = np.bincount(choices.query, known).clip(1)
    shares = (drawn_from(log) / widths[choices.requests["query"]])[random]
    return bool(
        np.mean(shares < _MOST_CANDIDATES) > 0.5
        or _favour_some_items(choices, random, known, widths)
        or (log.user is not None and _follow_the_user(choices, random, widths))
    )


def _favour_some_items(choices: Choices, random: np.ndarray, known: np.ndarray, widths: np.ndarray) -> bool:
    """Pearson's test of how often they showed each item."""
    shown = known * np.bincount(
        choices.pages.shown, (choices.weight * random)[choices.request], choices.pairs
    )
    expected = known * (np.bincount(choices.query, shown) / widths)[choices.query]
    count = (kept := expected >= 1).sum()
    excess = ((shown - expected)[kept] ** 2 / expected[kept]).sum() - count
    return bool(excess > max(_ERRORS * np.sqrt(3 * count), 0.05 * expected[kept].sum()))


def _follow_the_user(choices: Choices, random: np.ndarray, widths: np.ndarray) -> bool:
    """Whether they repeat items of the same user's last page for that query more often than chance would."""
    query, lengths = choices.requests["query"], np.diff(choices.pages.starts)
    asker = combined(choices.requests["user"], query)
    order = np.argsort(asker, kind="stable")
    compared = (asker[order[1:]] == asker[order[:-1]]) & random[order[1:]]
    earlier, later = order[:-1][compared], order[1:][compared]
    repeats = np.isin(choices.shown_on(later), choices.shown_on(earlier)).sum()
    expected = (lengths[earlier] * lengths[later] / widths[query[later]]).sum()
    return bool(repeats > expected / _MOST_CANDIDATES + _ERRORS * np.sqrt(expected + 1))
