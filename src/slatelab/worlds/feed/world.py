"""The feed world as a study sees it."""

from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.loop import Run
from slatelab.engine.random import Key, generator, root_key
from slatelab.settings import Assumption
from slatelab.worlds.contract import Briefing, Measures, Stage, World
from slatelab.worlds.dynamics.settings import DynamicsSettings
from slatelab.worlds.feed.best_slate import best_fixed_clicks
from slatelab.worlds.feed.state import Feed
from slatelab.worlds.feed.tastes import QUALITY_SPREAD, Tastes
from slatelab.worlds.slates import BYTES_PER_CANDIDATE, METRICS, Exposure, measure_slates
from slatelab.worlds.synthetic import SyntheticSettings


class FeedSettings(SyntheticSettings):
    """Users and items are random vectors. Every user visits once a day."""

    dimensions: int = Field(6, ge=1, le=1024)
    """The length of the user and item vectors."""
    dynamics: DynamicsSettings = Field({})  # type: ignore[assignment]
    """What changes over a run."""

    def load(self) -> World:
        return self.dynamics.around(FeedWorld(self))

    def footprint(self, policies: int) -> int:
        vectors = 8 * (self.users + self.items) * (self.dimensions + 4)
        living = self.dynamics.footprint(self.users, self.items, self.slate, self.dimensions)
        return vectors + policies * (self.items * BYTES_PER_CANDIDATE + living)

    def doubts(self) -> dict[str, list[Any]]:
        has_steepness = getattr(self.clicks, "examination", ()) is None and hasattr(self.clicks, "steepness")
        return ({"clicks.steepness": [0.5, 2.0]} if has_steepness else {}) | {
            "clicks.model": ["pbm", "cascade", "dbn", "ubm"],  # after the steepness, which it may discard
            "dynamics.satiation.strength": [0.0, 1.0],
            "dynamics.delay.lag_days": [0.0, 2.0],
        }


class Population(NamedTuple):
    """What the world's seed fixes."""

    tastes: Tastes
    clicks: Any
    best_clicks: float


class FeedWorld(World):
    metrics = METRICS

    def __init__(self, settings: FeedSettings) -> None:
        self.settings = settings
        self.catalogue = np.arange(settings.items, dtype=np.int32)
        self._fixed = None if settings.seed is None else self._draw(np.random.default_rng(settings.seed))

    def stage(self, seed: int, run: int, draw: int, days: int) -> "FeedStage":
        tastes, clicks, best_clicks = self._fixed or self._draw(generator(seed, draw, "world"))
        feed = Feed(tastes, clicks, self.catalogue, self.settings.slate, root_key(seed, run, "clicks"))
        return FeedStage(feed, best_clicks, days, (seed, run))

    def assumptions(self) -> list[Assumption]:
        world = self.settings
        drawn = "Each run draws its own" if world.seed is None else f"Seed {world.seed} fixes the"
        return [
            Assumption(
                f"{world.users:,} users each visit once a day and see {world.slate} of {world.items:,} "
                f"items. {drawn} users and items."
            ),
            Assumption(
                "An examined item is clicked with probability sigmoid(user · item + quality), with "
                f"{world.dimensions} standard normal dimensions and a quality of sd {QUALITY_SPREAD}."
            ),
            world.clicks.assumption(),
        ]

    def _draw(self, rng: np.random.Generator) -> Population:
        world = self.settings
        tastes = Tastes.draw(rng, world.users, world.items, world.dimensions)
        clicks = world.clicks.state(world.slate, world.items, rng)
        return Population(tastes, clicks, best_fixed_clicks(tastes, clicks, world.slate))


class FeedStage(Stage):
    best_clicks: float

    def __init__(self, feed: Feed, best_clicks: float, days: int, stream: tuple[int, int]) -> None:
        self.feed, self.best_clicks = feed, best_clicks
        users, items = feed.tastes.users, feed.tastes.items
        self.briefing = Briefing(
            feed.slots, days, np.array([0, len(items)]), len(users), item_vectors=items, stream=stream
        )

    def start(self, policy: Any, key: Key) -> Run:
        feed, days = self.feed, self.briefing.days
        exposure = Exposure.empty(feed.catalogue, len(feed.catalogue), days)
        return Run.start(feed, policy, exposure, key, slots=feed.slots, days=days, groups=1, outcomes=2)

    def measure(self, run: Run) -> Measures:
        return measure_slates(run, self.best_clicks)
