"""The storefront, ready to run."""

import math
from collections.abc import Iterable

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.random import generator
from slatelab.engine.tables import Tables
from slatelab.errors import InputError
from slatelab.settings import Assumption
from slatelab.worlds.contract import Metric, World
from slatelab.worlds.storefront.catalogue import Catalogue, draw_catalogue, read_catalogue
from slatelab.worlds.storefront.features import feature_names
from slatelab.worlds.storefront.options import ShopOptions
from slatelab.worlds.storefront.parameters import shares
from slatelab.worlds.storefront.shop import open_shop
from slatelab.worlds.storefront.stage import ShopStage
from slatelab.worlds.storefront.templates import DIVERSITY, definitions
from slatelab.worlds.storefront.visits import Shop

MAX_CELLS = 50_000


class Storefront(World):
    def __init__(self, settings: ShopOptions) -> None:
        self.settings, self._formulas = settings, definitions(settings)
        self.templates = tuple(self._formulas)
        self._own: Catalogue | None = None
        if settings.catalogue:
            self._own, lacking = read_catalogue(settings.catalogue, settings.columns, settings.decimal)
            self.notes = [f"The catalogue has no column for {name}, so it is taken as 0." for name in lacking]
        self._first = self._open(np.random.default_rng(settings.seed or 0))  # finds any fault in the formulas
        self.real_per_day = settings.visits_per_day
        self.metrics = {
            "gmv": Metric("GMV per visit"),
            "cm2": Metric("CM2 per visit"),
            "orders": Metric("orders per visit"),
            "reward": Metric("reward per visit"),
            "clicks": Metric("clicks per visit"),
            "regret": Metric("regret per visit", higher_is_better=False),
            "final_gmv": Metric("final GMV per visit"),
            "final_reward": Metric("final reward per visit"),
        } | ({"entropy": Metric("category entropy, nats")} if DIVERSITY in self.templates else {})
        dimensions = {
            "segment": list(settings.segments),
            "shopping intent": list(settings.intents) if settings.shopping_intent else [],
            "query type": list(settings.query_types),
            "intent": list(self._own.categories if self._own else settings.categories),
        }
        if (cells := math.prod(len(names) or 1 for names in dimensions.values())) > MAX_CELLS:
            raise InputError(
                f"segments x query types x intents x categories is {cells:,}; the limit is {MAX_CELLS:,}"
            )
        kinds: dict[str, Iterable[str]] = {
            "segment": settings.segments,
            "query_type": settings.query_types,
            "intent": settings.intents,
        }
        labels = {block: list(names) for block, names in kinds.items()} | dict.fromkeys(
            ("category", "page_categories"), dimensions["intent"]
        )
        self._feature_names = feature_names(self._first[0].sensors.layout, {**labels})
        self.groups = tuple((dimension, name) for dimension, names in dimensions.items() for name in names)

    def stage(self, seed: int, run: int, draw: int, days: int) -> ShopStage:
        fixed = self.settings.seed is not None or (self._own and self._own.embeddings is not None)
        shop, columns = self._first if fixed else self._open(generator(seed, draw, "world"))
        briefing = Briefing(
            1,
            days,
            np.array([0, len(self.templates)]),
            templates=self.templates,
            feature_names=self._feature_names,
            feature_sets=columns,
            own_tables=Tables.of_items(np.array(self.templates, object)),
            stream=(seed, run),
        )
        return ShopStage(self.settings, shop, briefing)

    def assumptions(self) -> list[Assumption]:
        world, reward, rules = self.settings, self.settings.reward, self.settings.behaviour
        segments = zip(world.segments, shares(world.segments.values()), strict=True)
        switches = {
            f"the estimated tastes have noise of sd {world.feature_noise:g}": world.feature_noise,
            f"tastes within a segment are {world.taste_spread:g} times as wide": world.taste_spread != 1,
            "price is judged against its category's mean": world.centred_price,
            "discounts lower the price and the margin": world.real_discounts,
            "queries have a shopping intent that shifts price taste": world.shopping_intent,
        }
        changes = "; ".join(text for text, on in switches.items() if on)
        lines = [
            self._catalogue_line(),
            f"Each of {world.visits_per_day:,} visits a day is one search by a new shopper: "
            f"{', '.join(f'{share:.0%} {name}' for name, share in segments)}.",
            f"A page is the {world.slate} products with the highest relevance plus boost. The shopper goes "
            "down it, clicks and buys by taste for price, private label and category, and stops when "
            f"dissatisfied or after {rules.most_orders} purchases.",
            f"Policies learn from {reward.gmv:g} x GMV + {reward.cm2:g} x CM2 + {reward.strategic:g} x "
            f"strategic sales + {reward.clicks:g} x clicks. Final figures cover the last "
            f"{world.final_share:.0%} of a run.",
            changes and f"{changes[0].upper()}{changes[1:]}.",
            world.dynamics.delay.assumption() if world.dynamics.delay else "",
        ]
        return [Assumption(line) for line in lines if line]

    def _catalogue_line(self) -> str:
        world, own = self.settings, self._own
        drawn = "each run draws its own" if world.seed is None else f"seed {world.seed} fixes the"
        if own and world.catalogue:
            embeddings = "" if own.embeddings is not None else f" It has no embeddings; {drawn} embeddings."
            return f"The {len(own.category):,} products are those of {world.catalogue.name}.{embeddings}"
        return (
            f"There are {world.products:,} products in {len(world.categories)} categories; {drawn} catalogue."
        )

    def _open(self, rng: np.random.Generator) -> tuple[Shop, dict[str, np.ndarray]]:
        return open_shop(self.settings, self._formulas, draw_catalogue(self.settings, rng, self._own))
