"""A second opinion on a fitted world: its frozen candidates, scored straight from the held-out pages."""

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from slatelab.errors import InputError
from slatelab.policies.deploy import NamedPolicy
from slatelab.policies.logged import LoggedSettings
from slatelab.stats.interval import Interval
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.execution.requests import Request, Setup
from slatelab.study.execution.runner import Runner
from slatelab.worlds.log.settings import LogSettings

if TYPE_CHECKING:
    from slatelab.worlds.log.world import LogWorld

_VISITS = 5000  # in a run of a frozen policy


class CrossCheck(NamedTuple):
    """Lifts in clicks over the incumbent's own pages."""

    policy: str
    simulated: Interval
    estimated: Interval | None  # doubly robust; None where the log does not allow it
    warnings: list[str]  # why the estimate is missing, or not to be relied on

    @property
    def disagrees(self) -> bool:
        """The two intervals have nothing in common."""
        other = self.estimated
        return other is not None and bool(other.high < self.simulated.low or other.low > self.simulated.high)

    def summary(self) -> dict[str, object]:
        """With the keys of result.json."""
        return {"doubts" if key == "warnings" else key: value for key, value in self._asdict().items()}


def objection(checks: list[CrossCheck]) -> str | None:
    """A reason to name no winner: a sound estimate from the log has the other sign than the simulator's."""
    for check in checks:
        if check.estimated and not check.warnings and check.estimated.high < 0 < check.simulated.low:
            return (
                f"The fitted world gives frozen {check.policy} a lift of {check.simulated.mean:+.0%}, but "
                f"the held-out pages give it {check.estimated.mean:+.0%}. Try another click model."
            )
    return None


def cross_check(comparison: Comparison, runner: Runner) -> list[CrossCheck]:
    study = comparison.study
    frozen = {
        name: taught
        for name, policy in study.policies.items()
        if name not in comparison.distrusted and (taught := policy.as_taught_by_log())
    }
    if not (frozen and isinstance(study.world, LogSettings)):
        return []
    world = cast("LogWorld", comparison.world)
    if not world.held_out.pages or world.unsound:
        return []
    if world.held_out.propensity is None and not world.fitted.impersonal:
        return []  # the log's frequencies are not the propensities of an incumbent that knows the visitor
    days = min(study.days, -(-_VISITS // world.traffic.per_day))
    policies = [
        NamedPolicy("logged", LoggedSettings(kind="logged")),
        *(NamedPolicy(*entry) for entry in frozen.items()),
    ]
    requests = [Request(Setup(study.world, study.seed, days), policy, comparison.runs) for policy in policies]
    logged, *clicks = (samples.overall["clicks"] for samples in runner.samples(requests, "frozen policies"))
    return [
        CrossCheck(policy.name, comparison.sampling.lift(ours, logged), *_estimate(world, policy, study.seed))
        for policy, ours in zip(policies[1:], clicks, strict=True)
    ]


def _estimate(world: "LogWorld", policy: NamedPolicy, seed: int) -> tuple[Interval | None, list[str]]:
    from slatelab.estimate.off_policy.frozen import frozen_target
    from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
    from slatelab.estimate.off_policy.options import EvaluateOptions
    from slatelab.estimate.off_policy.scoring import score_target
    from slatelab.logs.log import Pairs

    split, stage = world.fitted.evidence.split, world.held_out_stage(seed)
    pairs = Pairs(split.query, split.item, split.held_out.pair, split.starts)
    source = "estimated" if world.held_out.propensity is None else "auto"
    try:
        logger = LoggingPolicy.of(
            world.held_out, "page" if world.settings.reorder_only else "query", source, pairs
        )
        if logger.contradiction:
            raise InputError(f"{world.held_out.name}: {logger.contradiction}")
        if logger.slots != stage.briefing.slots or not (stage.briefing.whole_queries or logger.reorders):
            return None, ["The study's slate or candidates are not the log's."]
        target = frozen_target(stage, policy, logger, 0, -1)[0]
        found = score_target(logger, target, EvaluateOptions(reward="click"), ["dr"])
    except InputError as error:
        return None, [str(error)]
    own = 1 + (world.random_pages.mean if world.random_pages else 0)  # the baseline has no random pages
    lift = (
        Interval(*((1 + np.array(found.lifts["dr"], float)) * own - 1).clip(-1)) if found.supported else None
    )
    guessed = ["The log has no propensities, so they are its own frequencies."] * (
        logger.source == "estimated"
    )
    return lift, [*found.warnings[:1], *guessed]
