"""Thompson sampling."""

from slatelab.engine.contract import Policy
from slatelab.policies.contract import Deployment
from slatelab.policies.items.sampler import Sampler
from slatelab.policies.items.settings import CountingSettings, fit_to


class ThompsonSettings(CountingSettings):
    """The top items by a fresh draw from Beta(1 + c, 1 + max(n - c, 0)) for each."""

    def ranker(self, stage: Deployment) -> Policy:
        return fit_to(stage.briefing, Sampler.over(self.counts(stage.briefing)))


SETTINGS = ThompsonSettings
