"""A made-up marketplace's search, and the files that its team would have."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

ITEMS, QUERIES, SLOTS, DAYS, TEST_DAYS = 600, 120, 8, 28, 14
UNITS = 1.4  # in an order, on average
_MATCHES, _RETRIEVED, _RANDOM = 30, 20, 0.05
_CATEGORIES = np.array(["audio", "bags", "garden", "kitchen", "lighting", "outdoors", "shoes", "toys"])
_START, _DAY = np.datetime64("2025-09-01T00:00:00"), 86_400


class Searches(NamedTuple):
    number: np.ndarray
    second: np.ndarray  # since the log began
    user: np.ndarray
    query: np.ndarray
    offers: np.ndarray  # (searches, retrieved): items


Clicks = Callable[[Searches, np.ndarray], np.ndarray]  # of these slates


class Marketplace:
    """Shoppers like prices near their own budget. The incumbent knows that in part, and doubts new items."""

    def __init__(self, seed: int, pages: int) -> None:
        self.rng = rng = np.random.default_rng([seed, 21])
        self.pages, people = pages, max(pages // 8, 1)
        category = np.arange(ITEMS) % len(_CATEGORIES)
        brand = 5 * category + rng.choice(5, ITEMS, p=[0.45, 0.25, 0.15, 0.1, 0.05])
        self.price, stars = rng.lognormal(3.3, 0.7, ITEMS).round(2), rng.uniform(2.5, 5, ITEMS).round(1)
        self.margin_rate = rng.beta(4, 12, ITEMS).round(2)
        is_new = rng.random(ITEMS) < 0.15
        self.launch = np.where(is_new, rng.integers(-7, DAYS, ITEMS), -rng.integers(30, 900, ITEMS))
        self.conversion = self._blur(0.08 * (stars / 4) * (self.price / 27) ** -0.3, 0.2).clip(max=1)
        self.items = pd.DataFrame(
            {
                "item_id": ids("i", np.arange(ITEMS)),
                "category": _CATEGORIES[category],
                "brand": ids("brand", brand),
                "price": self.price,
                "stars": stars,
                "high_margin": (self.margin_rate >= 0.3).astype(int),
                "launch_date": np.datetime_as_string(_START.astype("datetime64[D]") + self.launch),
            }
        )
        merit = self._blur(rng.gamma(10, 0.1, brand.max() + 1)[brand] * (stars / 4) ** 1.5, 0.25)
        in_category = (np.arange(QUERIES) % len(_CATEGORIES))[:, None] == category
        self.match = in_category * rng.beta(2, 3, in_category.shape)
        self.appeal = 0.35 * self.match * self._blur(np.tile(merit, (QUERIES, 1)), 0.25)
        self.visits, self.keenness = rng.lognormal(0, 1, people), rng.gamma(3, 1 / 3, people)
        self.budget = rng.lognormal(3.3, 0.6, people)
        self._text_match = self._blur(self.match, 0.3).round(3)
        self._views = {
            "incumbent": (
                self._blur(self.appeal, 0.55) * np.where(is_new, 0.6, 1),
                self._blur(self.budget, 0.6),
            ),
            "new_model": (self._blur(self.appeal, 0.3), self._blur(self.budget, 0.35)),
        }

    def liking(self, user: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.keenness[user, None] * self._affordable(self.budget[user], items)

    def searches(self, pages: int, first_day: int, days: int, first: int = 0) -> Searches:
        """Each is offered some of its query's best matches that are on sale by then."""
        rng, popularity = self.rng, (np.arange(QUERIES) + 3.0) ** -1.0
        second = np.sort(rng.integers(first_day * _DAY, (first_day + days) * _DAY, pages))
        user = rng.choice(len(self.visits), pages, p=self.visits / self.visits.sum())
        query = rng.choice(QUERIES, pages, p=popularity / popularity.sum())
        matches = np.argsort(-self.match, axis=1)[query, :_MATCHES]
        lots = rng.random(matches.shape) + (self.launch[matches] * _DAY > second[:, None])
        offers = np.take_along_axis(matches, np.argsort(lots)[:, :_RETRIEVED], 1)
        return Searches(first + np.arange(pages), second, user, query, offers)

    def scores(self, ranker: str, searches: Searches) -> np.ndarray:
        (appeal, budget), offers = self._views[ranker], searches.offers
        found = appeal[searches.query[:, None], offers] * self._affordable(budget[searches.user], offers)
        return self._blur(found, 0.1).round(6)

    def clicks(self, searches: Searches, slates: np.ndarray) -> np.ndarray:
        attraction = self.appeal[searches.query[:, None], slates] * self.liking(searches.user, slates)
        return self.rng.random(slates.shape) < attraction.clip(max=1) * np.arange(1, SLOTS + 1) ** -0.7

    def log(self, searches: Searches, scores: np.ndarray, clicks: Clicks | None = None) -> pd.DataFrame:
        """The pages that these scores give, and what came of them."""
        rng = self.rng
        slates = np.take_along_axis(searches.offers, np.argsort(-scores)[:, :SLOTS], 1)
        click, page = (clicks or self.clicks)(searches, slates), np.repeat(np.arange(len(slates)), SLOTS)
        purchase = click * (rng.random(slates.shape) < self.conversion[slates])
        revenue = purchase * self.price[slates] * rng.geometric(1 / UNITS, slates.shape)
        columns = {
            "request_id": searches.number[page],
            "timestamp": _START + searches.second[page],
            "user_id": ids("u", searches.user[page]),
            "query": ids("q", searches.query[page]),
            "item_id": ids("i", slates),
            "position": np.tile(np.arange(1, SLOTS + 1), len(slates)),
            "click": click.astype(int),
            "purchase": purchase.astype(int),
            "revenue": revenue.round(2),
            "margin": (revenue * self.margin_rate[slates]).round(2),
        }
        return pd.DataFrame(
            {name: values if values.ndim == 1 else values.ravel() for name, values in columns.items()}
        )

    def files(self, clicks: Clicks | None = None) -> dict[str, pd.DataFrame]:
        """Four weeks of the incumbent with a few random pages, and a new model's scores."""
        searches = self.searches(self.pages, 0, DAYS)
        scores, random = self.scores("incumbent", searches), self.rng.random(self.pages) < _RANDOM
        served = np.where(random[:, None], self.rng.random(scores.shape), scores)
        candidates = self._candidates(searches, scores)
        return {
            "log": self.log(searches, served, clicks).assign(randomised=np.repeat(random, SLOTS)),
            "candidates": candidates,
            "items": self.items,
            "new_model": candidates[["request_id", "item_id"]].assign(
                score=self.scores("new_model", searches).ravel()
            ),
        }

    def test_files(self) -> dict[str, pd.DataFrame]:
        """The next two weeks, with half of the users on the new model."""
        searches = self.searches(self.pages * TEST_DAYS // DAYS, DAYS, TEST_DAYS, self.pages)
        treated = (self.rng.random(len(self.visits)) < 0.5)[searches.user]
        new, old = (self.scores(name, searches) for name in ("new_model", "incumbent"))
        arm = np.repeat(np.where(treated, "new_model", "control"), SLOTS)
        return {
            "test": self.log(searches, np.where(treated[:, None], new, old)).assign(arm=arm),
            "test_candidates": self._candidates(searches, old).assign(new_score=new.ravel()),
        }

    def _candidates(self, searches: Searches, scores: np.ndarray) -> pd.DataFrame:
        columns = {
            "request_id": np.repeat(searches.number, _RETRIEVED),
            "item_id": ids("i", searches.offers),
            "score": scores.ravel(),
            "text_match": self._text_match[searches.query[:, None], searches.offers].ravel(),
        }
        return pd.DataFrame(columns)

    def _affordable(self, budget: np.ndarray, items: np.ndarray) -> np.ndarray:
        return 0.3 + 1.2 / (1 + (np.log(self.price[items] / budget[:, None]) / 0.7) ** 2)

    def _blur(self, values: np.ndarray, spread: float) -> np.ndarray:
        return values * self.rng.lognormal(0, spread, values.shape)


def ids(prefix: str, numbers: np.ndarray) -> pd.Categorical:
    known, codes = np.unique(numbers, return_inverse=True)
    return pd.Categorical.from_codes(codes.ravel(), [f"{prefix}{number}" for number in known])
