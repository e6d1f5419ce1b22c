"""Quick looks at the fitted clicks, which decide what goes into the model."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from slatelab.engine.random import generator
from slatelab.stats.shrinkage import smoothed_rate

MOST_VARIABLES, MOST_PRODUCTS = 48, 16
_CLEAR = 3.5  # standard errors


class Rows(NamedTuple):
    """Of the fitted pages."""

    request: np.ndarray
    pair: np.ndarray
    position: np.ndarray
    click: np.ndarray
    shown: np.ndarray  # impressions

    @property
    def usual(self) -> np.ndarray:
        """The click rate at each one's position."""
        clicks, shown = (np.bincount(self.position, values) for values in (self.click, self.shown))
        return ((clicks + 0.5) / (shown + 1))[self.position]

    def levelled(self, expected: np.ndarray, group: np.ndarray, weight: float = 2.0) -> np.ndarray:
        """Expected clicks, scaled toward those that each group had. `group` is by row."""
        clicks, due = np.bincount(group, self.click), np.bincount(group, expected)
        return expected * smoothed_rate(clicks, due, 1.0, weight)[group]


def click_surplus(rows: Rows, kept: np.ndarray, query: np.ndarray) -> np.ndarray:
    """By pair: the log of its clicks on the `kept` rows, over those of its query's items in its places."""
    expected, pairs = rows.shown * rows.usual * kept, len(query)
    clicks, expected = (
        np.bincount(rows.pair, rows.click * kept, pairs),
        np.bincount(rows.pair, expected, pairs),
    )
    rate = (np.bincount(query, clicks) + 5) / (np.bincount(query, expected) + 5)
    return np.log((clicks + 5) / (expected * rate[query] + 5))


def echoes_clicks(values: np.ndarray, rows: Rows, query: np.ndarray) -> bool:
    """Whether a variable by pair follows the pairs' clicks more closely than their true attraction could.

    It was then computed from those clicks, and tells the fit nothing but their luck a second time.
    """
    usual, pairs = rows.usual, len(query)
    clicks, expected = (
        np.bincount(rows.pair, rows.click, pairs),
        np.bincount(rows.pair, rows.shown * usual, pairs),
    )
    kept = expected >= 1
    values, clicks, expected, query = values[kept], clicks[kept], expected[kept], query[kept]
    if (freedom := len(query) - len(np.unique(query))) < 10:
        return False

    def query_mean(amounts: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(query, amounts)[query] / np.bincount(query, weights)[query]

    rate = query_mean(clicks, expected).clip(1e-9)
    surplus = (clicks - expected * rate) / np.sqrt(expected * rate)
    noise = freedom * (1 - np.average(usual, weights=rows.shown)) / max(surplus @ surplus, 1e-9)
    ones, real = np.ones(len(values)), max(1 - noise * (1 - 2 * np.sqrt(2 / freedom)), 0)
    values = values - query_mean(values, ones)

    def closeness(surplus: np.ndarray) -> float:
        """Beside that of the same values, dealt within each query in the order of the clicks."""
        luckiest = np.empty(len(values))
        luckiest[np.lexsort((surplus, query))] = values[np.lexsort((values, query))]
        return float(values @ surplus / max(luckiest @ surplus, 1e-300))

    # What the variable would show if it were the true attraction. In short lists that exceeds sqrt(real).
    luck = generator("luck of the clicks").standard_normal(len(values))
    if_true = sum(
        part * np.sqrt(share / max(part @ part, 1e-300))
        for part, share in ((values, real), (luck - query_mean(luck, ones), 1 - real))
    )
    bound = max(np.sqrt(real), closeness(np.asarray(if_true))) + 2 * np.sqrt(min(noise, 1) / freedom)
    return closeness(surplus) > bound


def select(variables: np.ndarray, rows: Rows, always: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variables to keep, and the products of two that matter beyond them. `variables` is by row."""
    usual, count = rows.usual, variables.shape[1]
    design = np.column_stack([variables, np.log(usual / (1 - usual)), np.ones(len(usual))])
    weights = np.append(np.zeros(count), [1.0, 0.0])
    for _ in range(4):
        chance = expit(design @ weights)
        error, variance = rows.click - rows.shown * chance, rows.shown * chance * (1 - chance)
        information = design.T @ (design * variance[:, None]) + 4 * np.eye(count + 2)
        weights += np.linalg.solve(
            information, design.T @ error - 4 * weights * (np.arange(count + 2) < count)
        )
    chance = expit(design @ weights)
    error, variance = rows.click - rows.shown * chance, rows.shown * chance * (1 - chance)

    centred = variables - np.average(variables, axis=0, weights=variance)
    scores = centred.T @ (centred * error[:, None])
    evidence = np.triu(np.abs(scores) / np.sqrt((centred**2).T @ (centred**2 * variance[:, None]) + 1))
    best = np.argsort(-evidence, axis=None)[:MOST_PRODUCTS]
    products = np.column_stack(np.unravel_index(best[evidence.ravel()[best] > _CLEAR], evidence.shape))
    strength = np.abs(weights[:count]) * np.sqrt(variance @ centred**2) + 1e9 * always
    return np.union1d(np.argsort(-strength)[:MOST_VARIABLES], products).astype(int), products
