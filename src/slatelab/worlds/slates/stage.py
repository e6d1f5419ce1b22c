"""One run's static world of slates, and its measures: clicks, regret, money and catalogue health."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from slatelab.clicks.state import ClickModel
from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Observer, Traffic, WorldState
from slatelab.engine.loop import Run, Tally
from slatelab.engine.random import root_key
from slatelab.engine.tables import Columns
from slatelab.worlds.attraction import Attraction, Traits
from slatelab.worlds.contract import Measures, Metric, WorldStage
from slatelab.worlds.slates.orders import Orders, Spending
from slatelab.worlds.slates.state import (
    ATTENTION,
    CLICKS,
    EXPECTED_CLICKS,
    MONEY,
    UNSUPPORTED,
    Exposure,
    Slates,
)
from slatelab.worlds.slates.survey import Survey, some_turns
from slatelab.worlds.traffic import Requests

BYTES_PER_CANDIDATE = 250  # the most that a built-in item policy and its tally keep

METRICS = {
    "clicks": Metric("clicks per visit", bounds=(0, np.inf)),
    "regret": Metric("regret per visit", higher_is_better=False),
    "items_last_day": Metric("items on the last day", bounds=(0, np.inf)),
    "gini": Metric("Gini of impressions", higher_is_better=False, bounds=(0, 1)),
    "attention_gini": Metric("Gini of attention", higher_is_better=False, bounds=(0, 1)),
}


class Parts(NamedTuple):
    """One draw of a world of slates, before any dynamics."""

    briefing: Briefing
    traffic: Traffic
    attraction: Callable[[np.ndarray | None], Attraction]  # a run's own, given user vectors that will drift
    clicks: ClickModel
    traits: Callable[[], Traits]
    best_clicks: Callable[[], float]  # a visit's, against which regret is counted
    item_of: np.ndarray  # int32, by candidate: the items on offer, numbered from 0
    unsupported: np.ndarray = np.zeros(0, np.bool_)  # by candidate, where the world was fitted
    spending: Spending = Spending()
    money: tuple[str, ...] = ()
    best_by_request: np.ndarray = np.zeros(0)  # or by user, where there are no requests; empty if unknown
    own_traffic: Callable[[Any], Traffic] | None = (
        None  # a run's own, where its attraction changes the offers
    )


class SlateStage(WorldStage):
    def __init__(self, parts: Parts, static: bool) -> None:
        self.parts, self.briefing, self.static, self.money = parts, parts.briefing, static, parts.money

    @cached_property
    def best_clicks(self) -> float:
        return self.parts.best_clicks()

    @cached_property
    def survey(self) -> Survey:
        """Of the requests, each as often as it is drawn, or else of the first day's visits."""
        parts, traffic = self.parts, self.parts.traffic
        if isinstance(traffic, Requests) and traffic.key:
            rows = traffic.among if len(traffic.among) else np.arange(len(traffic.requests))
            traffic, turns = traffic._replace(key=np.uint64(0)), rows[some_turns(len(rows), self.briefing)]
        else:
            turns = some_turns(traffic.open_day(0).visits, self.briefing)
        return Survey.of(traffic, parts.attraction(None), parts.clicks, parts.briefing, turns)

    @property
    def most_visits(self) -> int:
        """That a run can have."""
        return sum(int(self.parts.traffic.open_day(day).visits) for day in range(self.briefing.days))

    def start(self) -> tuple[WorldState, Observer | None, Tally]:
        return self.slates(None), None, self.tally()

    def slates(self, users: np.ndarray | None) -> Slates:
        parts, key = self.parts, root_key(*self.briefing.stream, "clicks")
        exposure = Exposure.empty(parts.item_of, self.briefing.days)
        earned, attraction = np.zeros((len(self.money), self.briefing.slots)), parts.attraction(users)
        return Slates(
            parts.own_traffic(attraction) if parts.own_traffic else parts.traffic,
            attraction,
            parts.clicks,
            exposure,
            parts.unsupported,
            Orders(parts.spending, earned, root_key(*self.briefing.stream, "orders")),
            key,
        )

    def earned(self, world: WorldState) -> np.ndarray:
        assert isinstance(world, Slates)
        return world.orders.earned

    def tally(self) -> Tally:
        segments = self.briefing.tables.segment_ids
        return Tally.empty(
            self.briefing.days, 1 if segments is None else len(segments), MONEY + 2 * len(self.money)
        )

    def exported(self, rows: Columns) -> tuple[Columns, Columns]:
        clicks, attraction, attention = rows["reward"], rows["attraction"], rows["attention"]
        money = {name.removesuffix("s"): rows[name] for name in self.money}
        truth = {"true_attraction": attraction, "true_examination": attention}
        return {"click": clicks} | money, truth | {"true_click_chance": attraction * attention}

    def results(self, run: Run) -> object:
        assert isinstance(run.world, Slates)
        return run.tally, run.world.exposure[1:]

    def measure(self, run: Run) -> Measures:
        assert isinstance(run.world, Slates)
        return self.measure_slates(run.world.exposure, run.tally.visits, run.tally.outcomes)

    def measure_slates(self, exposure: Exposure, visits: np.ndarray, outcomes: np.ndarray) -> Measures:
        by_day, sums = visits.sum(axis=1), outcomes.sum(axis=1)
        daily, overall = sums.T / np.maximum(by_day, 1), sums.sum(axis=0) / max(by_day.sum(), 1)
        rates = {"clicks": CLICKS} | {name: MONEY + 2 * index for index, name in enumerate(self.money)}
        measures = Measures({}, {"visits": by_day})
        for kept, per_visit in (measures.overall, overall), (measures.daily, daily):
            kept |= {name: per_visit[outcome] for name, outcome in rates.items()}
            if self.static:
                kept["regret"] = self.best_clicks - per_visit[EXPECTED_CLICKS]
            if len(self.parts.unsupported):
                kept["unsupported"] = per_visit[UNSUPPORTED] / np.maximum(per_visit[ATTENTION], 1e-300)
        if len(self.parts.unsupported):
            measures.expected = {name: overall[outcome + 1] for name, outcome in rates.items()}
        measures.daily["items"], measures.overall["items_last_day"] = exposure.distinct, exposure.distinct[-1]
        measures.overall["gini"] = gini(exposure.items["impressions"])
        measures.overall["attention_gini"] = gini(exposure.items["attention"])
        if self.briefing.tables.segment_ids is not None:
            by_group = measures.grouped["visits"] = visits.sum(axis=0)
            for name, outcome in rates.items():
                measures.grouped[name] = outcomes[..., outcome].sum(axis=0) / np.maximum(by_group, 1)
        return measures


class StageAround(SlateStage):
    """Another stage, with something added to its runs."""

    def __init__(self, inner: SlateStage) -> None:
        super().__init__(inner.parts, inner.static)
        self.inner, self.briefing = inner, inner.briefing
        self.delay, self.restocks = inner.delay, inner.restocks

    @abstractmethod
    def within(self, run: Run) -> Run:
        """The run as the inner stage knows it."""

    @property
    def most_visits(self) -> int:
        return self.inner.most_visits

    def earned(self, world: WorldState) -> np.ndarray:
        return self.inner.earned(world)

    def exported(self, rows: Columns) -> tuple[Columns, Columns]:
        return self.inner.exported(rows)


def gini(amounts: np.ndarray) -> float:
    """0 where all amounts are equal, and near 1 where one has everything."""
    total, count = amounts.sum(), len(amounts)
    return (
        float((np.sort(amounts) * np.arange(1.0 - count, count, 2)).sum() / (count * total)) if total else 0.0
    )
