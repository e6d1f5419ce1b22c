"""The settings that greedy, UCB and Thompson share."""

import numpy as np
from pydantic import Field

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Policy
from slatelab.policies.contract import Deployment
from slatelab.policies.items.counts import Counts
from slatelab.policies.items.leaders import Leaders
from slatelab.policies.items.sampler import Sampler
from slatelab.policies.scan import Scan
from slatelab.policies.wrappers.settings import WarmStartSettings, assumed_examination


class CountingSettings(WarmStartSettings):
    """What the policies that count clicks c and trials n for each item take."""

    assumed_steepness: float | None = Field(None, ge=0)
    """Position p adds p^-assumed_steepness to n, so 0 counts raw impressions. Left out, it is 1, or a log
    world's fitted curve."""
    cascade: bool = False
    """Count a whole trial for each position down to the last click, and nothing below it."""
    half_life_days: float | None = Field(None, gt=0)
    """Forget: the counts halve in this many days."""

    impersonal = leaves_traces = True

    def steepness(self) -> float | None:
        return self.assumed_steepness

    def counts(self, briefing: Briefing) -> Counts:
        weights = assumed_examination(briefing, self.assumed_steepness)
        clicks, trials = np.zeros(briefing.candidates), np.ones(briefing.candidates)
        if briefing.past and self.start == "log":
            logged_clicks, logged_trials = briefing.past.counts(weights)
            clicks, trials = clicks + logged_clicks, trials + logged_trials
        return Counts(
            briefing.starts,
            clicks,
            trials,
            on_sale=np.ones(briefing.candidates, np.bool_),
            totals=np.ones(len(briefing.starts) - 1),
            weights=np.ones_like(weights) if self.cascade and self.assumed_steepness is None else weights,
            cascade=self.cascade,
            retention=0.5 ** (1 / (self.half_life_days or np.inf)),
        )

    def exploiter(self, stage: Deployment) -> Policy:
        return self.leaders(stage.briefing, optimism=0.0)

    def leaders(self, briefing: Briefing, optimism: float) -> Policy:
        return fit_to(briefing, Leaders.over(self.counts(briefing), optimism, briefing.widest))


def fit_to(briefing: Briefing, policy: Leaders | Sampler) -> Policy:
    """The fast paths index whole queries. Where a visit brings its own few candidates, scan those."""
    return policy if briefing.whole_queries else Scan.of(policy, briefing.slots)
