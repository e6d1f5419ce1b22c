"""LinUCB over users and items."""

from pydantic import Field

from slatelab.policies.contract import Deployment
from slatelab.policies.personalised.linear import Tastes
from slatelab.policies.personalised.settings import LinearSettings


class PersonalUcbSettings(LinearSettings):
    """The items whose predicted attraction for this user has the highest upper bound."""

    alpha: float = Field(0.5, ge=0, le=1e6)
    """The bonus, in widths of the prediction. 0 is greedy."""

    def ranker(self, stage: Deployment) -> Tastes:
        return self.tastes(stage.briefing, optimism=self.alpha)


SETTINGS = PersonalUcbSettings
