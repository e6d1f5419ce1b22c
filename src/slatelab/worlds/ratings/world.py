"""The ratings world, as a study sees it."""

from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from slatelab.engine.briefing import Briefing, EarlierClicks
from slatelab.engine.random import generator
from slatelab.engine.sources import content_of
from slatelab.engine.tables import Tables
from slatelab.errors import InputError
from slatelab.settings import Assumption
from slatelab.worlds.attraction import Attraction, Traits, shift_for_mean
from slatelab.worlds.composed import SlateWorld
from slatelab.worlds.feed.tastes import Tastes
from slatelab.worlds.offers import described_items, with_described
from slatelab.worlds.ratings.completion import Completion
from slatelab.worlds.ratings.options import RatingsOptions
from slatelab.worlds.ratings.reading import Ratings, made_up, read_ratings
from slatelab.worlds.ratings.state import Consumers, Unconsumed, as_bits
from slatelab.worlds.slates.stage import METRICS, Parts
from slatelab.worlds.slates.survey import Survey
from slatelab.worlds.traffic import Population

_LOGIT_PER_PROBIT = 1.702
_SAMPLED_PAIRS = 4_000_000  # of a user and an item, for means


class RatingsWorld(SlateWorld):
    def __init__(self, settings: RatingsOptions) -> None:
        metrics = {name: metric for name, metric in METRICS.items() if name != "regret" or settings.repeats}
        super().__init__(settings.dynamics, settings.gauges, metrics)
        self.settings, path = settings, settings.path
        source, content = (path, content_of(path)) if isinstance(path, Path) else (settings.seed, None)
        ratings, self.model = _completed(source, content, settings.factors)
        self.count, (self.liked, threshold) = len(ratings.rating), _liking(ratings.rating, settings.liked)
        lots = generator(settings.seed, "raters").permutation(len(ratings.user_ids))
        fame = np.bincount(ratings.item, minlength=len(ratings.item_ids))
        users, items = (
            np.sort(lots[: settings.users]),
            np.sort(np.argsort(-fame, kind="stable")[: settings.items]),
        )
        self.tastes, self.mean_attraction = self._tastes(users, items, threshold)

        user, item = pd.Index(users).get_indexer(ratings.user), pd.Index(items).get_indexer(ratings.item)
        turn = pd.Series(ratings.user).groupby(ratings.user).cumcount().to_numpy()
        early = (
            (turn + 1 <= settings.history * np.bincount(ratings.user)[ratings.user])
            & (user >= 0)
            & (item >= 0)
        )
        self.consumed, liked = (
            as_bits(user[early], item[early], len(users), len(items)),
            early & (ratings.rating >= self.liked),
        )
        catalogue = np.arange(len(items), dtype=np.int32)
        tables = Tables(catalogue, ratings.item_ids[items], user_ids=ratings.user_ids[users])
        self.tables = with_described(tables, 0, [described_items(settings.item_features, tables.item_ids)])
        self.population = Population(len(users), min(settings.slate, len(items)), catalogue)
        self.briefing = Briefing(
            self.population.slots,
            1,
            np.array([0, len(items)]),
            len(users),
            whole_queries=settings.repeats,
            earlier=EarlierClicks(user[liked], item[liked]) if liked.any() else None,
            own_tables=self.tables,
        )
        self.clicks = settings.clicks.state(
            self.briefing.slots, len(items), generator(settings.seed, "click model")
        )

    def parts(self, seed: int, run: int, draw: int, days: int) -> Parts:
        repeats, population = self.settings.repeats, self.population

        def attraction(users: np.ndarray | None) -> Attraction:
            return self.tastes if repeats else Consumers(self.tastes, self.consumed.copy())

        def unconsumed(consumers: Consumers) -> Unconsumed:
            return Unconsumed(population, consumers.consumed, population.catalogue.copy())

        return Parts(
            replace(self.briefing, days=days, stream=(seed, run)),
            population,
            attraction,
            self.clicks,
            lambda: Traits.of(self.mean_attraction, self.briefing.starts),
            lambda: self._best.mean(),
            population.catalogue,
            best_by_request=self._best if "regret" in self.metrics else np.zeros(0),
            own_traffic=None if repeats else unconsumed,
        )

    def rests_on(self, metric: str, score_file: Path | None, unsupported: float) -> list[str]:
        if not isinstance(path := self.settings.path, Path):
            return super().rests_on(metric, score_file, unsupported)
        return [f"Tastes are fitted to the ratings of {path.name}, and how they turn into clicks is assumed."]

    def static_assumptions(self) -> list[Assumption]:
        world, model, briefing = self.settings, self.model, self.briefing
        source = f"ratings of {world.path.name}" if isinstance(world.path, Path) else "made-up ratings"
        shifted = f", shifted to a mean of {world.mean_attraction:g}" if world.mean_attraction else ""
        fresh = "" if world.repeats else " not yet consumed"
        known = len(briefing.earlier.user) if briefing.earlier else 0
        return [
            Assumption(
                f"{briefing.users:,} users each visit once a day and see {briefing.slots} of "
                f"{briefing.candidates:,} items{fresh}. Policies know of {known:,} earlier likes."
            ),
            Assumption(
                f"{world.factors} factors complete the {self.count:,} {source}, and miss held-out ones by "
                f"{model.error:.2f}, where their mean misses by {model.spread:.2f}.",
                fitted=True,
            ),
            Assumption(
                f"An examined item is clicked with the chance of a rating of {self.liked:g} or more"
                f"{shifted}. Unrated items are taken to be like rated ones."
            ),
            world.clicks.assumption(),
        ]

    @cached_property
    def _best(self) -> np.ndarray:
        """By user: the clicks expected of their best slate."""
        turns = np.arange(self.briefing.users)
        return Survey.of(self.population, self.tastes, self.clicks, self.briefing, turns).best_clicks

    def _tastes(self, users: np.ndarray, items: np.ndarray, threshold: float) -> tuple[Tastes, np.ndarray]:
        """Also each item's mean attraction."""
        model = self.model
        slope = _LOGIT_PER_PROBIT / max(model.error, model.spread / 10)
        vectors, level = model.users[users] * model.spread * slope, (model.mean - threshold) * slope
        logits = vectors[:: 1 + len(users) * len(items) // _SAMPLED_PAIRS] @ model.items[items].T
        if mean := self.settings.mean_attraction:
            level = shift_for_mean(logits, mean)
        tastes = Tastes(vectors, model.items[items], np.full(len(items), level), np.zeros((0, 0), np.float32))
        return tastes, expit(logits + level).mean(axis=0)


@lru_cache(maxsize=1)
def _completed(source: Path | int, content: object, factors: int) -> tuple[Ratings, Completion]:
    """From a file, or from a seed. The cells of a sweep share it."""
    ratings = read_ratings(source) if isinstance(source, Path) else made_up(source)
    if min(len(ratings.user_ids), len(ratings.item_ids)) < 2:
        raise InputError(f"{source}: give the ratings of at least two users and two items")
    return ratings, Completion.of(ratings, factors)


def _liking(rating: np.ndarray, liked: float | None) -> tuple[float, float]:
    """The lowest rating that counts as liked, and the point halfway down to the next."""
    is_liked = rating > rating.mean() if liked is None else rating >= liked
    if is_liked.all() or not is_liked.any():
        raise InputError(
            f"world.liked is {liked:g}, and the ratings run from {rating.min():g} to {rating.max():g}"
        )
    return rating[is_liked].min(), (rating[is_liked].min() + rating[~is_liked].max()) / 2
