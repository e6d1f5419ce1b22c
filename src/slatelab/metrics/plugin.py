"""A user's own metric: one function of a run's impressions."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, ValidationInfo

from slatelab.engine.contract import WorldState
from slatelab.engine.loop import Tally
from slatelab.errors import InputError, RunError
from slatelab.metrics.contract import MetricSettings, Reading
from slatelab.plugins.settings import code_in
from slatelab.plugins.source import describe
from slatelab.policies.recording import Pages, Recorder
from slatelab.settings import OF_FORMER_KIND
from slatelab.worlds.contract import Measures, Metric
from slatelab.worlds.letor.grading import Tested
from slatelab.worlds.slates.stage import SlateStage

if TYPE_CHECKING:
    import pandas as pd

MAX_IMPRESSIONS = 20_000_000


class Rankings(NamedTuple):
    """An observer that only holds on to what the world keeps."""

    slates: np.ndarray  # (held-out queries, documents); -1 past a query's last document
    grade: np.ndarray  # by candidate


class FunctionSettings(MetricSettings):
    """`FILE.py:FUNCTION`, or from Python the function. It turns a frame of impressions into a number."""

    code: Any = Field(exclude=True)  # read from the table, and no key of it
    higher_is_better: bool = True
    """Whether more of it is better."""
    label: str | None = None
    """Its name on axes and columns."""
    by_day: bool = False
    """Also call it on each day's impressions, for a curve."""
    of: Literal["visits", "test"] = "visits"
    """With "test", in a LETOR world, it gets the whole last ranking of each held-out query."""

    runs_user_code = True

    @classmethod
    def from_table(cls, table: Mapping[str, Any], tag: str, info: ValidationInfo) -> Self:
        code = code_in(table, tag, info, is_function=True)
        dropped = {OF_FORMER_KIND, *table.get(OF_FORMER_KIND, ())} - set(cls.model_fields)
        table = {key: value for key, value in table.items() if key not in dropped}
        return cls.model_validate({**table, tag: code.name, "code": code})

    def identity(self) -> object:
        return self.code.stamp, self.by_day, self.of

    @property
    def reads_tests(self) -> bool:
        return self.of == "test"

    def metric(self, name: str) -> Metric:
        return Metric(self.label or name, self.higher_is_better)

    def observer(self, stage: SlateStage, world: WorldState, tally: Tally) -> Any:
        if self.of == "test":
            if self.by_day:
                raise InputError('of = "test" gets only the last day\'s rankings; leave out by_day')
            if not (isinstance(world, Tested) and len(world.rankings)):
                raise InputError('of = "test" needs a letor world with held-out queries')
            return Rankings(world.rankings, world.grades.grade)
        if (impressions := stage.most_visits * stage.briefing.slots) > MAX_IMPRESSIONS:
            raise InputError(
                f"a run has up to {impressions:,} impressions, and a function takes {MAX_IMPRESSIONS:,}; "
                "use more runs of fewer visits"
            )
        return Recorder.of(
            Pages.empty(stage.briefing, size=stage.most_visits), tally.clock, stage.earned(world)
        )

    def read(self, stage: SlateStage, observer: Recorder | Rankings, measures: Measures) -> Reading:
        briefing = stage.briefing
        if isinstance(observer, Rankings):
            candidate, slot = observer.slates[shown := observer.slates >= 0], shown.nonzero()[1]
            query = briefing.query_of[candidate]
            rows = {"number": query - query[0], "query": query, "candidate": candidate, "position": slot + 1}
            return Reading(self._of(briefing.tables.frame(rows | {"true_grade": observer.grade[candidate]})))
        rows = observer.drain(stage.money)
        logged, truth = stage.exported(rows)
        for name in "reward", "attraction", "attention", "time", *stage.money:
            del rows[name]
        frame = briefing.tables.frame(rows | {"day": rows["day"] + 1} | logged | truth)
        daily = np.full(briefing.days, np.nan)
        for day, part in frame.groupby("day") if self.by_day else ():
            daily[day - 1] = self._of(part)
        return Reading(self._of(frame), daily if self.by_day else None)

    def _of(self, frame: "pd.DataFrame") -> float:
        try:
            value = self.code.load()(frame)
        except (Exception, SystemExit) as error:
            raise RunError(f"the metric {self.kind} failed: {describe(error)}") from error
        if not (isinstance(value, Real) and math.isfinite(value)):
            given = f"a {type(value).__name__}" if np.ndim(value) else f"{value!r:.60}"
            raise RunError(f"the metric {self.kind} must return one finite number, and gave {given}")
        return float(value)


PLUGIN = FunctionSettings
