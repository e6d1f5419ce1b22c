"""The study file's keys."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from slatelab.errors import InputError, unknown
from slatelab.metrics.contract import Metrics
from slatelab.policies.contract import AnyPolicySettings, PolicySettings
from slatelab.settings import Settings, kinds, validated
from slatelab.study.file.ranges import Range
from slatelab.worlds.contract import USUAL_RUNS, AnyWorldSettings

MAX_RUNS = 1_000_000
MAX_DAYS = 100_000
MAX_POLICIES = 200

Runs = Annotated[int, Field(ge=1, le=MAX_RUNS)]
_RANGE_KEYS = {"low", "high", "choices"}


def dotted(table: Mapping[str, object], prefix: str = "") -> dict[str, Any]:
    """`{a = {b = 1}}` as `{"a.b" = 1}`, since a dotted key may come with or without its quotes."""
    flat: dict[str, object] = {}
    for key, value in table.items():
        if isinstance(value, Mapping) and not _RANGE_KEYS & set(value):
            flat |= dotted(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


class Guardrail(Settings):
    """Bounds on a metric. A policy that is outside one beyond its interval is not recommended."""

    min: float | None = None
    """The lowest allowed level."""
    max: float | None = None
    """The highest allowed level."""
    min_lift: float | None = None
    """The lowest allowed lift over the baseline; -0.02 allows a loss of 2%."""
    max_lift: float | None = None
    """The highest allowed lift over the baseline."""


class _WithRanges(Settings):
    """What `[stress]` and `[tune]` both take."""

    ranges: dict[str, Range] = Field({})
    """Dotted keys, written straight in the table, each with `[low, high]` or a list of choices."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: object) -> object:
        if not isinstance(table, Mapping):
            return table
        ranges = dotted({key: value for key, value in table.items() if key not in cls.model_fields})
        for key in ranges:
            if not key.startswith(("world.", "policies.")):
                raise ValueError(unknown("key", key, [*cls.model_fields, "world.KEY", "policies.NAME.KEY"]))
        return {"ranges": ranges} | {key: table[key] for key in cls.model_fields if key in table}


class Stress(_WithRanges):
    """Assumptions to vary. With no ranges, the world's default stress ranges are tried."""

    scenarios: int = Field(16, ge=2, le=4096)
    """Points at which all of the ranges vary together. With a `model` that retrains, 4 unless given."""
    steps: int = Field(5, ge=2, le=100)
    """Points along each range alone, for flip points. With a `model` that retrains, 2 unless given."""
    runs: Runs = 16
    """Runs at each step. A scenario has a quarter as many. With a `model` that retrains, 2 unless given."""


class Tune(_WithRanges):
    """Policy settings to tune first, on other runs than those reported."""

    trials: int = Field(16, ge=2, le=4096)
    """Settings tried for each tuned policy, the written ones among them."""
    runs: Runs = 16
    """Runs for each trial. With a `model` that retrains, 2 unless given."""


class AbTest(Settings):
    """The A/B test to plan for the recommended policy."""

    shares: list[Annotated[float, Field(gt=0, le=0.5)]] = Field([0.1, 0.25, 0.5], max_length=20)
    """Shares of traffic for each arm. An empty list plans no test. For a `model` that retrains, it is `[0.5]`
    unless given."""
    power: float = Field(0.8, ge=0.5, lt=1)
    """The chance that a two-sided test at 5% finds the smallest useful lift."""
    runs: int = Field(64, ge=32, le=MAX_RUNS)
    """Simulated tests for each share. A log world takes no more than the study's runs."""
    visits_per_day: int | None = Field(None, ge=1, le=2**40)
    """All of your traffic, where the log is a sample of your users. Left out, it is the log's own rate, or
    the world's if that is higher."""


