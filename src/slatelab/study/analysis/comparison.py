"""The comparison of a cell's policies: levels, lifts, guardrails, groups and the winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from slatelab.metrics.total_regret import CURVE, STEPS
from slatelab.stats.interval import UNKNOWN, Interval
from slatelab.stats.sampling import Sampling
from slatelab.study.execution.samples import Samples
from slatelab.study.file.settings import Study
from slatelab.worlds.contract import World

_MOST_UNSUPPORTED = 1 / 3  # of a winner's exposure, beyond the baseline's


Status = Literal["holds", "unclear", "broken"]


class GuardrailCheck(NamedTuple):
    policy: str
    metric: str
    rule: str  # min, max, min_lift or max_lift
    bound: float
    value: Interval
    status: Status


class GroupLift(NamedTuple):
    policy: str
    dimension: str
    group: str
    lift: Interval
    loses: bool


def sampling_of(world: World, runs: int, analyses: int = 1) -> Sampling:
    """Each of the interim analyses gets an equal part of the error rate."""
    draws = np.array([world.draw_of(run) for run in range(runs)]) if world.uncertain else None
    return Sampling(draws, 0.05 / analyses)


@dataclass(frozen=True)
class Comparison:
    study: Study
    world: World
    samples: dict[str, Samples]
    analyses: int = 1
    objection: str | None = None  # from outside the simulation

    @staticmethod
    def of(study: Study, world: World, samples: Sequence[Samples], analyses: int = 1) -> "Comparison":
        return Comparison(study, world, dict(zip(study.policies, samples, strict=True)), analyses)

    @property
    def metric(self) -> str:
        return self.study.metric or next(iter(self.world.metrics))

    @property
    def baseline(self) -> str:
        return self.study.incumbent

    @property
    def candidates(self) -> list[str]:
        return [name for name in self.samples if name != self.baseline]

    @property
    def direction(self) -> int:
        """1 where more of the metric is better, else -1."""
        return 1 if self.world.metrics[self.metric].higher_is_better else -1

    @property
    def adds_up(self) -> bool:
        """Whether the metric is made of what each day brings."""
        is_daily = self.metric in self.samples[self.baseline].daily
        return is_daily and not self.world.metrics[self.metric].is_state

    @property
    def runs(self) -> int:
        return len(self.values(self.baseline))

    @property
    def simulated_per_day(self) -> float:
        daily = self.samples[self.baseline].daily
        return float(daily["visits"].mean() if "visits" in daily else self.world.real_per_day or 0)

    @property
    def visits_per_day(self) -> float:
        """The real traffic, of which a study may simulate a part."""
        stated = self.study.ab_test and self.study.ab_test.visits_per_day
        return stated or self.world.real_per_day or self.simulated_per_day

    @cached_property
    def sampling(self) -> Sampling:
        return sampling_of(self.world, self.runs, self.analyses)

    def values(self, policy: str, metric: str | None = None) -> np.ndarray:
        return self.samples[policy].overall[metric or self.metric]

    @cached_property
    def distrusted(self) -> dict[str, str]:
        """The policies that get no figures, each with the reason."""
        reasons, policies = self.world.distrusted, self.study.policies
        return {
            name: reasons[p.score_file]
            for name, p in policies.items()
            if p.score_file and p.score_file in reasons
        }

    def has_lift(self, policy: str, over: str | None = None) -> bool:
        return not (self.world.unsound or {policy, over or self.baseline} & self.distrusted.keys())

    def expected(self, policy: str, metric: str | None = None) -> np.ndarray:
        """The values, without the luck of the clicks where the world can take that out."""
        return self.samples[policy].expected.get(metric or self.metric, self.values(policy, metric))

    def level(self, policy: str, metric: str | None = None) -> Interval:
        values, (least, most) = self.values(policy, metric), self.world.metrics[metric or self.metric].bounds
        level = self.sampling.mean(values, expected=self.expected(policy, metric))
        level = level._replace(low=np.maximum(level.low, least), high=np.minimum(level.high, most))
        return UNKNOWN if policy in self.distrusted else level

    def lift(self, policy: str, over: str | None = None, metric: str | None = None) -> Interval:
        """The intervals of all the candidates hold together."""
        if not self.has_lift(policy, over := over or self.baseline):
            return UNKNOWN
        expected = self.expected(policy, metric), self.expected(over, metric)
        ours, theirs = self.values(policy, metric), self.values(over, metric)
        return self.sampling.lift(ours, theirs, len(self.candidates), expected)

    def lead(self, policy: str, over: str | None = None) -> Interval:
        """The lift, signed so that positive is better. Over a level of 0, it is the plain difference."""
        ours, theirs = self.values(policy), self.values(over or self.baseline)
        if theirs.mean() == 0:
            return self.sampling.mean(ours - theirs, len(self.candidates)).times(self.direction)
        return self.lift(policy, over).times(self.direction)

    @cached_property
    def guardrails(self) -> list[GuardrailCheck]:
        checks = []
        for policy in self.samples:
            for metric, guardrail in self.study.guardrails.items():
                for rule, bound in guardrail.model_dump(exclude_none=True).items():
                    if policy == self.baseline and "lift" in rule:
                        continue
                    value = self.lift(policy, metric=metric) if "lift" in rule else self.level(policy, metric)
                    sign = 1 if rule.startswith("min") else -1
                    room = Interval(*(part - bound for part in value)).times(sign)
                    status: Status = "holds" if room.low >= 0 else "broken" if room.high < 0 else "unclear"
                    checks.append(GuardrailCheck(policy, metric, rule, bound, value, status))
        return checks

    @property
    def breaches(self) -> list[GuardrailCheck]:
        """The broken guardrails that rule a candidate out. The baseline is never ruled out."""
        return [c for c in self.guardrails if c.status == "broken" and c.policy != self.baseline]

    @cached_property
    def contenders(self) -> list[str]:
        """Best first: all but oracles, guardrail breakers and the distrusted."""
        barred = {check.policy for check in self.breaches} | self.distrusted.keys() - {self.baseline}
        names = [
            name for name, policy in self.study.policies.items() if not policy.oracle and name not in barred
        ]
        return sorted(names, key=lambda name: -self.direction * self.values(name).mean())

    @cached_property
    def leaders(self) -> list[str]:
        """The contenders that the best does not beat beyond the intervals."""
        if self.contenders[:1] == [self.baseline]:  # by the intervals that are shown
            return [name for name in self.contenders if not self.lead(name).high < 0]
        return [name for name in self.contenders if not self.lead(self.contenders[0], name).low > 0]

    @cached_property
    def withheld(self) -> str | None:
        """Why the world allows no verdict."""
        reason = self.world.unsound or self.world.withheld or self.objection
        if not (reason or any(map(self.has_lift, self.candidates))):
            reason = next(iter(self.distrusted.values()), None)
        return reason or self._unsupported_lead()

    def _unsupported_lead(self) -> str | None:
        if not self.world.extrapolates or not self.contenders:
            return None
        best = self.contenders[0]
        ours, theirs = (self.values(name, "unsupported").mean() for name in (best, self.baseline))
        if ours - theirs <= _MOST_UNSUPPORTED:
            return None
        return (
            f"The lead of {best} rests on a prior: {ours:.0%} of its exposure is of items that the log "
            f"barely knows, against {theirs:.0%} for {self.baseline}. Log some random pages, or narrow the "
            "candidates with world.reorder_only or world.candidates."
        )

    @property
    def winner(self) -> str | None:
        clear = len(self.leaders) == 1 and len(self.contenders) > 1 and not self.withheld
        return self.leaders[0] if clear else None

    @cached_property
    def regret_curves(self) -> dict[str, tuple[np.ndarray, Interval]]:
        """By policy, where it was measured: counts of visits, and the total regret after each."""
        return {
            name: (one.details[STEPS][0].astype(int), self.sampling.mean(one.details[CURVE]))
            for name, one in self.samples.items()
            if CURVE in one.details
        }

    def group_levels(self, policy: str, metric: str) -> Interval:
        return self.sampling.ratio(self._group_sums(policy, metric), self.samples[policy].grouped["visits"])

    @cached_property
    def group_lifts(self) -> list[GroupLift]:
        """The intervals of one policy's groups hold together."""
        if self.metric not in self.samples[self.baseline].grouped:
            return []
        rows, groups = [], self.world.groups
        for policy in filter(self.has_lift, self.candidates):
            ours, theirs = (self._group_sums(name, self.metric) for name in (policy, self.baseline))
            lifts = self.sampling.lift(ours, theirs, jointly=len(groups))
            for index, (dimension, group) in enumerate(groups):
                lift = lifts.at(index)
                rows.append(
                    GroupLift(policy, dimension, group, lift, bool(lift.times(self.direction).high < 0))
                )
        return rows

    def _group_sums(self, policy: str, metric: str) -> np.ndarray:
        grouped = self.samples[policy].grouped
        return np.where(grouped["visits"] > 0, grouped[metric] * grouped["visits"], 0.0)
