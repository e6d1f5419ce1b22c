"""Two levels of LinUCB: one picks an objective from the segment, the other a template that serves it."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from slatelab.engine.contract import Ids, Reals, Visit
from slatelab.engine.random import Key, child
from slatelab.errors import InputError
from slatelab.policies.contract import Deployment
from slatelab.policies.linear.bandit import choose, covariance_trace, reinforce, see
from slatelab.policies.linear.policy import Linear
from slatelab.policies.linear.settings import Optimistic, TemplateBandit
from slatelab.worlds.storefront.offered import FeatureSet, template_numbers

_OBJECTIVES = {
    "margin": ["positive_cm2", "premium", "private_label"],
    "volume": ["popular", "discount", "budget"],
    "strategic": ["strategic", "category_diversity"],
}
_TOP, _BOTTOM = 0, 1


class Hierarchy(NamedTuple):
    """The objectives' bandits are one bandit, of which each objective may use its own run of arms."""

    levels: tuple[Linear, Linear]
    starts: np.ndarray  # objective o has the lower arms starts[o] to starts[o + 1]
    objective_of: np.ndarray  # int32, by lower arm

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        arms, arm = self.levels[_TOP].arms, 0
        for depth in range(len(self.levels)):
            level = self.levels[depth]
            if depth == _BOTTOM:
                arms = level.arms[self.starts[arm] : self.starts[arm + 1]]
            see(level.bandit, visit.features, level.columns)
            arm = choose(level.bandit, arms, child(key, depth))
        slate[0] = self.levels[_BOTTOM].candidate_of[arm]

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        arm = self.levels[_BOTTOM].arm_of[slate[0]]
        for depth in range(len(self.levels) if arm >= 0 else 0):
            level = self.levels[depth]
            see(level.bandit, visit.features, level.columns)
            reinforce(level.bandit, arm if depth == _BOTTOM else self.objective_of[arm], rewards[0])

    def report_uncertainty(self, traces: Reals) -> None:
        bottom = self.levels[_BOTTOM]
        for arm in bottom.arms:
            traces[bottom.candidate_of[arm]] = covariance_trace(bottom.bandit, arm)


class HierarchicalSettings(TemplateBandit, Optimistic):
    """A bandit that sees the segment picks an objective, whose own bandit picks a template. Both learn."""

    features: FeatureSet = "estimated"
    """What the lower level sees: simple, oracle, estimated, blended or raw."""
    objectives: dict[str, list[str]] | None = Field(None, min_length=1)
    """Each objective's templates. Default: margin, volume and strategic, over those on offer."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        listed = [name for names in (self.objectives or {}).values() for name in names]
        if len(set(listed)) < len(listed) or not all((self.objectives or {}).values()):
            raise ValueError("objectives: give each one a template, and list no template twice")
        return self

    def members(self, offered: tuple[str, ...]) -> dict[str, np.ndarray]:
        """The numbers of each objective's templates."""
        usual = {objective: [n for n in names if n in offered] for objective, names in _OBJECTIVES.items()}
        objectives = self.objectives or {objective: names for objective, names in usual.items() if names}
        if not objectives:
            raise InputError("the world offers none of the usual objectives' templates; give objectives")
        return {objective: template_numbers(names, offered) for objective, names in objectives.items()}

    def build(self, stage: Deployment) -> Hierarchy:
        briefing = stage.briefing
        members = list(self.members(briefing.templates).values())
        sizes, objectives, chosen = list(map(len, members)), np.arange(len(members)), np.concatenate(members)
        segment, features = briefing.feature_sets["segment"], briefing.feature_sets[self.features]
        top = Linear.over(self.bandit(len(members), len(segment)), segment, objectives, len(members))
        bottom = Linear.over(self.bandit(len(chosen), len(features)), features, chosen, briefing.candidates)
        return Hierarchy((top, bottom), np.cumsum([0, *sizes]), top.arms.repeat(sizes))


SETTINGS = HierarchicalSettings
