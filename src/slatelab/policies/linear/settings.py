"""The settings that the linear policies share, in a study file and when they serve alone."""

import math
from abc import abstractmethod
from typing import ClassVar, Literal

from pydantic import Field, model_validator

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Policy
from slatelab.engine.tables import Feature, Tables
from slatelab.errors import InputError
from slatelab.policies.contract import Deployment, PolicySettings
from slatelab.policies.features import chosen
from slatelab.policies.linear.bandit import Bandit, Exploration
from slatelab.policies.linear.items import FeatureBandit
from slatelab.policies.linear.policy import Linear
from slatelab.policies.personalised.from_log import replay, started
from slatelab.policies.wrappers.settings import WarmStartSettings, assumed_examination
from slatelab.settings import Probability, Settings
from slatelab.worlds.contract import Need
from slatelab.worlds.storefront.offered import FeatureSet, template_numbers

MAX_BYTES = 4 * 2**30
_EARLIER_VISITS = 2000
_RIDGE = 10.0  # among items, whose features are standardised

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


class FlatBandit(WarmStartSettings, Model):
    """A linear bandit over the storefront's templates, or over any other world's items."""

    actions: ClassVar[Literal["any"]] = "any"
    counts_rewards = False

    features: FeatureSet | list[str] = "simple"
    """In the storefront, what it sees of a visit: simple, oracle, estimated, blended or raw. Elsewhere, a
    list of features. Left out, it is every feature but the incumbent's score."""
    assumed_steepness: float | None = Field(None, ge=0)
    """Among items, it assumes that position p is examined with probability p^-assumed_steepness. Left out, it
    is 1, or a log world's fitted curve."""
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

    def needs(self) -> dict[Need, str]:
        asked = {"templates": self.templates, "prior_weight": self.prior_weight, "preset": self.preset}
        asked["features"] = isinstance(self.features, str) and self.features != "simple"
        needs = super().needs() | {Need.FEATURES: self.kind}
        if key := next((key for key, value in asked.items() if value), None):
            needs[Need.TEMPLATES] = key
        return needs | ({Need.ITEMS: "a list of features"} if isinstance(self.features, list) else {})

    def steepness(self) -> float | None:
        return self.assumed_steepness

    def check_features(self, tables: Tables) -> None:
        super().check_features(tables)
        self._features(tables)

    def build(self, stage: Deployment) -> Policy:
        """Unwrapped among templates, the bandit does its own random choosing, and so keeps to its own."""
        own = self.exploration()
        if (
            stage.briefing.templates
            and not self.model_copy(update={"epsilon": self.epsilon - own.epsilon}).is_wrapped
            and not self.epsilon_half_life_days
        ):
            return self._among_templates(stage.briefing, own)
        return super().build(stage)

    def ranker(self, stage: Deployment) -> Policy:
        return self._exploring(stage.briefing, self.exploration()._replace(epsilon=0.0))

    def exploiter(self, stage: Deployment) -> Policy:
        return self._exploring(stage.briefing, Exploration())

    def _features(self, tables: Tables) -> dict[str, Feature]:
        return chosen(tables, self.features if isinstance(self.features, list) else None, "features")

    def _exploring(self, briefing: Briefing, exploration: Exploration) -> Policy:
        if briefing.templates:
            return self._among_templates(briefing, exploration)
        (ridge, noise), features = self.textbook(), self._features(briefing.tables)
        policy = FeatureBandit.over(
            briefing,
            features,
            exploration,
            assumed_examination(briefing, self.assumed_steepness),
            ridge or _RIDGE,
            noise if ridge else 0.0,
            self.half_life or math.inf,
        )
        if not briefing.past or self.start == "cold":
            return policy

        def teach(policy: FeatureBandit) -> None:
            replay(policy, briefing, by_user=False)

        return started(policy, briefing, (ridge, *features), teach)

    def _among_templates(self, briefing: Briefing, exploration: Exploration) -> Linear:
        assert isinstance(self.features, str)
        arms, columns = (
            template_numbers(self.templates, briefing.templates),
            briefing.feature_sets[self.features],
        )
        bandit = self.bandit(len(arms), len(columns))._replace(exploration=exploration)
        if self.prior_weight and briefing.trials:
            features, rewards = briefing.trials.earlier(_EARLIER_VISITS)
            bandit.warm_start(rewards.mean(axis=0)[arms], self.prior_weight, features.mean(axis=0)[columns])
        return Linear.over(bandit, columns, arms, briefing.candidates)
