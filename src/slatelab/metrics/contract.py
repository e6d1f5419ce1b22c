"""What a metric provides, and the stage that measures it."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, cast

import numpy as np
from pydantic import BeforeValidator

from slatelab.engine.contract import Day, Observer, Page, Policy, Visit, WorldState, observe, wake
from slatelab.engine.loop import Run, Tally
from slatelab.errors import InputError
from slatelab.settings import one_of
from slatelab.worlds.contract import Gauge, Measures, Metric
from slatelab.worlds.slates.stage import SlateStage, StageAround


class Reading(NamedTuple):
    overall: float
    daily: np.ndarray | None = None
    details: Mapping[str, np.ndarray] = {}


class MetricSettings(Gauge):
    """A `[metrics.NAME]` table."""

    kind: str
    meaning: ClassVar[Metric]

    def metric(self, name: str) -> Metric:
        return self.meaning if name == self.kind else self.meaning._replace(label=name)

    def added_to(self, stage: SlateStage, name: str) -> SlateStage:
        return _MeasuredStage(stage, name, self)

    def observer(self, stage: SlateStage, world: WorldState, tally: Tally) -> Observer | None:
        """What watches one run for it. Raises InputError where the stage cannot serve it."""
        return None

    @abstractmethod
    def read(self, stage: SlateStage, observer: Any, measures: Measures) -> Reading:
        """Its value for a finished run, whose other measures are given."""


def require_users(stage: SlateStage) -> None:
    if stage.briefing.users < 2:
        raise InputError("it needs a world that tells its users apart")


def _by_name(metrics: object) -> object:
    """A list stands for tables with no keys, and a table with no kind is of the kind that it is named for."""
    if isinstance(metrics, list):
        metrics = {_name_of(kind): kind for kind in metrics}
    if not isinstance(metrics, Mapping):
        return metrics
    return {
        name: {"kind": name, **table} if isinstance(table, Mapping) else {"kind": table}
        for name, table in metrics.items()
    }


def _name_of(kind: object) -> str:
    return getattr(kind, "__name__", str(kind).rpartition(":")[2])


AnyMetricSettings = Annotated[MetricSettings, one_of("slatelab.metrics")]
Metrics = Annotated[dict[str, AnyMetricSettings], BeforeValidator(_by_name)]


class _Both(NamedTuple):
    first: Observer | None
    second: Observer | None

    def wake(self, day: Day) -> None:
        wake(self.first, day)
        wake(self.second, day)

    def observe(self, policy: Policy, visit: Visit, page: Page) -> None:
        observe(self.first, policy, visit, page)
        observe(self.second, policy, visit, page)


class _MeasuredStage(StageAround):
    def __init__(self, inner: SlateStage, name: str, settings: MetricSettings) -> None:
        super().__init__(inner)
        self.name, self.settings = name, settings
        self.shares = isinstance(inner, _MeasuredStage)  # its runs have another metric's observer, too

    def start(self) -> tuple[WorldState, Observer | None, Tally]:
        world, others, tally = self.inner.start()
        try:
            own = self.settings.observer(self.inner, world, tally)
        except InputError as error:
            raise InputError(f"metrics.{self.name}: {error}") from error
        return world, _Both(others, own) if self.shares else own, tally

    def within(self, run: Run) -> Run:
        return run._replace(observer=cast(_Both, run.observer).first if self.shares else None)

    def results(self, run: Run) -> object:
        return self.inner.results(self.within(run)), run.observer

    def measure(self, run: Run) -> Measures:
        measures = self.inner.measure(self.within(run))
        own = cast(_Both, run.observer).second if self.shares else run.observer
        measures.overall[self.name], daily, details = self.settings.read(self.inner, own, measures)
        measures.daily |= {} if daily is None else {self.name: daily}
        measures.details |= details
        return measures
