"""The defaults that scale themselves, and the classes that serve them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slatelab.errors import InputError
from slatelab.policies.linear import LinearGreedy, LinearThompson, LinUCB, load

KINDS = [LinUCB, LinearThompson, LinearGreedy]


def clicks(seed, rounds=5000, rate=0.5, effect=0.15):
    """Contexts, and each of 8 arms' chance of a click and its outcome."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.uniform(-1, 1, (rounds, 9)), np.ones(rounds)])
    rates = (rate + x @ rng.normal(0, effect / 2, (10, 8))).clip(0, 1)
    return x, rates, 1.0 * (rng.random(rates.shape) < rates)


@pytest.mark.parametrize("kind", KINDS)
def test_units_of_reward_and_of_features_change_no_choice(kind):
    x, _, rewards = clicks(0)
    rewards *= np.random.default_rng(0).lognormal(size=rewards.shape)
    chosen = kind(8, 10).replay(x, rewards)
    assert np.array_equal(chosen, kind(8, 10).replay(x, 100 * rewards))
    assert np.array_equal(chosen, kind(8, 10).replay(x, 1e-6 * rewards + 1e-3))
    assert np.array_equal(chosen, kind(8, 10).replay(x * np.logspace(-4, 5, 10) + 1e3, rewards))


@pytest.mark.parametrize(("rate", "effect"), [(0.5, 0.15), (0.3, 0.05), (0.5, 0.4)])
def test_defaults_come_within_3_percent_of_the_best_alpha_on_clicks(rate, effect):
    problems = [clicks(seed, 10_000, rate, effect) for seed in range(12)]

    def earned(kind, **settings):
        chosen = [kind(8, 10, **settings).replay(x, rewards) for x, _, rewards in problems]
        return np.mean([p[np.arange(len(p)), arms] for (_, p, _), arms in zip(problems, chosen, strict=True)])

    best = max(earned(LinUCB, ridge=1, alpha=alpha) for alpha in (0.03, 0.1, 0.2, 0.4, 1))
    assert min(earned(LinUCB), earned(LinearThompson)) > 0.97 * best


def test_noisier_contexts_get_wider_posteriors():
    rng = np.random.default_rng(0)
    loud = rng.integers(2, size=8000)
    policy = LinearThompson(1, 1)
    policy.update(loud[:, None], np.zeros(8000), rng.normal(0, 1 + loud))
    assert policy.predict([[0], [1]])[1][:, 0] == pytest.approx(np.array([1, 2]) / np.sqrt(4000), rel=0.1)


def test_forgetting_follows_a_change_of_best_arm():
    rng = np.random.default_rng(0)
    x, rewards = (
        rng.normal(size=(8000, 2)),
        rng.normal(np.repeat([[1, -1], [-1, 0]], [7000, 1000], axis=0), 0.5),
    )
    assert LinUCB(2, 2, half_life=100).replay(x, rewards)[-500:].mean() > 0.9
    assert LinUCB(2, 2).replay(x, rewards)[-500:].mean() < 0.1


@given(st.integers(0, 1000), st.sampled_from([0.0, 1e-9, 1.0]), st.sampled_from([None, 1.0, 30.0]))
def test_degenerate_data_leave_predictions_finite(seed, noise, half_life):
    rng = np.random.default_rng(seed)
    x = np.eye(3)[rng.integers(3, size=600)][:, [0, 0, 1, 2]] * [1, 1, 0, 1e6]
    policy = LinUCB(3, 4, half_life=half_life)
    policy.replay(x, x[:, :1] * rng.integers(2, size=3) + noise * rng.normal(size=(600, 3)))
    assert np.isfinite(policy.predict(x)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_policy_goes_on_as_the_original_does(kind, tmp_path):
    x, _, rewards = clicks(0, 600)
    original = kind(8, 10, seed=3, half_life=500)
    for context, earned in zip(x[:300], rewards, strict=False):
        arm = original.select(context)
        original.update(context, arm, earned[arm])
    original.save(tmp_path / "policy")
    copy = load(tmp_path / "policy")
    assert type(copy) is kind
    assert np.array_equal(copy.select(x), original.select(x))
    assert np.array_equal(copy.replay(x, rewards), original.replay(x, rewards))


def test_an_added_arm_is_tried_and_adopted():
    x, _, rewards = clicks(0)
    policy = LinUCB(7, 10)
    policy.replay(x, rewards[:, :7])
    policy.add_arm()
    assert np.mean(policy.replay(x, np.column_stack([rewards[:, :7], np.ones(5000)])) == 7) > 0.8


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda p: LinUCB(2, 2, ridge=0), "ridge"),
        (lambda p: LinUCB(2, 2, alpah=1), "did you mean 'alpha'"),
        (lambda p: LinUCB(0, 2), "arms is 0"),
        (lambda p: LinUCB(1000, 10_000), "need over 4 GB"),
        (lambda p: p.select([1, 2, 3]), r"shape \(1, 3\); expected \(1, 2\)"),
        (lambda p: p.select(["a", "b"]), "must be numbers"),
        (lambda p: p.update([[1, 2], [1, np.nan]], [0, 0], [1, 1]), r"contexts\[1, 1\] is nan"),
        (lambda p: p.update([1, 2], 0, np.inf), r"rewards\[0\] is inf"),
        (lambda p: p.update([[1, 2], [1, 2]], [0, 2], [1, 1]), "no arm 2"),
        (lambda p: p.update([1, 2], 0.5, 1), "no arm 0.5"),
        (lambda p: load(__file__), "not a policy"),
    ],
)
def test_bad_input_is_refused_and_teaches_nothing(call, cause):
    policy = LinUCB(2, 2, ridge=1)
    with pytest.raises(InputError, match=cause):
        call(policy)
    assert not policy.predict([1, 2])[0].any()
