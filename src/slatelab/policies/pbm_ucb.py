"""PBM-UCB (Lagrée, Vernade and Cappé, 2016, section 4.1)."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.contract import Reals, Visit
from slatelab.engine.random import Key
from slatelab.policies.bandits.curve import CurveSettings
from slatelab.policies.bandits.indexed import UNSEEN, Indexed
from slatelab.policies.bandits.observations import BanditSettings, Observations
from slatelab.policies.contract import Deployment
from slatelab.policies.top import ByScores


class Debiased(NamedTuple):
    weight: float

    def indices(self, seen: Observations, visit: Visit, out: Reals, key: Key) -> None:
        level = self.weight * math.log(seen.rounds[visit.query]) / 2
        for place in range(len(visit.candidates)):
            item = seen.items[np.uint32(visit.candidates[place])]
            bonus = math.sqrt(level * item["shown"]) * item["per_examined"]
            out[place] = item["mean"] + bonus if item["examined"] else UNSEEN


class PbmUcbSettings(BanditSettings, CurveSettings):
    """The top items by (clicks + sqrt(impressions x exploration x ln(t) / 2)) / expected examinations."""

    exploration: float = Field(1.0, ge=0, le=1e6)
    """The paper's 1 + ε."""

    exact = True

    def ranker(self, stage: Deployment) -> ByScores:
        seen = self.observations(stage.briefing, self.curve(stage.briefing))
        return Indexed.of(Debiased(self.exploration), seen, stage.briefing)


SETTINGS = PbmUcbSettings
