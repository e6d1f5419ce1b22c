"""The settings that put wrappers around any policy that ranks items."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from slatelab.clicks.pbm import power_curve
from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Policy
from slatelab.engine.random import root_key
from slatelab.engine.tables import LAUNCH_DATE, Tables
from slatelab.errors import InputError
from slatelab.policies.contract import Deployment
from slatelab.policies.random import Uniform
from slatelab.policies.rules.settings import RuleSettings
from slatelab.policies.wrappers.holdout import Holdout
from slatelab.policies.wrappers.quota import Quota, is_dated
from slatelab.policies.wrappers.slots import SplitSlots
from slatelab.policies.wrappers.sometimes import SometimesRandom
from slatelab.policies.wrappers.twin import Twinned
from slatelab.settings import Probability
from slatelab.worlds.contract import Need

Positions = list[Annotated[int, Field(ge=1)]]


def assumed_examination(briefing: Briefing, steepness: float | None) -> np.ndarray:
    """By position: p^-steepness, or without one, a log world's fitted curve or else 1/p."""
    fitted = briefing.examination
    if steepness is None and len(fitted):
        return np.array(fitted)
    return power_curve(max(briefing.slots, len(fitted)), 1.0 if steepness is None else steepness)


class RankerSettings(RuleSettings):
    """What every policy that ranks items takes."""

    reward: Literal["clicks", "purchases", "revenue", "margin"] = "clicks"
    """What it learns from, in a world fitted to a log that has it."""
    epsilon: Probability = 0.0
    """The chance that a visit gets a wholly random slate."""
    epsilon_half_life_days: float | None = Field(None, gt=0)
    """Epsilon halves in this many days. Left out, it is constant."""
    warmup_days: int = Field(0, ge=0)
    """Days of uniform random slates at the start. They count in the results."""
    exploit_top: int = Field(0, ge=0)
    """This many first slots go to the best estimates, and the policy fills the rest."""
    explore_slots: Positions | None = None
    """The policy, with its epsilon, fills only these positions. The others go to the best estimates."""
    holdout: Probability = 0.0
    """This share of users always gets uniform random slates; of visits, where users are not told apart."""
    learn_from: Literal["all", "holdout", "rest"] = "all"
    """The traffic that a policy with a holdout learns from."""
    new_item_slots: Positions = Field([])
    """Positions kept for new items: by their `launch_date` where item_features has one, and else those that
    arrive during the run, or that a log never showed."""
    new_item_days: float = Field(14.0, ge=0)
    """With launch dates, an item is new for this many days."""
    new_item_impressions: int = Field(20, ge=1, le=2**62)
    """Without them, an item is new until it has been shown this many times."""
    fairness: Probability = 0.0
    """Each item or supplier in a candidate set gets at least this fraction of its fair share of attention."""
    fair_to: Literal["items", "suppliers"] = "items"
    """Who has a fair share."""
    fair_share: Literal["merit", "equal"] = "merit"
    """Shares are in proportion to estimated attraction, or equal."""
    fair_candidates: int = Field(60, ge=1, le=1000)
    """The size of the candidate set, at least a slate. As many suppliers again may add their best item."""
    fair_every_visits: int = Field(1000, ge=1, le=2**40)
    """A query's fair slates are planned anew after this many of its visits, and sooner at the start."""

    leaves_traces: ClassVar[bool] = False  # a call of its `select` may change what later calls draw

    @model_validator(mode="after")
    def _wrappers_agree(self) -> Self:
        if self.learn_from != "all" and not self.holdout:
            raise ValueError("learn_from chooses between a holdout and the rest; set holdout above 0")
        if self.exploit_top and self.explore_slots is not None:
            raise ValueError("exploit_top and explore_slots both say where to explore; keep one of the two")
        return self

    @abstractmethod
    def ranker(self, stage: Deployment) -> Policy:
        """The policy, without wrappers."""

    def exploiter(self, stage: Deployment) -> Policy:
        """The same policy, without its exploration."""
        return self.ranker(stage)

    def steepness(self) -> float | None:
        """How fast it takes examination to fall. None is the usual curve."""
        return None

    def needs(self) -> dict[Need, str]:
        fair = {Need.WHOLE_QUERIES: "fairness"} | (
            {Need.SUPPLIERS: 'fair_to = "suppliers"'} if self.fair_to == "suppliers" else {}
        )
        money = {} if self.reward == "clicks" else {Need.MONEY: f'reward = "{self.reward}"'}
        return super().needs() | (fair if self.fairness else {}) | money

    def check_features(self, tables: Tables) -> None:
        super().check_features(tables)
        if self.new_item_slots and "new_item_days" in self.model_fields_set and not is_dated(tables):
            raise InputError(f"new_item_days needs a log with times, and a {LAUNCH_DATE} in item_features")

    def assumptions(self, tables: Tables) -> list[str]:
        if not self.new_item_slots:
            return []
        if not is_dated(tables) or tables.today is None:
            return [f"An item is new if the log never showed it, as no {LAUNCH_DATE} says otherwise."]
        young = np.count_nonzero(
            tables.features[LAUNCH_DATE].values + self.new_item_days > tables.today.min()
        )
        return [
            f"An item is new for {self.new_item_days:g} days from its launch, which {young:,} items are at "
            "some time."
        ]

    @property
    def features_named(self) -> set[str]:
        return super().features_named | ({LAUNCH_DATE} if self.new_item_slots else set())

    @property
    def learns(self) -> bool:
        return not self.frozen and bool(not self.fixed or self.fairness or self.new_item_slots)

    @property
    def learns_from(self) -> str:
        return self.reward

    @property
    def has_exact_propensities(self) -> bool:
        return self.exact and not (self._rearranges or self.has_rules)

    @property
    def is_impersonal(self) -> bool:
        return self.impersonal and not (self.holdout or self.has_rules)

    @property
    def is_wrapped(self) -> bool:
        return bool(self._rearranges or self.epsilon or self.warmup_days or self.holdout)

    def at_rest(self) -> Self:
        """Frozen, and past any warm-up."""
        return self.model_copy(update={"frozen": True, "warmup_days": 0})

    def as_taught_by_log(self) -> Self | None:
        return self.at_rest() if self.frozen else None

    @property
    def python_work(self) -> str | None:
        return "plans fair slates in Python" if self.fairness else None

    def build(self, stage: Deployment) -> Policy:
        briefing, policy = stage.briefing, self._twinned(self.ranker, stage)
        if not self.is_wrapped:
            return policy
        days, random = np.arange(briefing.days + 1), Uniform.over(briefing)
        warming = days < self.warmup_days
        chance = self.epsilon * 0.5 ** (days / (self.epsilon_half_life_days or np.inf))
        if self.epsilon or (self.warmup_days and not self._rearranges):
            policy = SometimesRandom(policy, random, np.maximum(chance, warming))
        for wrap in (self._split, self._make_fair, self._reserve):
            policy = wrap(policy, stage)
        if self.warmup_days and self._rearranges:
            policy = SometimesRandom(policy, random, warming * 1.0, stream=-4)
        if not self.holdout:
            return policy
        learns = self.learn_from != "rest", self.learn_from != "holdout"
        lots = root_key(*briefing.stream, "holdout", self.seed)
        return Holdout(policy, random, self.holdout, briefing.users > 0, *learns, lots)

    @property
    def _rearranges(self) -> bool:
        return bool(
            self.exploit_top or self.explore_slots is not None or self.fairness or self.new_item_slots
        )

    def _twinned(self, build: Callable[[Deployment], Policy], stage: Deployment) -> Policy:
        build = partial(self.ruled, build)
        policy = build(stage)
        if not (stage.sampled and self.leaves_traces):
            return policy
        twin = build(for_twin := replace(stage, late=True))
        stage.memo = for_twin.memo
        return Twinned(policy, twin)

    def _split(self, policy: Policy, stage: Deployment) -> Policy:
        slots = stage.briefing.slots
        if self.exploit_top > slots:
            raise InputError(f"exploit_top is {self.exploit_top}, but the slate has {slots} slots")
        if self.explore_slots is not None:
            explores = _mask("explore_slots", self.explore_slots, slots)
        elif self.exploit_top:
            explores = np.arange(slots) >= self.exploit_top
        else:
            return policy
        return SplitSlots.between(
            self._twinned(self.exploiter, stage), policy, explores, stage.briefing.candidates
        )

    def _make_fair(self, policy: Policy, stage: Deployment) -> Policy:
        briefing = stage.briefing
        if not self.fairness:
            return policy
        from slatelab.policies.wrappers.fairness import Fair

        return Fair.around(
            policy,
            briefing,
            assumed_examination(briefing, self.steepness()),
            briefing.supplier_of if self.fair_to == "suppliers" else None,
            fairness=self.fairness,
            by_merit=self.fair_share == "merit",
            size=max(self.fair_candidates, briefing.slots),
            every_visits=self.fair_every_visits,
        )

    def _reserve(self, policy: Policy, stage: Deployment) -> Policy:
        if not self.new_item_slots:
            return policy
        reserved = _mask("new_item_slots", self.new_item_slots, stage.briefing.slots)
        return Quota.around(policy, reserved, self.new_item_impressions, self.new_item_days, stage.briefing)


class WarmStartSettings(RankerSettings):
    """What the policies that can learn from a log take."""

    start: Literal["log", "cold"] = "log"
    """In a log world, whether it starts from the log's training part or from nothing. The same goes for
    `factorisation` and a ratings world's history."""

    def as_taught_by_log(self) -> Self | None:
        return self.at_rest() if self.start == "log" or self.frozen else None


def _mask(key: str, positions: list[int], slots: int) -> np.ndarray:
    if max(positions, default=0) > slots:
        raise InputError(f"{key} names position {max(positions)}, but the slate has {slots} slots")
    return np.isin(np.arange(1, slots + 1), positions)
