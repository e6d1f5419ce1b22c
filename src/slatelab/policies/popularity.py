"""Most popular (Cremonesi, Koren and Turrin, 2010)."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Reals, Visit
from slatelab.engine.random import Key
from slatelab.policies.bandits.indexed import Indexed
from slatelab.policies.bandits.observations import BanditSettings, Observations
from slatelab.policies.contract import Deployment
from slatelab.policies.top import ByScores


class MostClicked(NamedTuple):
    unused: int = 0

    def indices(self, seen: Observations, visit: Visit, out: Reals, key: Key) -> None:
        for place in range(len(visit.candidates)):
            out[place] = seen.items[np.uint32(visit.candidates[place])]["clicks"]


class PopularitySettings(BanditSettings):
    """The items with the most clicks so far, those of a log or a starting history included."""

    exact = True

    def ranker(self, stage: Deployment) -> ByScores:
        briefing = stage.briefing
        seen = self.observations(briefing)
        if briefing.earlier and self.start == "log":
            seen.items["clicks"] = briefing.history[0]
        return Indexed.of(MostClicked(), seen, briefing)


SETTINGS = PopularitySettings
