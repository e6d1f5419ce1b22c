"""The storefront's `[world]` table."""

from typing import ClassVar, Literal

from slatelab.worlds.contract import World, WorldSettings
from slatelab.worlds.storefront.options import ShopOptions
from slatelab.worlds.storefront.templates import definitions


class StorefrontSettings(WorldSettings, ShopOptions):
    """A shop with a search box. A policy picks a boost template for each search."""

    kind: str = "storefront"
    actions: ClassVar[Literal["templates"]] = "templates"

    def load(self) -> World:
        from slatelab.worlds.storefront.world import Storefront

        return Storefront(self)

    def stress_ranges(self) -> dict[str, list[object]]:
        return {"behaviour.price": [0.4, 1.2], "behaviour.own": [0.6, 1.8], "taste_spread": [1.0, 5.0]}

    def footprint(self, policies: int) -> int:
        templates = len(definitions(self))
        products = self.catalogue.stat().st_size // 50 if self.catalogue else self.products
        rankings = templates * (len(self.intents) if self.query_templates else 1)
        per_product, per_template = 200 + 30 * self.dimensions + 30 * rankings, 2**20 + 2**14 * policies
        waiting = self.dynamics.delay.room(self.visits_per_day) if self.dynamics.delay else 0
        return (
            products * per_product
            + waiting * policies * 8 * (self.dimensions + 120)
            + templates * per_template
            + 2**20 * (40 + policies)
        )
