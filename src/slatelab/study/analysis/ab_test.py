"""Plans the A/B test by simulating it: each arm serves, and learns from, its own share of the traffic."""

from typing import NamedTuple

import numpy as np

from slatelab.policies.deploy import NamedPolicy
from slatelab.stats.interval import Interval
from slatelab.study.analysis.comparison import Comparison, sampling_of
from slatelab.study.analysis.decision import first_day_for_good, running_mean
from slatelab.study.execution.requests import Request, Setup
from slatelab.study.execution.runner import Runner
from slatelab.study.file.settings import AbTest


class AbPlan(NamedTuple):
    policy: str
    share: float  # of traffic, for each arm
    days: int | None  # to reach the power at the smallest useful lift; None if the study's days are too few
    visits: float  # in each arm by then, or by the study's last day, like the rest
    detectable_lift: float  # the smallest lift that has the power
    expected_lift: Interval  # what the test would see, with the policy learning on this share
    power_at_expected: float
    days_at_expected: int | None  # to reach the power at the lift that the test would see


def plan_ab_test(comparison: Comparison, policy: str, test: AbTest, runner: Runner) -> list[AbPlan]:
    """A test's error is the spread of its result over simulated tests, so unlike users and learning count."""
    from scipy.special import ndtr, ndtri

    study, metric = comparison.study, comparison.metric
    if metric not in comparison.samples[policy].daily:
        return []
    setup = Setup(study.world, study.seed, study.days)
    requests = [
        Request(setup, NamedPolicy(name, study.policies[name], span), test.runs)
        for share in test.shares
        for name, span in ((policy, (0.0, share)), (comparison.baseline, (1 - share, 1.0)))
    ]
    samples = runner.samples(requests, "A/B test")
    sampling, critical = sampling_of(comparison.world, test.runs), ndtri(0.975)
    plans = []
    for share, treated, control in zip(test.shares, samples[::2], samples[1::2], strict=True):
        ours, theirs = running_mean(treated, metric), running_mean(control, metric)
        lift = sampling.lift(ours, theirs)
        with np.errstate(divide="ignore", invalid="ignore"):
            error = np.sqrt(sampling.noise(ours - theirs * (1 + lift.mean))) / np.abs(theirs.mean(axis=0))
            power = ndtr(comparison.direction * lift.mean / error - critical)
        detectable = (critical + ndtri(test.power)) * error
        days = first_day_for_good(detectable <= study.useful_lift)
        last = (days or study.days) - 1
        visits = (
            treated.daily["visits"][:, : last + 1].sum(axis=1).mean() if "visits" in treated.daily else np.nan
        )
        expected = lift.at(last), power[last], first_day_for_good(power >= test.power)
        plans.append(AbPlan(policy, share, days, visits, detectable[last], *expected))
    return plans
