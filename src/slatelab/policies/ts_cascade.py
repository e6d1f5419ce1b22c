"""TS-Cascade (Cheung, Tan and Zhong, 2019, Algorithm 1)."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Reals, Visit
from slatelab.engine.random import Key, normal
from slatelab.policies.bandits.indexed import Indexed
from slatelab.policies.bandits.observations import BanditSettings, Observations
from slatelab.policies.contract import Deployment
from slatelab.policies.top import ByScores


class SharedNormal(NamedTuple):
    unused: int = 0

    def indices(self, seen: Observations, visit: Visit, out: Reals, key: Key) -> None:
        draw, level = normal(key), math.log(seen.rounds[visit.query] + 1)
        for place in range(len(visit.candidates)):
            item = seen.items[np.uint32(visit.candidates[place])]
            mean, least = item["mean"], level / (item["examined"] + 1)
            out[place] = mean + draw * math.sqrt(max(mean * (1 - mean), least) * least)


class CascadeThompsonSettings(BanditSettings):
    """The top items by their mean plus their own spread times one normal draw, which all share."""

    def ranker(self, stage: Deployment) -> ByScores:
        return Indexed.of(SharedNormal(), self.observations(stage.briefing), stage.briefing, is_random=True)


SETTINGS = CascadeThompsonSettings
