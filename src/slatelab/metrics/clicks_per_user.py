"""Total clicks per user."""

import numpy as np

from slatelab.engine.contract import WorldState
from slatelab.engine.loop import Tally
from slatelab.metrics.contract import MetricSettings, Reading, require_users
from slatelab.worlds.contract import Measures, Metric
from slatelab.worlds.slates.stage import SlateStage


class ClicksPerUserSettings(MetricSettings):
    """All of a run's clicks, over all the users that the world ever has."""

    meaning = Metric("total clicks per user")

    def observer(self, stage: SlateStage, world: WorldState, tally: Tally) -> None:
        require_users(stage)

    def read(self, stage: SlateStage, observer: None, measures: Measures) -> Reading:
        clicks = np.asarray(measures.daily["clicks"] * measures.daily["visits"]) / stage.briefing.users
        return Reading(clicks.sum(), clicks)


SETTINGS = ClicksPerUserSettings
