"""A world of slates is traffic, attraction, clicks and dynamics, and they combine freely."""

from abc import abstractmethod
from collections.abc import Mapping

from slatelab.settings import Assumption
from slatelab.worlds.contract import Metric, World
from slatelab.worlds.dynamics import churn, suppliers, turnover
from slatelab.worlds.dynamics.settings import DynamicsSettings
from slatelab.worlds.dynamics.stage import DynamicStage
from slatelab.worlds.slates.stage import METRICS, Parts, SlateStage

_TOTAL = {"total_clicks": Metric("total clicks")}
_ON_TOTALS = (
    "With churn, a rate per visit made flatters a policy that drives unhappy users away. A rate per visit "
    "due counts each visit that was lost to churn as one with no click, so it ranks policies as totals do."
)
_FROM_A_FIT = "The lines above describe the first day. The log does not check the changes that follow."


class SlateWorld(World):
    def __init__(self, dynamics: DynamicsSettings, metrics: Mapping[str, Metric] = METRICS) -> None:
        """`metrics` are those that the world would have without dynamics."""
        self.dynamics, metrics = dynamics, dict(metrics)
        if dynamics.changes_world:  # no one slate stays the best
            metrics.pop("regret", None)
        if dynamics.churn:
            due = {
                n: m._replace(label=m.label.replace("per visit", "per visit due")) for n, m in metrics.items()
            }
            metrics, self.notes = _TOTAL | churn.METRICS | due, [*self.notes, _ON_TOTALS]
        for present, more in (
            (dynamics.chosen, _TOTAL),
            (dynamics.suppliers, suppliers.METRICS),
            (dynamics.turnover, turnover.METRICS),
        ):
            metrics |= more if present else {}
        self.metrics = metrics

    @abstractmethod
    def parts(self, seed: int, run: int, draw: int, days: int) -> Parts:
        """As for `stage`."""

    @abstractmethod
    def static_assumptions(self) -> list[Assumption]: ...

    def stage(self, seed: int, run: int, draw: int, days: int) -> SlateStage:
        parts, static = self.parts(seed, run, draw, days), "regret" in self.metrics
        return (
            DynamicStage(parts, static, self.dynamics) if self.dynamics.chosen else SlateStage(parts, static)
        )

    def assumptions(self) -> list[Assumption]:
        dynamics, static = self.dynamics, self.static_assumptions()
        lines = [table.assumption() for table in dynamics.chosen.values()]
        if lines and any(line.fitted for line in static):
            lines.insert(0, _FROM_A_FIT)
        return [*static, *map(Assumption, lines)]
