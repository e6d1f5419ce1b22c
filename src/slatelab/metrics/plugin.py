"""A user's own metric: one function of a run's impressions."""

import math
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationInfo

from slatelab.engine.contract import WorldState
from slatelab.engine.loop import Tally
from slatelab.errors import InputError, RunError
from slatelab.metrics.contract import MetricSettings, Reading
from slatelab.plugins.source import Source, describe
from slatelab.policies.recording import Pages, Recorder
from slatelab.worlds.contract import Measures, Metric
from slatelab.worlds.slates.stage import SlateStage

MAX_IMPRESSIONS = 20_000_000


class FunctionSettings(MetricSettings):
    """`FILE.py:FUNCTION`, or from Python the function. It turns a frame of impressions into a number."""

    code: Any  # read from the table, and no key of it
    higher_is_better: bool = True
    """Whether more of it is better."""
    label: str | None = None
    """Its name on axes and columns."""

    runs_user_code = True

    @classmethod
    def from_table(cls, table: Mapping[str, Any], tag: str, info: ValidationInfo) -> Self:
        from slatelab.plugins.given import Given

        reference, folder = table[tag], (info.context or {}).get("folder", Path.cwd())
        code = Given.of(reference) if callable(reference) else Source.read(reference, folder, True)
        return cls.model_validate({**table, tag: code.name, "code": code})

    def identity(self) -> object:
        return self.code.stamp

    def metric(self, name: str) -> Metric:
        return Metric(self.label or name, self.higher_is_better)

    def observer(self, stage: SlateStage, world: WorldState, tally: Tally) -> Recorder:
        if (impressions := stage.most_visits * stage.briefing.slots) > MAX_IMPRESSIONS:
            raise InputError(
                f"a run has up to {impressions:,} impressions, and a function takes {MAX_IMPRESSIONS:,}; "
                "use more runs of fewer visits"
            )
        return Recorder.of(
            Pages.empty(stage.briefing, size=stage.most_visits), tally.clock, stage.earned(world)
        )

    def read(self, stage: SlateStage, observer: Recorder, measures: Measures) -> Reading:
        rows = observer.drain(stage.money)
        logged, truth = stage.exported(rows)
        for name in "reward", "attraction", "attention", "time", *stage.money:
            del rows[name]
        frame = stage.briefing.tables.frame(rows | {"day": rows["day"] + 1} | logged | truth)
        try:
            value = self.code.load()(frame)
        except (Exception, SystemExit) as error:
            raise RunError(f"the metric {self.kind} failed: {describe(error)}") from error
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise RunError(f"the metric {self.kind} must return one finite number, and gave {value!r:.60}")
        return Reading(float(value))


PLUGIN = FunctionSettings
