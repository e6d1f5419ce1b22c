"""The settings that the linear policies share, in a study file and when they serve alone."""

import math
from abc import abstractmethod
from typing import ClassVar, Literal

from pydantic import Field, model_validator

from slatelab.errors import InputError
from slatelab.policies.contract import Deployment, PolicySettings
from slatelab.policies.linear.bandit import Bandit, Exploration
from slatelab.policies.linear.policy import Linear
from slatelab.settings import Probability, Settings
from slatelab.worlds.storefront.offered import FeatureSet, template_numbers

MAX_BYTES = 4 * 2**30
_EARLIER_VISITS = 2000

_LAB = {"ridge": 1.0, "prior_weight": 0.0, "alpha": 1.0, "noise": 1.0}
_LAB_RICH = {"ridge": 1.0, "prior_weight": 50.0, "alpha": 0.2, "noise": 0.5}


class Model(Settings):
    """A ridge regression for each arm, and a way to explore."""

    ridge: float | None = Field(None, ge=1e-12, le=1e12)
    """Lambda of the textbook model, on raw features and rewards. Left out, the model scales itself."""
    half_life: float | None = Field(None, ge=1)
    """An observation counts half as much after this many further visits. Leave it out to forget nothing."""

    @abstractmethod
    def exploration(self) -> Exploration: ...

    def textbook(self) -> tuple[float | None, float]:
        """The ridge, or None where the model scales itself, and the noise."""
        return self.ridge, 1.0

    def bandit(self, arms: int, features: int) -> Bandit:
        if 8 * (arms + 5) * (features + 6) ** 2 > MAX_BYTES:
            raise InputError(f"{arms:,} arms with {features:,} features need over 4 GB; use fewer of either")
        return Bandit.empty(arms, features, self.exploration(), *self.textbook(), self.half_life or math.inf)


class Optimistic(Model):
    alpha: float | None = Field(None, ge=0)
    """The bonus is alpha sqrt(ln(1 + t)) widths. Default: 0.8, or 1 in the textbook model."""

    def exploration(self) -> Exploration:
        default = 0.8 if self.ridge is None else 1.0
        return Exploration(optimism=default if self.alpha is None else self.alpha)


class Sampling(Model):
    noise: float | None = Field(None, ge=1e-12, le=1e12)
    """The rewards' standard deviation in the textbook model, which giving it selects (ridge 1 by default)."""
    spread: float | None = Field(None, ge=0)
    """Multiplies the standard deviation of the draws. Default: 0.7, or 1 in the textbook model."""

    def textbook(self) -> tuple[float | None, float]:
        return self.ridge or (1.0 if self.noise else None), self.noise or 1.0

    def exploration(self) -> Exploration:
        default = 0.7 if self.textbook()[0] is None else 1.0
        return Exploration(sampling=default if self.spread is None else self.spread)


class Greedy(Model):
    epsilon: Probability = 0.05
    """The chance of a uniformly random choice."""

    def exploration(self) -> Exploration:
        return Exploration(epsilon=self.epsilon)


class TemplateBandit(PolicySettings, Model):
    """A linear model that chooses among the storefront's templates."""

    actions: ClassVar[Literal["templates"]] = "templates"


class FlatBandit(TemplateBandit):
    features: FeatureSet = "simple"
    """What it sees of a visit: simple, oracle, estimated, blended or raw."""
    templates: list[str] | None = Field(None, min_length=1)
    """The templates to choose from. Default: all that the world offers."""
    prior_weight: float = Field(0.0, ge=0)
    """A warm start: each template begins with this many observations of its mean reward on earlier visits."""
    preset: Literal["lab"] | None = None
    """`lab` fills in the classic textbook settings, which explore far too little."""

    @model_validator(mode="before")
    @classmethod
    def _fill_preset(cls, table: object) -> object:
        if not isinstance(table, dict) or table.get("preset") != "lab":
            return table
        preset = _LAB if table.get("features", "simple") == "simple" else _LAB_RICH
        return {key: value for key, value in preset.items() if key in cls.model_fields} | table

    def build(self, stage: Deployment) -> Linear:
        briefing = stage.briefing
        chosen, columns = (
            template_numbers(self.templates, briefing.templates),
            briefing.feature_sets[self.features],
        )
        bandit = self.bandit(len(chosen), len(columns))
        if self.prior_weight and briefing.trials:
            features, rewards = briefing.trials.earlier(_EARLIER_VISITS)
            bandit.warm_start(rewards.mean(axis=0)[chosen], self.prior_weight, features.mean(axis=0)[columns])
        return Linear.over(bandit, columns, chosen, briefing.candidates)
