"""The world of a user's own user model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.callback import call, is_set
from slatelab.engine.contract import Day, Ids, Page, Reals, Visit, with_offer
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, generator, root_key
from slatelab.errors import InputError
from slatelab.plugins.frames import Frame, frame_of, morning_frame
from slatelab.plugins.methods import Method, ask
from slatelab.plugins.settings import PluginSettings
from slatelab.settings import Assumption
from slatelab.worlds.attraction import Traits, add_to_logits
from slatelab.worlds.composed import SlateWorld
from slatelab.worlds.plugin.tables import traffic_of
from slatelab.worlds.slates.stage import METRICS, Parts
from slatelab.worlds.slates.survey import Survey, some_turns
from slatelab.worlds.synthetic import SyntheticSettings


class UserPlugin(NamedTuple):
    on_attract: Method
    on_update: Method
    on_wake: Method
    item: Ids  # by candidate; empty where the two are the same
    offered: Ids  # scratch, like the next
    slate: Ids
    no_features: Reals
    update_key: Key
    wake_key: Key

    def wake(self, day: Day) -> None:
        if is_set(self.on_wake.body):
            call(self.on_wake.body, morning_frame(day, child(self.wake_key, day.number), self.no_features))

    def attract(self, visit: Visit, page: Page, offsets: Reals) -> None:
        ask(self.on_attract, _frame(self, visit, page, np.uint64(0), page.attraction), page.attraction)
        add_to_logits(page.attraction, offsets)

    def react(self, visit: Visit, page: Page) -> None:
        if is_set(self.on_update.body):
            call(
                self.on_update.body,
                _frame(self, visit, page, child(self.update_key, visit.number), self.no_features),
            )


@kernel
def _frame(model: UserPlugin, visit: Visit, page: Page, key: Key, answer: Reals) -> Frame:
    """The model knows items, where policies know a query's items."""
    candidates, slate = visit.candidates, page.slate
    if len(model.item):
        candidates, slate = model.offered[: len(candidates)], model.slate[: len(slate)]
        for index in range(len(candidates)):
            candidates[index] = model.item[visit.candidates[index]]
        for slot in range(len(slate)):
            slate[slot] = model.item[page.slate[slot]]
    seen = with_offer(visit, visit.slots, candidates, visit.features)
    return frame_of(seen, slate, page.rewards, key, answer, model.no_features)


class UserWorld(SlateWorld):
    """Where users change with what they are shown, no slate is a lasting yardstick, so there is no regret."""

    def __init__(self, settings: SyntheticSettings, plugin: PluginSettings) -> None:
        changes = bool({"update", "wake"} & plugin.plugin.methods)
        super().__init__(
            settings.dynamics,
            settings.gauges,
            {n: m for n, m in METRICS.items() if n != "regret" or not changes},
        )
        self.settings, self.plugin = settings, plugin

    def parts(self, seed: int, run: int, draw: int, days: int) -> Parts:
        world, plugin = self.settings, self.plugin
        stream = (seed, draw) if world.seed is None else (world.seed,)
        sizes = Briefing(
            world.slate, days, np.array([0, world.items]), world.users, stream=(*stream, "world")
        )
        model = plugin.plugin.instance(sizes)
        tables: Callable[[], Mapping[str, object]] = getattr(model, "tables", dict)
        traffic, briefing = traffic_of(tables, replace(sizes, stream=(seed, run)))
        item = briefing.tables.item
        if (vectors := getattr(model, "item_vectors", None)) is not None:
            if np.ndim(vectors) != 2 or len(vectors) != world.items:
                raise InputError(
                    f"world: item_vectors has the shape {np.shape(vectors)}; give it a row for each item"
                )
            briefing = replace(briefing, vectors=np.asarray(vectors, float)[item])
        clicks = world.clicks.state(world.slate, len(item), generator(*stream, "click model"))

        def attraction(users: np.ndarray | None = None) -> UserPlugin:
            """The same users for each policy, in a copy of its own."""
            methods = plugin.methods(plugin.plugin.instance(sizes))
            return UserPlugin(
                **{f"on_{name}": method for name, method in methods.items()},
                item=item[:0] if np.array_equal(item, np.arange(world.items)) else item,
                offered=np.zeros(briefing.widest, np.int32),
                slate=np.zeros(world.slate, np.int32),
                no_features=np.zeros(0),
                update_key=root_key(seed, run, "users"),
                wake_key=root_key(seed, run, "nights"),
            )

        def survey() -> Survey:
            return Survey.of(traffic, attraction(), clicks, briefing, some_turns(world.users, briefing, days))

        def traits() -> Traits:
            means = survey().mean_attraction
            return Traits.of(np.nan_to_num(means, nan=np.nanmean(means)), briefing.starts)

        item_of = np.unique(item, return_inverse=True)[1].astype(np.int32)
        return Parts(
            briefing, traffic, attraction, clicks, traits, lambda: survey().best_clicks.mean(), item_of
        )

    def static_assumptions(self) -> list[Assumption]:
        world = self.settings
        return [
            Assumption(
                f"{world.users:,} visits a day each see up to {world.slate} of {world.items:,} items."
            ),
            Assumption(self.plugin.summary("Items attract users")),
            world.clicks.assumption(),
        ]
