"""What the logger's treatment of a pair says about it, before any of its clicks are read.

Rankers show good items higher and more often, so a pair's prior depends on both. The examination curve
then rests on pairs that moved between positions, and is as uncertain as it should be where none did.
"""

from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.pages import Arrays, Pages
from slatelab.engine.kernels import compiled

FEATURES, EXPOSURE = 4, 2  # the columns are a constant, height, exposure and the size of the query

_SHOWINGS = np.dtype(
    [
        (name, "f8")
        for name in ("count", "height", "first_height", "wait", "seen", "seen_squared", "seen_when")
    ]
    + [("query", "i8")]
)


class Tally(NamedTuple):
    pairs: np.ndarray  # _SHOWINGS records
    pages: np.ndarray  # by query
    rows: np.ndarray  # by query


def is_steady(pages: Pages) -> bool:
    """Whether the logger's preferences stayed as they were."""
    return bool(len(pages.impressions)) or _is_steady(_tally_of(pages, 1 + pages.query.max()))


def logger_features(train: Pages, later: Pages) -> np.ndarray:
    """(pairs, FEATURES), about their means. `later` speaks only for pairs that `train` lacks.

    A logger that changed during the log may have been reacting to these very clicks. To count them once,
    only each pair's first showing is then used.
    """
    tally = _tally_of(train, 1 + max(train.query.max(), later.query.max(initial=0)))
    steady, trained = bool(len(train.impressions)) or _is_steady(tally), tally.pairs["count"] > 0
    features, counts = _features(tally, steady), tally.pairs["count"][trained]
    rare = features[trained][counts <= np.quantile(counts, 0.1)].mean(axis=0)
    if not trained.all():
        _add(tally, later)
        features[~trained] = _features(tally, steady)[~trained]
        features[tally.pairs["count"] == 0] = rare
    features[:, 1:] -= features[trained, 1:].mean(axis=0)
    return features


def _tally_of(pages: Pages, queries: int) -> Tally:
    tally = Tally(np.zeros(pages.pairs, _SHOWINGS), np.zeros(queries), np.zeros(queries))
    _add(tally, pages)
    return tally


def _add(tally: Tally, pages: Pages) -> None:
    height = -np.log1p(np.arange(pages.slots))
    _tally(pages.arrays, height, np.exp(height), tally)


def _features(tally: Tally, steady: bool) -> np.ndarray:
    pairs = tally.pairs
    count, size = np.maximum(pairs["count"], 1), np.log(np.maximum(tally.rows, 1))[pairs["query"]]
    height = pairs["height"] / count if steady else pairs["first_height"]
    exposure = np.log(count) - size if steady else -np.log1p(pairs["wait"])
    return np.column_stack([np.ones(len(pairs)), height, exposure, size])


def _is_steady(tally: Tally) -> bool:
    """Whether each pair's attention lies as evenly over its query's pages as a shuffle would leave it."""
    pairs, pages = tally.pairs, np.maximum(tally.pages[tally.pairs["query"]], 1)
    drift = pairs["seen_when"] - pairs["seen"] * (pages - 1) / 2
    scatter = pairs["seen_squared"] - pairs["seen"] ** 2 / pages
    varies = scatter > 1e-6 * pairs["seen_squared"]
    squares = drift[varies] ** 2 / (scatter * pages * (pages + 1) / 12)[varies]
    return bool(squares.sum() <= 1.15 * len(squares) + 4 * np.sqrt(2 * len(squares)))


@compiled
def _tally(pages: Arrays, height: np.ndarray, attention: np.ndarray, tally: Tally) -> None:
    starts, query, pair, position, _, impressions = pages
    for page in range(len(query)):
        turn = tally.pages[query[page]]
        for row in range(starts[page], starts[page + 1]):
            showings, seen = tally.pairs[pair[row]], attention[position[row]]
            count = impressions[row] if len(impressions) else 1
            if showings["count"] == 0:
                showings["first_height"], showings["wait"] = height[position[row]], turn
                showings["query"] = query[page]
            showings["count"] += count
            showings["height"] += count * height[position[row]]
            showings["seen"] += seen
            showings["seen_squared"] += seen * seen
            showings["seen_when"] += seen * turn
            tally.rows[query[page]] += count
        tally.pages[query[page]] += 1
