"""The two-level and neural policies, and the storefront's part of the report."""

import numpy as np
import pytest

import slatelab
from slatelab.errors import InputError
from slatelab.policies import hierarchical, neural_linear
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.policies.linear import network
from slatelab.report.sections.storefront_learning import visits_to_learn
from slatelab.worlds.storefront import SETTINGS
from slatelab.worlds.storefront.shoppers import REWARD
from tests.playing import play_run

NEURAL = {"kind": "neural_linear", "logging_visits": 4000}


@pytest.fixture(scope="module")
def run():
    objectives = {"margin": ["premium", "private_label"], "volume": ["budget"]}
    policies = {
        "two_levels": hierarchical.SETTINGS(kind="hierarchical", objectives=objectives),
        "neural": neural_linear.SETTINGS(**NEURAL),
    }
    return play_run(SETTINGS().load(), policies, seed=1, run=0, draw=0, days=10)


def test_the_hierarchy_keeps_to_its_objectives_and_learns_at_both_levels(run):
    details = run["two_levels"].details
    assert np.flatnonzero(details["window_choices"].sum(axis=0)).tolist() == [2, 4, 5]
    assert details["final_choices"][1:3].argmax(axis=1).tolist() == [2, 4]


def test_neural_linear_pays_for_its_log_and_then_learns(run):
    details = run["neural"].details
    assert details["window_choices"][:20].sum(axis=0) == pytest.approx(np.full(8, 500), abs=4 * 21)
    assert details["window_regret"][40:].sum() / 10 < 0.5 * details["window_regret"][:20].sum() / 20
    assert (details["held_out_r2"] > 0.1).all()


def test_in_an_ab_test_the_network_trains_on_the_visits_that_its_arm_serves(monkeypatch):
    trained = []
    monkeypatch.setattr(neural_linear, "train", lambda *log: trained.append(log[2]) or network.train(*log))
    stage = SETTINGS().load().stage(1, 0, 0, 10)
    driver = deploy(stage, NamedPolicy("neural", neural_linear.SETTINGS(**NEURAL, epochs=1), (0.0, 0.1)))
    driver.play(NEURAL["logging_visits"])
    arm = driver.run.tally
    assert len(trained[0]) == arm.visits.sum() == pytest.approx(400, abs=4 * 19)
    assert trained[0].sum() == pytest.approx(arm.outcomes[..., REWARD].sum())


def test_a_log_longer_than_the_run_is_refused():
    with pytest.raises(InputError, match="logging_visits is 4,000, and a run has only 2,000"):
        deploy(SETTINGS().load().stage(1, 0, 0, 2), NamedPolicy("neural", neural_linear.SETTINGS(**NEURAL)))


def test_the_networks_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=shape) for shape in ((4, 5), (6, 4), (5, 2))]
    x, arms, rewards = rng.normal(size=(9, 3)), rng.integers(2, size=9), rng.normal(size=9)
    slopes = [np.empty_like(layer) for layer in layers]
    network.backward(layers, x, arms, rewards, slopes)

    def loss():
        return np.mean((network.forward(layers, x)[-1][np.arange(9), arms] - rewards) ** 2)

    for layer, slope in zip(layers, slopes, strict=True):
        for entry in np.ndindex(layer.shape):
            before = loss()
            layer[entry] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slope[entry], rel=1e-3, abs=1e-3)


def test_the_network_learns_a_curve_and_its_encoder_computes_the_same_features():
    rng = np.random.default_rng(0)
    x, arms = rng.normal(50, 10, size=(2000, 2)), rng.integers(2, size=2000)
    truth = 100 * abs(x - 50)
    layers = network.train(x, arms, truth[np.arange(2000), arms], [16, 8, 2], 60, 0.01, rng)
    assert np.mean((network.forward(layers, x)[-1] - truth) ** 2) < 0.02 * truth.var()
    encoder = network.Encoder.of(layers, np.arange(2))
    network.encode(encoder, x[0])
    assert encoder.code == pytest.approx([*network.forward(layers, x[0])[-2], 1], abs=1e-4)


def test_visits_to_learn_ignores_an_early_fluke():
    rewards = np.array([5, 9.6, 7, 8, 9.7, 10])
    assert visits_to_learn(rewards, 10, 100 * np.arange(7)) == 500


def test_a_grid_study_draws_every_diagnostic():
    study = {
        "runs": 2,
        "days": 1,
        "world": {"kind": "storefront", "visits_per_day": 300, "products": 300},
        "policies": {"static": {"kind": "template", "template": "premium"}, "$x$": {"kind": "linucb"}},
        "vary": {"policies.$x$.ridge": [0.1, 1.0], "policies.$x$.alpha": [1.0]},
    }
    figures = slatelab.run(study, workers=1).figures
    assert {"final-grid", "final-runs", "template-shares", "regret", "covariance"} <= figures.keys()
