"""The keys of a study about estimators."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from slatelab.errors import unknown
from slatelab.policies.contract import AnyPolicySettings, PolicySettings
from slatelab.study.file.settings import MAX_POLICIES, Common

OF_VALUE = ("ips", "clipped_ips", "snips", "dm", "dr", "item_position", "position_based", "pseudo_inverse")
OF_EXAMINATION = ("click_rate", "randomised", "harvesting", "regression_em")
OF_ATTRACTION = ("attraction_raw", "attraction_ips", "attraction_coec")


class EstimatorStudy(Common):
    """A study that scores estimators against the simulator's truth."""

    estimators: list[str] = Field(min_length=1)
    """Of a target's value: `ips`, `clipped_ips`, `snips`, `dm`, `dr`, `item_position`, `position_based`,
    `pseudo_inverse`. Of examination: `click_rate`, `randomised`, `harvesting`, `regression_em`. Of
    attraction, given the true examination: `attraction_raw`, `attraction_ips`, `attraction_coec`."""
    loggers: dict[str, AnyPolicySettings] = Field(min_length=1, max_length=MAX_POLICIES)
    """The policies that write the logs, by name."""
    targets: dict[str, AnyPolicySettings] = Field({}, max_length=MAX_POLICIES)
    """The policies whose value is estimated, by name."""
    propensities: list[Literal["logged", "estimated"]] = Field(["logged"], min_length=1)
    """Whether the estimators get the logger's own propensities, the log's frequencies, or each in turn."""
    train: float = Field(0.5, gt=0, lt=1)
    """Targets learn from this first share of each log, are frozen, and are scored on the rest."""
    clip: float | None = Field(None, ge=1)
    """The largest weight in `clipped_ips` and `attraction_ips`. Left out, it is the root of the rows."""
    feature_noise: float = Field(0.1, ge=0)
    """`regression_em` gets one feature: the logit of an item's true attraction, with noise of this sd."""

    @property
    def played(self) -> Mapping[str, PolicySettings]:
        return self.loggers

    def identity(self) -> object:
        """What decides the scores of one logger's run, beside that logger."""
        return {key: value for key, value in self if key not in ("title", "question", "runs", "loggers")}

    def asked(self, family: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(self.estimators) if name in family)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        known = OF_VALUE + OF_EXAMINATION + OF_ATTRACTION
        for name in self.estimators:
            if name not in known:
                raise ValueError("estimators: " + unknown("estimator", name, known))
        if self.world.actions != "items":
            raise ValueError(
                f"world: estimators are studied on slates of items, which a {self.world.kind} lacks"
            )
        if bool(self.asked(OF_VALUE)) != bool(self.targets):
            raise ValueError(
                "targets: an estimator of value, such as ips, and a [targets.NAME] table go together"
            )
        for table, policies in ("loggers", self.loggers), ("targets", self.targets):
            for name, policy in policies.items():
                if policy.actions == "templates" or (policy.oracle and table == "targets"):
                    raise ValueError(f"{table}.{name}: a policy of kind {policy.kind} cannot serve here")
        return self