class Common(Settings):
    """What every study has."""

    format: Literal[1] = 1
    """The version of this file's format."""
    title: str | None = None
    """Heads the report. Left out, it is the file's name."""
    question: str = ""
    """What the study asks."""
    seed: int = Field(1, ge=0)
    """Decides every random draw."""
    runs: Runs = USUAL_RUNS
    """Paired runs of each policy. Left out, a comparison in a log world takes as few as 64, where more would
    not narrow its intervals. One with a `model` that retrains takes 16."""
    days: int = Field(60, ge=1, le=MAX_DAYS)
    """The length of a run."""
    world: AnyWorldSettings
    """The world."""

    other_keys = ("vary",)

    @property
    def played(self) -> Mapping[str, PolicySettings]:
        """The policies that serve the world's visits."""
        return {}

    @property
    def run_counts(self) -> list[int]:
        """The numbers of runs at which the study may stop."""
        return [self.runs]

    def asked_metrics(self) -> Metrics:
        return {}

    @model_validator(mode="after")
    def _world_has_the_metrics(self) -> Self:
        if gauges := _usual(self.world.usual_metrics()) | self.asked_metrics():
            vars(self)["world"] = self.world.model_copy(update={"gauges": gauges})
        return self

    @model_validator(mode="after")
    def _policies_know_the_columns(self) -> Self:
        for table in vars(self).keys() & {"policies", "loggers", "targets"}:
            policies = vars(self)[table].items()
            vars(self)[table] = {name: one.beside_log(self.world.log_columns) for name, one in policies}
        return self


def _usual(kinds: list[str]) -> Metrics:
    """These kinds, with their usual settings."""
    try:
        return validated(Metrics, kinds) if kinds else {}
    except InputError as error:
        raise ValueError(f"metrics.{error}") from None


class Study(Common):
    """A comparison of policies."""

    policies: dict[str, AnyPolicySettings] = Field(min_length=1, max_length=MAX_POLICIES)
    """The policies, by name."""
    baseline: str | None = None
    """The incumbent, over which lifts are counted. Left out, it is the first policy."""
    metric: str | None = None
    """What decides the verdict. Left out, it is the world's first metric."""
    metrics: Metrics = Field({})
    """Further metrics: a list of kinds, or a table for each. A kind that `metric` or `guardrails` names is
    added unasked."""
    useful_lift: float = Field(0.01, gt=0)
    """The smallest lift worth an A/B test."""
    max_runs: Runs | None = None
    """Double the runs, up to this many, until the verdict is clear. Intervals allow for interim analyses."""
    guardrails: dict[str, Guardrail] = Field({})
    """Bounds on other metrics, by metric."""
    stress: Stress | None = None
    """Ranges for assumptions."""
    tune: Tune | None = None
    """Ranges for policy settings."""
    ab_test: AbTest | None = None
    """Plan the A/B test. A log world does so unasked."""
    off_policy: bool = True
    """In a log world, also estimate each candidate, frozen, straight from the held-out pages."""
    make_log: dict[str, object] | None = None
    """A study of one policy, whose first run is logged and becomes `world.path`."""

    @property
    def played(self) -> Mapping[str, PolicySettings]:
        return self.policies

    @property
    def run_counts(self) -> list[int]:
        counts = [self.runs]
        while self.max_runs and counts[-1] < self.max_runs:
            counts.append(min(2 * counts[-1], self.max_runs))
        return counts

    @property
    def incumbent(self) -> str:
        return next(iter(self.policies)) if self.baseline is None else self.baseline

    def asked_metrics(self) -> Metrics:
        if self.world.actions != "items":
            if self.metrics:
                raise ValueError("metrics: further metrics need a world in which policies rank items")
            return {}
        named = [name for name in (self.metric, *self.guardrails) if name and name not in self.metrics]
        known = kinds("slatelab.metrics") if named else {}
        return _usual([name for name in named if name in known]) | self.metrics

    @model_validator(mode="after")
    def _world_knows_the_rankers(self) -> Self:
        files = [path for policy in self.policies.values() if (path := policy.score_file)]
        vars(self)["world"] = self.world.knowing(files)
        return self

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.incumbent not in self.policies:
            raise ValueError("baseline: " + unknown("policy", self.baseline, self.policies))
        for name, policy in self.policies.items():
            if policy.actions not in ("any", self.world.actions):
                raise ValueError(
                    f"policies.{name}: {policy.kind} chooses {policy.actions}, "
                    f"but a {self.world.kind} world needs a policy that chooses {self.world.actions}"
                )
        if self.max_runs is not None and self.max_runs < self.runs:
            raise ValueError(f"max_runs is {self.max_runs}, which is below runs, {self.runs}")
        if self.tune and not (
            self.tune.ranges and all(key.startswith("policies.") for key in self.tune.ranges)
        ):
            raise ValueError(
                'tune: give ranges for policies only, such as "policies.NAME.epsilon" = [0, 0.2]'
            )
        return self
