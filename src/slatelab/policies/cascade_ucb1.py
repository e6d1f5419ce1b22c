"""CascadeUCB1 (Kveton, Szepesvári, Wen and Ashkan, 2015, Algorithm 1)."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Reals, Visit
from slatelab.engine.random import Key
from slatelab.policies.bandits.indexed import UNSEEN, Indexed
from slatelab.policies.bandits.observations import BanditSettings, Observations
from slatelab.policies.contract import Deployment
from slatelab.policies.top import ByScores


class Hoeffding(NamedTuple):
    weight: float

    def indices(self, seen: Observations, visit: Visit, out: Reals, key: Key) -> None:
        level = self.weight * math.log(max(seen.rounds[visit.query] - 1, 1.0))
        for place in range(len(visit.candidates)):
            item = seen.items[np.uint32(visit.candidates[place])]
            out[place] = (
                item["mean"] + math.sqrt(level * item["per_examined"]) if item["examined"] else UNSEEN
            )


class CascadeUcbSettings(BanditSettings):
    """The top items by their mean plus sqrt(1.5 ln(t - 1) / observations), at visit t."""

    exact = True

    def ranker(self, stage: Deployment) -> ByScores:
        return Indexed.of(Hoeffding(1.5), self.observations(stage.briefing), stage.briefing)


SETTINGS = CascadeUcbSettings
