"""Greedy, and with `epsilon`, epsilon-greedy."""

from slatelab.engine.contract import Policy
from slatelab.policies.contract import Deployment
from slatelab.policies.items.settings import CountingSettings


class GreedySettings(CountingSettings):
    """The top items by c/n."""

    exact = True

    def ranker(self, stage: Deployment) -> Policy:
        return self.exploiter(stage)


SETTINGS = GreedySettings
