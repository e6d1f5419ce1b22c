"""Linear Thompson sampling over users and items."""

from pydantic import Field

from slatelab.policies.contract import Deployment
from slatelab.policies.personalised.linear import Tastes
from slatelab.policies.personalised.settings import LinearSettings


class PersonalThompsonSettings(LinearSettings):
    """The top items under a fresh draw of the user's weights and of every item's rate."""

    noise: float = Field(0.3, ge=0, le=1e6)
    """The standard deviation of one examination that the posterior assumes. 0 is greedy."""

    def ranker(self, stage: Deployment) -> Tastes:
        return self.tastes(stage.briefing, sampling=self.noise)


SETTINGS = PersonalThompsonSettings
