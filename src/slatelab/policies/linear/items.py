"""LinUCB, linear Thompson sampling and greedy over items, from their features and the visit's.

attraction = w . x + the item's own offset, where all items share w (the hybrid model of Li, Chu, Langford
and Schapire, 2010, with each part fitted to what the other leaves). A slot that is examined with probability
k is an observation reward / k of weight k.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Reals, Visit, score_all
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, normal
from slatelab.engine.tables import Feature, Tables
from slatelab.errors import InputError
from slatelab.policies.derived import once
from slatelab.policies.features import FeatureRows, gather, is_text, standardised
from slatelab.policies.linear.bandit import Exploration
from slatelab.policies.linear.ridge import Ridge, add_draw, dot, focus, forget, learn, mean, solve, variance
from slatelab.policies.top import Top, show_top

MAX_COLUMNS = 500
_MOST_PRODUCTS = 32
_ITEM_PRIOR = 50.0  # examinations that draw an item's offset toward 0
_TOTALS = np.dtype([(name, "f8") for name in ("errors", "observations", "visits", "at_last_night")])


class Design(NamedTuple):
    """x is the features, then products of an item's and a visit's, and then a 1."""

    features: FeatureRows
    products: np.ndarray  # (products, 2): places in x

    @staticmethod
    def of(tables: Tables, features: dict[str, Feature]) -> "Design":
        numbers_first = sorted(features.values(), key=is_text)
        columns = [column for feature in numbers_first for column in standardised(feature)]
        if len(columns) > MAX_COLUMNS:
            raise InputError(f"features: they make {len(columns):,} columns, and the limit is {MAX_COLUMNS}")
        of_visit = np.array([column.level in ("user", "request") for column in columns], bool)
        pairs = np.argwhere(np.outer(~of_visit, of_visit))
        depth = np.maximum(np.cumsum(~of_visit)[pairs[:, 0]], np.cumsum(of_visit)[pairs[:, 1]])
        return Design(
            FeatureRows.of(tables, columns), pairs[np.argsort(depth, kind="stable")[:_MOST_PRODUCTS]]
        )


class FeatureBandit(NamedTuple):
    design: Design
    ridge: Ridge  # of one arm
    exploration: Exploration
    item_of: np.ndarray  # by candidate
    unexplained: np.ndarray  # by item: its rewards, less those that w . x expected, and
    examined: np.ndarray  # its expected examinations
    totals: np.ndarray  # one _TOTALS record
    attention: np.ndarray  # as assumed, by position
    noise: float  # of a reward; 0 where it is learned
    half_life: float  # in visits
    weights: np.ndarray  # scratch
    top: Top

    @staticmethod
    def over(
        briefing: Briefing,
        features: dict[str, Feature],
        exploration: Exploration,
        attention: np.ndarray,
        ridge: float,
        noise: float,
        half_life: float,
    ) -> "FeatureBandit":
        tables = briefing.tables
        design = once(tables, ("design", *features), lambda: Design.of(tables, features))
        size, items = len(design.features.into) + len(design.products) + 1, len(tables.item_ids)
        learned = np.zeros(items), np.zeros(items), np.zeros(1, _TOTALS)
        scratch = np.zeros(size), Top.over(briefing)
        core = Ridge.empty(1, size, ridge)
        return FeatureBandit(
            design, core, exploration, tables.item, *learned, attention, noise, half_life, *scratch
        )

    def learned(self) -> tuple[np.ndarray, ...]:
        return self.ridge.gram, self.ridge.moments, self.unexplained, self.examined, self.totals

    def wake(self, day: Day) -> None:
        totals = self.totals[0]
        kept = 0.5 ** ((totals["visits"] - totals["at_last_night"]) / self.half_life) if day.number else 1.0
        totals["at_last_night"] = totals["visits"]
        for item in range(len(self.examined) if kept < 1 else 0):
            self.unexplained[item] *= kept
            self.examined[item] *= kept
        for candidate in day.arrived:
            self.unexplained[self.item_of[candidate]] = self.examined[self.item_of[candidate]] = 0.0
        forget(self.ridge, 0, kept)
        solve(self.ridge, 0)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        score_all(self, visit, self.top.scores[: len(visit.candidates)], child(key, 0))
        show_top(self.top, self.top.scores, visit, slate, child(key, 1))

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        ridge, totals = self.ridge, self.totals[0]
        noise = self.noise or math.sqrt((totals["errors"] + 0.25) / (totals["observations"] + 1))
        optimism = noise * self.exploration.optimism * math.sqrt(math.log(2 + totals["visits"]))
        spread = noise * self.exploration.sampling
        for index in range(len(self.weights)):
            self.weights[index] = ridge.weights[0, index]
        if spread:
            add_draw(ridge, 0, spread, child(key, 0), self.weights)
        for place in range(len(out)):
            item = self.item_of[visit.candidates[place]]
            _describe(self.design, visit, visit.candidates[place], ridge.x)
            own_variance = 1 / (self.examined[item] + _ITEM_PRIOR)
            out[place] = dot(self.weights, ridge.x) + self.unexplained[item] * own_variance
            if spread:
                out[place] += spread * math.sqrt(own_variance) * normal(child(key, 1 + place))
            if optimism:
                focus(ridge)
                out[place] += optimism * math.sqrt(variance(ridge, 0) + own_variance)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        ridge, totals = self.ridge, self.totals[0]
        totals["visits"] += 1
        for slot in range(len(slate)):
            item, examined = self.item_of[slate[slot]], self.attention[slot]
            if examined > 0:
                _describe(self.design, visit, slate[slot], ridge.x)
                focus(ridge)
                offset = self.unexplained[item] / (self.examined[item] + _ITEM_PRIOR)
                totals["errors"] += examined * learn(ridge, 0, rewards[slot] / examined - offset, examined)
                totals["observations"] += 1
                self.unexplained[item] += rewards[slot] - examined * mean(ridge, 0)
                self.examined[item] += examined


@kernel
def _describe(design: Design, visit: Visit, candidate: int, x: Reals) -> None:
    gather(design.features, visit, candidate, x)
    first = len(design.features.into)
    for index in range(len(design.products)):
        x[first + index] = x[design.products[index, 0]] * x[design.products[index, 1]]
    x[len(x) - 1] = 1.0
