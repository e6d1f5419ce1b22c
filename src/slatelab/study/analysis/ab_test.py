"""Plans the A/B test: its error by day, from a log's own users or else by simulating it."""

from typing import NamedTuple

import numpy as np

from slatelab.policies.deploy import NamedPolicy
from slatelab.stats.interval import Interval
from slatelab.stats.power import LogNoise
from slatelab.stats.sampling import Sampling
from slatelab.study.analysis.comparison import Comparison, sampling_of
from slatelab.study.analysis.decision import first_day_for_good, running_mean
from slatelab.study.execution.requests import Request, Setup
from slatelab.study.execution.runner import Runner
from slatelab.study.file.settings import AbTest

LONGEST_DAYS = 3650
_WORLDS = 8  # of a synthetic kind, in each of which a test is repeated


class AbPlan(NamedTuple):
    """A number of days is None where no test of up to ten years has the power."""

    policy: str
    share: float  # of traffic, for each arm
    days: int | None  # to reach the power at the smallest useful lift
    visits: float  # in each arm by then, or else by the study's last day
    detectable_lift: float  # the smallest that has the power after the study's days
    expected_lift: Interval  # what the test would see by then, with the policy learning on this share
    power_at_expected: float
    days_at_expected: int | None  # to reach the power at that lift
    visits_per_day: float  # of all the traffic
    variance_from: str  # "users" or "visits" of the log, or "simulation"
    cuped: "Adjusted | None" = None


class Adjusted(NamedTuple):
    """The same, with each user's earlier behaviour as a covariate."""

    detectable_lift: float
    days: int | None
    days_at_expected: int | None


class _Forecast(NamedTuple):
    """Of a test with one share."""

    error: np.ndarray  # of its lift, by day
    lift: Interval
    visits_per_day: float
    variance_from: str
    cuped_share: np.ndarray | None = None  # of the variance, by day


def plan_ab_test(comparison: Comparison, policy: str, test: AbTest, runner: Runner) -> list[AbPlan]:
    study = comparison.study
    if not test.shares or not comparison.adds_up:
        return []
    is_slow = study.policies[policy].retrains and "shares" not in test.model_fields_set
    days, noise = np.arange(1, max(LONGEST_DAYS, study.days) + 1), comparison.world.noise(comparison.metric)
    plans = []
    for share in test.shares[-1:] if is_slow else test.shares:
        arguments = comparison, policy, share, test, days, runner
        forecast = _from_log(noise, *arguments) if noise else _simulated(*arguments)
        plans.append(_plan(comparison, policy, share, test.power, forecast))
    return plans


def _plan(comparison: Comparison, policy: str, share: float, power: float, forecast: _Forecast) -> AbPlan:
    from scipy.special import ndtr, ndtri

    study, critical = comparison.study, ndtri(0.975)
    lead, last = comparison.direction * forecast.lift.mean, study.days - 1

    def reach(error: np.ndarray) -> Adjusted:
        detectable = (critical + ndtri(power)) * error
        return Adjusted(
            detectable[last], *(first_day_for_good(detectable <= lift) for lift in (study.useful_lift, lead))
        )

    plain = reach(forecast.error)
    with np.errstate(divide="ignore", invalid="ignore"):
        chance = ndtr(lead / forecast.error[last] - critical)
    return AbPlan(
        policy,
        share,
        plain.days,
        share * forecast.visits_per_day * (plain.days or study.days),
        plain.detectable_lift,
        forecast.lift,
        chance,
        plain.days_at_expected,
        forecast.visits_per_day,
        forecast.variance_from,
        None if forecast.cuped_share is None else reach(forecast.error * np.sqrt(forecast.cuped_share)),
    )


def _from_log(
    noise: LogNoise,
    comparison: Comparison,
    policy: str,
    share: float,
    test: AbTest,
    days: np.ndarray,
    runner: Runner,
) -> _Forecast:
    """More traffic than the log's is taken to come from more users."""
    study, lift = comparison.study, comparison.lift(policy)
    traffic = comparison.visits_per_day
    error = np.sqrt(2 * noise.plain.variance(days) * noise.visits_per_day / (share * traffic))
    names, served = (policy, comparison.baseline), share * traffic / comparison.simulated_per_day
    if served < 1 and any(study.policies[name].learns for name in names):
        setup, runs = Setup(study.world, study.seed, study.days), min(test.runs, comparison.runs)
        static = comparison.world.stage_of(study.seed, 0, study.days).static
        moved = [name for name in names if study.policies[name].learns or not static]  # by a smaller share
        requests = [Request(setup, NamedPolicy(n, study.policies[n], (0.0, served)), runs) for n in moved]
        samples = {
            **comparison.samples,
            **dict(zip(moved, runner.samples(requests, "A/B test"), strict=True)),
        }
        (ours, theirs), metric = (samples[name] for name in names), comparison.metric
        expected = ours.expected[metric][:runs], theirs.expected[metric][:runs]
        lift = sampling_of(comparison.world, runs).lift(
            ours.overall[metric][:runs], theirs.overall[metric][:runs], 1, expected
        )
    source = "visits" if noise.cuped is None else "users"
    return _Forecast(error, lift, traffic, source, noise.cuped_share(days))


def _simulated(
    comparison: Comparison, policy: str, share: float, test: AbTest, days: np.ndarray, runner: Runner
) -> _Forecast:
    """The error is the spread over tests in one world. Each arm serves, and learns from, its own users."""
    study, worlds = comparison.study, comparison.study.world.instances(_WORLDS)
    runs = -(-test.runs // len(worlds))
    requests = [
        Request(
            Setup(world, study.seed + index, study.days), NamedPolicy(name, study.policies[name], span), runs
        )
        for name, span in ((policy, (0.0, share)), (comparison.baseline, (1 - share, 1.0)))
        for index, world in enumerate(worlds)
    ]
    means = [running_mean(samples, comparison.metric) for samples in runner.samples(requests, "A/B test")]
    ours, theirs = np.reshape(means, (2, len(worlds), runs, study.days))
    sampling = sampling_of(comparison.world, runs)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = np.mean(
            [
                sampling.noise(a - b * a.mean(axis=0) / b.mean(axis=0)) / b.mean(axis=0) ** 2
                for a, b in zip(ours, theirs, strict=True)
            ],
            axis=0,
        )
    if len(worlds) == 1:
        lift = sampling.lift(ours[0, :, -1], theirs[0, :, -1])
    else:
        lift = Sampling().lift(ours[..., -1].mean(axis=1), theirs[..., -1].mean(axis=1))
    returning = comparison.world.stage_of(study.seed, 0, study.days).briefing.users > 0
    traffic = comparison.visits_per_day
    variance = _continued(variance, days, returning) * comparison.simulated_per_day / traffic
    return _Forecast(np.sqrt(variance), lift, traffic, "simulation")


def _continued(variance: np.ndarray, days: np.ndarray, returning: bool) -> np.ndarray:
    """Past the study's days, one part goes on falling as 1 / days. The part from unlike users stays."""
    last, middle, lasting = len(variance), (len(variance) + 1) // 2, 0.0
    if returning and middle < last:
        lasting = (last * variance[-1] - middle * variance[middle - 1]) / (last - middle)
        lasting = np.clip(lasting, 0, variance[-1])
    return np.append(variance, lasting + (variance[-1] - lasting) * last / days[last:])
