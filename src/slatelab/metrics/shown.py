"""Metrics that average something about the items shown."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Page, Policy, Visit, WorldState
from slatelab.engine.loop import Tally
from slatelab.metrics.contract import MetricSettings, Reading
from slatelab.worlds.contract import Measures
from slatelab.worlds.slates.stage import SlateStage


class Shown(NamedTuple):
    values: np.ndarray  # by candidate
    sums: np.ndarray  # by day, like the next
    impressions: np.ndarray

    def observe(self, policy: Policy, visit: Visit, page: Page) -> None:
        for candidate in page.slate:
            self.sums[visit.day] += self.values[candidate]
        self.impressions[visit.day] += len(page.slate)


class ByPopularity(MetricSettings):
    """An item's popularity is its clicks before the first day or, with no history, its mean attraction."""

    @abstractmethod
    def values(self, popularity: np.ndarray) -> np.ndarray:
        """What is averaged, by item."""

    def observer(self, stage: SlateStage, world: WorldState, tally: Tally) -> Shown:
        briefing, item = stage.briefing, stage.parts.item_of
        if briefing.past or briefing.earlier:
            popularity = np.bincount(item, briefing.history[0])
        else:
            sums, offered = (np.bincount(item, part) for part in (stage.survey.sums, stage.survey.offered))
            popularity = sums / np.maximum(offered, 1)
        return Shown(self.values(popularity)[item], np.zeros(briefing.days), np.zeros(briefing.days))

    def read(self, stage: SlateStage, observer: Shown, measures: Measures) -> Reading:
        _, sums, impressions = observer
        return Reading(sums.sum() / max(impressions.sum(), 1), sums / np.maximum(impressions, 1))
