"""The `[world]` table of a log world."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from slatelab.engine.tables import Tables
from slatelab.logs.sources import each_part, size_of
from slatelab.worlds.contract import WorldSettings
from slatelab.worlds.log.options import LogOptions

if TYPE_CHECKING:
    from slatelab.worlds.log.world import LogWorld


class LogSettings(WorldSettings, LogOptions):
    """A world fitted to a click log. Each run is played in a draw from the fit's posterior."""

    def load(self) -> "LogWorld":
        from slatelab.worlds.log.world import LogWorld

        return LogWorld(self, self.gauges)

    def tables(self) -> Tables:
        from slatelab.worlds.log.loading import load_evidence

        return load_evidence(self)[1].tables

    def metric_names(self) -> list[str]:
        from slatelab.worlds.composed import all_metrics
        from slatelab.worlds.log.loading import load_evidence
        from slatelab.worlds.log.money import money_names
        from slatelab.worlds.log.world import metrics_with

        own = metrics_with(money_names(load_evidence(self)[1].train))
        return list(all_metrics(own, self.dynamics, self.gauges))

    def knowing(self, score_files: list[Path]) -> Self:
        return self.model_copy(update={"rankers": sorted({*self.rankers, *score_files})})

    @property
    def log_columns(self) -> dict[str, str]:
        return self.columns

    def stress_ranges(self) -> dict[str, list[object]]:
        from slatelab.worlds.log.loading import load_fitted

        fitted = load_fitted(self)
        ranges: dict[str, list[object]] = {"clicks.extra_steepness": [-0.3, 0.3]}
        if fitted.unsupported.any():
            ranges["unseen_quality"] = [0.25, 1.5]
        return ranges

    def footprint(self, policies: int) -> int:
        """Candidates cannot be counted without reading the log. This allows one for each 200 bytes of it."""
        size = sum(map(size_of, each_part(self.path))) + (
            size_of(self.candidates) * 10 if self.candidates else 0
        )
        dynamics = self.dynamics.footprint(self.visits_per_day or size // 2000, size // 200, self.slate or 10)
        return size // 2 * (1 + policies) + dynamics * policies
