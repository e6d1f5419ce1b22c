"""Disparity of exposure or impact between groups of items (Morik, Singh, Hong and Joachims, 2020)."""

from typing import Literal, NamedTuple

import numpy as np

from slatelab.engine.contract import Page, Policy, Visit, WorldState
from slatelab.engine.loop import Tally
from slatelab.errors import InputError
from slatelab.metrics.contract import MetricSettings, Reading
from slatelab.worlds.contract import Measures, Metric
from slatelab.worlds.slates.stage import SlateStage


class GroupExposure(NamedTuple):
    group: np.ndarray  # by candidate
    merit: np.ndarray  # by group: the attraction of its candidates, summed, at an average visit
    of_clicks: bool
    sums: np.ndarray  # (days, groups)

    def observe(self, policy: Policy, visit: Visit, page: Page) -> None:
        amounts = page.rewards if self.of_clicks else page.attention
        for slot in range(len(page.slate)):
            self.sums[visit.day, self.group[page.slate[slot]]] += amounts[slot]


class DisparitySettings(MetricSettings):
    """The mean gap between two groups in what they have had so far per visit, over their true attraction."""

    groups: str
    """A feature of items, or "supplier"."""
    of: Literal["exposure", "impact"] = "exposure"
    """What a group has had: examinations, or clicks."""

    meaning = Metric("disparity between groups", higher_is_better=False, is_state=True)

    def observer(self, stage: SlateStage, world: WorldState, tally: Tally) -> GroupExposure:
        group, survey = stage.briefing.groups(self.groups), stage.survey
        merit = np.bincount(group, survey.sums) / len(survey.turns)
        if np.count_nonzero(merit) < 2:
            raise InputError(f"fewer than two groups of {self.groups!r} attract anybody")
        return GroupExposure(group, merit, self.of == "impact", np.zeros((stage.briefing.days, len(merit))))

    def read(self, stage: SlateStage, observer: GroupExposure, measures: Measures) -> Reading:
        has_merit, visits = observer.merit > 0, np.maximum(measures.daily["visits"].cumsum(), 1)
        ratios = np.sort(observer.sums.cumsum(axis=0)[:, has_merit] / observer.merit[has_merit])
        count = ratios.shape[1]
        daily = ratios @ np.arange(1 - count, count, 2) / (count * (count - 1) / 2) / visits
        return Reading(daily[-1], daily)


SETTINGS = DisparitySettings
