"""One run's non-stationary world, and what it adds to the measures."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from slatelab.engine.contract import Observer, WorldState
from slatelab.engine.loop import Run, Tally
from slatelab.engine.random import generator, root_key
from slatelab.engine.tables import Feature, Tables
from slatelab.worlds.attraction import Traits
from slatelab.worlds.contract import Measures
from slatelab.worlds.dynamics.catalogue import Catalogue
from slatelab.worlds.dynamics.memory import Memory
from slatelab.worlds.dynamics.settings import DynamicsSettings
from slatelab.worlds.dynamics.state import NOW, NonStationary
from slatelab.worlds.slates.stage import Parts, SlateStage
from slatelab.worlds.slates.state import CLICKS
from slatelab.worlds.traffic import Requests


class DynamicStage(SlateStage):
    def __init__(self, parts: Parts, static: bool, dynamics: DynamicsSettings) -> None:
        super().__init__(parts, static)
        self.dynamics, self.strengths, days = dynamics, dynamics.strengths(), parts.briefing.days
        self.turns = np.array([parts.traffic.open_day(day).visits for day in range(days)])
        self.regulars, churn = max(int(self.turns.max()), 1), self.strengths.churn
        self.come = churn.come(self.regulars, days)
        self.delay = dynamics.delay.schedule(churn.seats(self.regulars), days) if dynamics.delay else None
        self.restocks = bool(dynamics.suppliers or self.strengths.turnover.rate)
        if dynamics.suppliers:
            self.briefing = replace(self.briefing, supplier_of=dynamics.suppliers.supplier_of(parts.item_of))
        if self.restocks and self.briefing.tables.item_ids.dtype != object:
            tables = replace(self.briefing.tables, items_as_text=True)
            self.briefing = replace(self.briefing, own_tables=tables)
        has_ids = isinstance(parts.traffic, Requests) and self.briefing.users > 0
        self.own_users = has_ids and self.briefing.past is None  # a log's users are but a sample
        self.names_users = churn.moves and not has_ids
        if self.names_users:
            users = int(self.come[-1])
            self.briefing = replace(self.briefing, users=users, own_tables=self._numbering(users))

    @property
    def most_visits(self) -> int:
        return self.strengths.churn.seats(self.regulars) * self.briefing.days

    def start(self) -> tuple[WorldState, Observer | None, Tally]:
        if not self.dynamics.changes_world:
            return super().start()
        every, briefing, (traits, topics) = self.strengths, self.briefing, self._first_day
        seats, days = every.churn.seats(self.regulars), briefing.days
        drift = every.drift.state(traits, seats)
        world = NonStationary(
            self.slates(None if every.still else drift.users),
            np.zeros(0 if every.still else briefing.slots),
            Catalogue.full(briefing, self.parts.item_of, topics),
            Memory.empty(briefing.users if self.own_users else seats, every.memory),
            every.satiation.state(days),
            drift,
            every.churn.state(self.regulars, days),
            every.social.state(days),
            every.turnover.state(),
            every.suppliers.state(days, present=briefing.supplier_of is not None),
            own_users=self.own_users,
            names_users=self.names_users,
            visitors=np.zeros(seats, np.uint32),
            visits=np.zeros(days, np.int64),
            recalled=np.zeros(every.memory, np.uint32),
            clicked=np.zeros(briefing.slots, np.uint32),
            now=np.zeros(1, NOW),
            key=root_key(*briefing.stream, "dynamics"),
        )
        return world, None, self.tally()

    def earned(self, world: WorldState) -> np.ndarray:
        return super().earned(world.static if isinstance(world, NonStationary) else world)

    def results(self, run: Run) -> object:
        if not isinstance(world := run.world, NonStationary):
            return super().results(run)
        kept = world.visits, world.churn.retained, world.suppliers, world.turnover, world.catalogue.items
        return super().results(run._replace(world=world.static)), kept

    def measure(self, run: Run) -> Measures:
        world, dynamics, (_, visits, outcomes) = run.world, self.dynamics, run.tally
        clicks, made = outcomes[:, :, CLICKS].sum(axis=1), visits.sum(axis=1)
        if not isinstance(world, NonStationary):
            measures = super().measure(run)
        else:
            counted = visits + self._lost_visits(run, world) if dynamics.churn else visits
            measures = self.measure_slates(world.static.exposure, counted, outcomes)
            if dynamics.churn:
                retention = world.churn.retained / self.regulars
                measures.daily |= {"active_users": made, "retention": retention}
                measures.overall |= {"active_users": made[-1], "retention": retention[-1]}
                measures.daily["clicks_while_active"] = clicks / np.maximum(made, 1)
                measures.overall["clicks_while_active"] = clicks.sum() / max(made.sum(), 1)
            if dynamics.suppliers:
                world.suppliers.measure(measures)
            if dynamics.turnover:
                world.turnover.measure(world.catalogue.items, self.briefing.days - 1, measures)
        measures.overall["total_clicks"], measures.daily["total_clicks"] = clicks.sum(), clicks
        return measures

    @cached_property
    def _first_day(self) -> tuple[Traits, np.ndarray]:
        """The traits, and each item's topic."""
        traits, rng = self.parts.traits(), generator(*self.briefing.stream, "topics")
        return traits, self.strengths.satiation.topic_of(traits.items, self.parts.item_of.max() + 1, rng)

    def _numbering(self, users: int) -> Tables:
        """A newcomer has the features of the first day's user whom they resemble."""
        tables = self.briefing.tables
        features = dict(tables.features)
        for name, values in tables.named("user").items():
            features[name] = Feature("user", np.resize(values, users))
        return replace(tables, user_ids=np.arange(users, dtype=np.int32), features=features)

    def _lost_visits(self, run: Run, world: NonStationary) -> np.ndarray:
        """(days, groups): the visits that were due had nobody left, less those that came."""
        due = self.turns * self.come / self.regulars * self.strengths.churn.activity
        groups = run.tally.visits.sum(axis=0) / max(run.tally.visits.sum(), 1)
        return np.outer((due - world.visits) * (run.share.high - run.share.low), groups)
