"""Upper confidence bounds."""

import numpy as np
from pydantic import Field

from slatelab.engine.contract import Policy
from slatelab.policies.contract import Deployment
from slatelab.policies.items.settings import CountingSettings
from slatelab.policies.items.sweep import LARGEST, Sweep


class UcbSettings(CountingSettings):
    """The top items by c/n + alpha * sqrt(2 ln(sum of n) / n)."""

    alpha: float = Field(1.0, ge=0, le=1e6)
    """The weight of the bonus. 1 is UCB1."""

    exact = True

    def ranker(self, stage: Deployment) -> Policy:
        briefing = stage.briefing
        if briefing.whole_queries and np.diff(briefing.starts).max() <= LARGEST:
            return Sweep.over(self.counts(briefing), self.alpha)
        return self.leaders(briefing, optimism=self.alpha)


SETTINGS = UcbSettings
