import numpy as np
import pytest

from slatelab.engine.kernels import compiled
from slatelab.stats.shrinkage import ShrunkRates, smoothed_rate


def test_a_smoothed_rate_is_the_same_compiled():
    @compiled
    def in_a_kernel(clicks, trials):
        return smoothed_rate(clicks, trials, 0.2)

    assert in_a_kernel(3.0, 7.0) == pytest.approx(0.4)
    assert smoothed_rate(np.array([0, 3]), np.array([0, 7]), 0.2) == pytest.approx([0.2, 0.4])
    assert smoothed_rate(3.0, 7.0, 0.2, weight=5) == pytest.approx(4 / 12)


def beta_binomial(rng, units):
    truth, unit = rng.beta(4, 16, units), np.repeat(np.arange(units), rng.integers(0, 60, units))
    clicks = rng.random(len(unit)) < truth[unit]
    return (
        truth,
        np.bincount(unit, clicks, units),
        ShrunkRates.of(clicks * 1.0, np.ones(len(unit)), unit, units),
    )


def test_rates_match_the_beta_posterior_whose_prior_they_were_not_told():
    _, clicks, rates = beta_binomial(np.random.default_rng(0), 20_000)
    assert rates.mean == pytest.approx((clicks + 4) / (rates.trials + 20), abs=0.005)
    assert rates.between == pytest.approx(0.2 * 0.8 / 21, rel=0.04)


def test_draws_lie_as_far_from_the_mean_as_the_truth_does():
    truth, _, rates = beta_binomial(rng := np.random.default_rng(1), 20_000)
    drawn = rates.draw(rng)
    assert drawn.min() >= 0
    assert np.std(drawn - rates.mean) == pytest.approx(np.std(truth - rates.mean), rel=0.04)


def test_signed_amounts_with_uneven_trials_match_the_normal_posterior():
    rng, units = np.random.default_rng(2), 5000
    unit, trials = rng.integers(units, size=30_000), rng.integers(0, 5, 30_000) * 1.0
    amounts = rng.normal(rng.normal(-1, 0.5, units)[unit] * trials, 2 * np.sqrt(trials))
    rates, strength = ShrunkRates.of(amounts, trials, unit, units), (2 / 0.5) ** 2
    exact = (np.bincount(unit, amounts, units) - strength) / (rates.trials + strength)
    assert rates.mean == pytest.approx(exact, abs=0.06)
    assert rates.draw(rng).mean() == pytest.approx(-1, abs=0.05)


@pytest.mark.parametrize(("amounts", "unit"), [([3], [0]), ([2, 2, 2], [0, 1, 1]), ([0, 1], [0, 1])])
def test_the_thinnest_data_give_finite_draws(amounts, unit):
    rates = ShrunkRates.of(np.array(amounts, float), np.ones(len(unit)), np.array(unit), 3)
    assert rates.mean[2] == pytest.approx(np.mean(amounts))
    assert np.isfinite(rates.draw(np.random.default_rng(0))).all()
