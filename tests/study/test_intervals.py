import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.stats import binomtest

from slatelab.stats.interval import Interval
from slatelab.stats.sampling import Sampling
from slatelab.study.analysis.comparison import sampling_of
from slatelab.worlds.contract import World

STUDIES = 4000  # along the second axis


def covered(interval, truth):
    return (interval.low <= truth) & (truth <= interval.high)


def test_a_mean_has_students_interval():
    values = np.random.default_rng(0).normal(size=9)
    assert Sampling().mean(values)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_lifts_cover_jointly_and_would_not_one_by_one():
    rng = np.random.default_rng(1)
    baseline, *candidates = 2 + rng.normal(0, 0.3, (30, STUDIES)) + rng.normal(0, 0.1, (6, 30, STUDIES))

    def coverage(jointly):
        lifts = [Sampling().lift(1.2 * candidate, baseline, jointly) for candidate in candidates]
        return np.all([covered(lift, 0.2) for lift in lifts], axis=0).mean()

    assert 0.94 < coverage(5) < 0.975
    assert coverage(1) < 0.87


@pytest.mark.parametrize("noise", [0.01, 0.1, 0.25])
def test_a_fitted_worlds_interval_is_the_posteriors_without_the_run_noise(noise):
    rng, draws = np.random.default_rng(2), np.repeat(np.arange(100), 4)
    values = rng.normal(0, 0.1, (100, STUDIES))[draws] + rng.normal(0, noise, (400, STUDIES))
    interval, truth = Sampling(draws).mean(values), rng.normal(0, 0.1, STUDIES)
    assert covered(interval, truth).mean() == pytest.approx(0.95, abs=0.015)
    needed = np.quantile(np.abs(interval.mean - truth), 0.95)
    assert np.mean(interval.high - interval.mean) < 1.1 * needed
    assert covered(Sampling().mean(values), truth).mean() < 0.3


@given(st.floats(0.01, 100), st.sampled_from([-1, 1]))
def test_a_lift_ignores_scale_and_is_positive_for_a_rise(scale, sign):
    baseline = sign * np.array([1.0, 1.2, 0.9, 1.1])
    lift = Sampling().lift(scale * (baseline + 0.105), scale * baseline)
    assert lift.mean == pytest.approx(0.1)
    assert 0 < lift.low < lift.high


def test_what_runs_cannot_say_is_not_a_number():
    assert np.isnan(Sampling().lift(np.ones(3), np.zeros(3))).all()
    assert np.isnan(Sampling().mean(np.ones(1)).low)


def test_a_count_cannot_lose_more_than_everything():
    assert Sampling().lift(np.array([0.0, 0.1, 3.0]), np.ones(3)).low == -1
    assert Sampling().lift(np.array([-1.0, 0.1, 3.0]), np.ones(3)).low < -1


class Uncertain:
    uncertain, draw_of = True, World.draw_of


@pytest.mark.parametrize("runs", [2, 16, 20, 40, 64, 200])
def test_a_fitted_worlds_interval_holds_for_any_number_of_runs(runs):
    rng, sampling = np.random.default_rng(3), sampling_of(Uncertain(), runs)
    values = rng.normal(0, 0.1, (runs, STUDIES))[sampling.draws] + rng.normal(0, 0.1, (runs, STUDIES))
    assert covered(sampling.mean(values), rng.normal(0, 0.1, STUDIES)).mean() > 0.92


@pytest.mark.parametrize("runs", [32, 64, 200])
def test_run_noise_cannot_hide_the_posterior_and_expected_values_see_through_it(runs):
    rng, sampling = np.random.default_rng(4), sampling_of(Uncertain(), runs)
    expected = rng.normal(0, 0.1, (runs, STUDIES))[sampling.draws]
    values, truth = expected + rng.normal(0, 0.25, (runs, STUDIES)), rng.normal(0, 0.1, STUDIES)
    plain, helped = sampling.mean(values), sampling.mean(values, expected=expected)
    assert covered(plain, truth).mean() > 0.92
    assert covered(helped, truth).mean() == pytest.approx(0.95, abs=0.015)
    assert np.std(helped.high - helped.mean) < 0.6 * np.std(plain.high - plain.mean)


@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (0, 16), (3, 16), (16, 16), (190, 200)])
def test_a_share_has_wilsons_interval(successes, trials):
    share = Interval.of_share(successes, trials)
    assert share[1:] == pytest.approx(binomtest(successes, trials).proportion_ci(method="wilson"))
    assert 0 <= share.low <= share.mean <= share.high <= 1
