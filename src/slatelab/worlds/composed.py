"""A world of slates is traffic, attraction, clicks and dynamics, and they combine freely."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from slatelab.errors import InputError
from slatelab.settings import Assumption
from slatelab.worlds.contract import Gauge, Metric, World
from slatelab.worlds.dynamics import churn, suppliers, turnover
from slatelab.worlds.dynamics.settings import DynamicsSettings
from slatelab.worlds.dynamics.stage import DynamicStage
from slatelab.worlds.slates.stage import METRICS, Parts, SlateStage

_TOTAL = {"total_clicks": Metric("total clicks")}
_ON_TOTALS = (
    "With churn, a rate per visit made flatters a policy that drives unhappy users away. A rate per visit "
    "due counts each visit that was lost to churn as one with no click, so it ranks policies as totals do."
)
_COLUMNS = ("cell", "policy", "run", "visits", "items")  # of the result's tables
_FROM_A_FIT = "The lines above describe the first day. The log does not check the changes that follow."


def all_metrics(
    own: Mapping[str, Metric], dynamics: DynamicsSettings, gauges: Mapping[str, Gauge]
) -> dict[str, Metric]:
    metrics = dict(own)
    if dynamics.changes_world:  # no one slate stays the best
        metrics.pop("regret", None)
    if dynamics.churn:
        due = {n: m._replace(label=m.label.replace("per visit", "per visit due")) for n, m in metrics.items()}
        metrics = _TOTAL | churn.METRICS | due
    for present, more in (
        (dynamics.chosen, _TOTAL),
        (dynamics.suppliers, suppliers.METRICS),
        (dynamics.turnover, turnover.METRICS),
    ):
        metrics |= more if present else {}
    for name in gauges.keys() & {*metrics, *_COLUMNS}:
        raise InputError(f"metrics.{name}: that name is taken; choose another")
    metrics |= {name: gauge.metric(name) for name, gauge in gauges.items()}
    return metrics


class SlateWorld(World):
    verdict_metric: ClassVar[str | None] = None  # in place of the first, where the world has it

    def __init__(
        self, dynamics: DynamicsSettings, gauges: Mapping[str, Gauge], metrics: Mapping[str, Metric] = METRICS
    ) -> None:
        """`metrics` are those that the world would have without dynamics."""
        self.dynamics, self.gauges, self._is_dynamic = dynamics, gauges, bool(dynamics.chosen)
        if dynamics.churn:
            self.notes = [*self.notes, _ON_TOTALS]
        metrics = all_metrics(metrics, dynamics, gauges)
        self.metrics = dict(sorted(metrics.items(), key=lambda entry: entry[0] != self.verdict_metric))

    @abstractmethod
    def parts(self, seed: int, run: int, draw: int, days: int) -> Parts:
        """As for `stage`."""

    @abstractmethod
    def static_assumptions(self) -> list[Assumption]: ...

    def stage(self, seed: int, run: int, draw: int, days: int) -> SlateStage:
        stage = self.staged(self.parts(seed, run, draw, days))
        for name, gauge in self.gauges.items():
            stage = gauge.added_to(stage, name)
        return stage

    def staged(self, parts: Parts) -> SlateStage:
        static = "regret" in self.metrics
        return DynamicStage(parts, static, self.dynamics) if self._is_dynamic else SlateStage(parts, static)

    def assumptions(self) -> list[Assumption]:
        dynamics, static = self.dynamics, self.static_assumptions()
        lines = [table.assumption() for table in dynamics.chosen.values()]
        if lines and any(line.fitted for line in static):
            lines.insert(0, _FROM_A_FIT)
        return [*static, *map(Assumption, lines)]
