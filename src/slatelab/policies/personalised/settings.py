"""The settings that the personalised policies share."""

from functools import partial

import numpy as np
from pydantic import Field

from slatelab.engine.briefing import Briefing
from slatelab.errors import InputError
from slatelab.policies.contract import Deployment
from slatelab.policies.linear.ridge import Ridge
from slatelab.policies.personalised.affinity import Affinity
from slatelab.policies.personalised.from_log import replay, started
from slatelab.policies.personalised.linear import Tastes
from slatelab.policies.wrappers.settings import WarmStartSettings, assumed_examination
from slatelab.worlds.contract import Need

_MOST_BYTES = 4 * 2**30


class PersonalSettings(WarmStartSettings):
    """What the policies that learn each user's taste take."""

    assumed_steepness: float | None = Field(None, ge=0)
    """It assumes that position p is examined with probability p^-assumed_steepness. Left out, it is 1, or a
    log world's fitted curve."""

    def steepness(self) -> float | None:
        return self.assumed_steepness

    def needs(self) -> dict[Need, str]:
        return super().needs() | {Need.USERS: self.kind}

    def check(self, briefing: Briefing, bytes_per_user: int) -> None:
        if briefing.users * bytes_per_user > _MOST_BYTES:
            raise InputError(
                f"{self.kind} needs over 4 GB for {briefing.users:,} users; use fewer users or dimensions"
            )


class LinearSettings(PersonalSettings):
    """An item's attraction is its own rate plus a ridge regression, one for each user, on its vector."""

    ridge: float = Field(15.0, ge=1e-6, le=1e12)
    """A user's weights are drawn toward 0 as if by this many examinations of items of unit size."""
    item_prior: float = Field(50.0, ge=1e-6, le=1e12)
    """An item's rate is drawn toward that of all items as if by this many examinations."""
    half_life_days: float | None = Field(None, gt=0)
    """Forget: an observation counts half as much after this many days."""

    def needs(self) -> dict[Need, str]:
        return super().needs() | {Need.ITEM_VECTORS: self.kind}

    def exploiter(self, stage: Deployment) -> Tastes:
        return self.tastes(stage.briefing)

    def tastes(self, briefing: Briefing, optimism: float = 0.0, sampling: float = 0.0) -> Tastes:
        dimensions = briefing.item_vectors.shape[1]
        self.check(briefing, 8 * (dimensions + 6) ** 2)
        policy = Tastes(
            Ridge.empty(briefing.users, dimensions, self.ridge),
            Affinity.over(briefing, briefing.item_vectors),
            sums=np.zeros(briefing.candidates),
            examined=np.zeros(briefing.candidates),
            usual=np.zeros(2),
            rates=np.zeros(briefing.candidates, np.float32),
            rate_variances=np.zeros(briefing.candidates, np.float32),
            last_seen=np.zeros(briefing.users, np.int32),
            attention=assumed_examination(briefing, self.assumed_steepness),
            item_prior=self.item_prior,
            retention=0.5 ** (1 / (self.half_life_days or np.inf)),
            optimism=optimism,
            sampling=sampling,
            taste=np.zeros(dimensions),
            variances=np.zeros(briefing.candidates, np.float32),
            row=np.zeros(briefing.candidates, np.float32),
        )
        if not briefing.past or self.start == "cold":
            return policy
        return started(policy, briefing, (self.ridge, self.item_prior), partial(_teach, briefing))


def _teach(briefing: Briefing, policy: Tastes) -> None:
    """The items' plain counts are lent for the replay, or early users' weights would stand in for rates."""
    assert briefing.past
    clicks, trials = briefing.past.counts(policy.attention)
    policy.sums[:], policy.examined[:] = clicks, trials
    if replay(policy, briefing):
        policy.sums[:] -= clicks
        policy.examined[:] -= trials
