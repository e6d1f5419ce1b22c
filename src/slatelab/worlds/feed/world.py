"""The feed world as a study sees it."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.clicks.state import ClickModel
from slatelab.engine.briefing import Briefing
from slatelab.engine.random import generator
from slatelab.engine.tables import Feature, Tables
from slatelab.settings import Assumption
from slatelab.worlds.attraction import Traits
from slatelab.worlds.composed import SlateWorld
from slatelab.worlds.feed.best_slate import best_fixed_clicks
from slatelab.worlds.feed.tastes import QUALITY_SPREAD, Tastes
from slatelab.worlds.slates.stage import BYTES_PER_CANDIDATE, Parts
from slatelab.worlds.synthetic import SyntheticSettings
from slatelab.worlds.traffic import Population


class FeedSettings(SyntheticSettings):
    """Users and items are random vectors. Every user visits once a day."""

    dimensions: int = Field(6, ge=1, le=1024)
    """The length of the user and item vectors."""

    def load(self) -> "FeedWorld":
        return FeedWorld(self)

    def footprint(self, policies: int) -> int:
        vectors = 8 * (self.users + self.items) * (self.dimensions + 4)
        dynamics = self.dynamics.footprint(self.users, self.items, self.slate, self.dimensions)
        return vectors + policies * (self.items * BYTES_PER_CANDIDATE + dynamics)

    def stress_ranges(self) -> dict[str, list[object]]:
        return super().stress_ranges() | {
            "dynamics.satiation.strength": [0.0, 1.0],
            "dynamics.delay.lag_days": [0.0, 2.0],
        }


class _Draw(NamedTuple):
    """What the world's seed fixes."""

    tastes: Tastes
    clicks: ClickModel
    best_clicks: float
    tables: Tables


class FeedWorld(SlateWorld):
    def __init__(self, settings: FeedSettings) -> None:
        super().__init__(settings.dynamics, settings.gauges)
        self.settings = settings
        self.catalogue, self.users = (
            np.arange(size, dtype=np.int32) for size in (settings.items, settings.users)
        )
        self._fixed = None if settings.seed is None else self._draw(np.random.default_rng(settings.seed))

    def parts(self, seed: int, run: int, draw: int, days: int) -> Parts:
        tastes, clicks, best_clicks, tables = self._fixed or self._draw(generator(seed, draw, "world"))
        world, catalogue = self.settings, self.catalogue
        starts = np.array([0, world.items])
        return Parts(
            Briefing(
                world.slate,
                days,
                starts,
                world.users,
                vectors=tastes.items,
                own_tables=tables,
                stream=(seed, run),
            ),
            Population(world.users, world.slate, catalogue),
            tastes.drifting,
            clicks,
            lambda: Traits(tastes.users, tastes.items, tastes.quality, np.zeros(1), QUALITY_SPREAD),
            lambda: best_clicks,
            catalogue,
        )

    def static_assumptions(self) -> list[Assumption]:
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

    def _draw(self, rng: np.random.Generator) -> _Draw:
        world = self.settings
        tastes = Tastes.draw(rng, world.users, world.items, world.dimensions)
        clicks = world.clicks.state(world.slate, world.items, rng)
        best_clicks = best_fixed_clicks(tastes, clicks, world.slate) if "regret" in self.metrics else np.nan
        features = {f"vector_{index}": Feature("item", column) for index, column in enumerate(tastes.items.T)}
        tables = Tables(self.catalogue, self.catalogue, user_ids=self.users, features=features)
        return _Draw(tastes, clicks, best_clicks, tables)
