import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slatelab.errors import InputError
from slatelab.estimate.off_policy.arrays import evaluate_arrays


def covers(interval, truth):
    return interval.low <= truth <= interval.high


@pytest.mark.parametrize(("target", "truth"), [([1.0, 0.0], 1), ([0.0, 1.0], 0), ([0.5, 0.5], 0.5)])
def test_a_useless_reward_model_leaves_dr_right(target, truth):
    action = np.tile([0, 1], 500)
    result = evaluate_arrays(
        action=action, reward=1 - action, propensity=np.full(1000, 0.5), target=target, predicted=[0.5, 0.5]
    )
    assert [result.estimates[name].mean for name in ("ips", "snips", "dr")] == pytest.approx([truth] * 3)
    assert result.estimates["dm"].mean == pytest.approx(0.5)


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_estimates_match_a_plain_loop(seed, actions):
    rng = np.random.default_rng(seed)
    target, predicted = rng.dirichlet(np.ones(actions), 50), rng.normal(size=(50, actions))
    action, reward, propensity = (
        rng.integers(actions, size=50),
        rng.normal(size=50),
        np.full(50, 1 / actions),
    )
    result = evaluate_arrays(
        action=action, reward=reward, propensity=propensity, target=target, predicted=predicted, clip=1.5
    )
    w = np.array([target[i, a] / propensity[i] for i, a in enumerate(action)])
    direct = np.array([target[i] @ predicted[i] for i in range(50)])
    errors = np.array([reward[i] - predicted[i, a] for i, a in enumerate(action)])
    assert {name: e.mean for name, e in result.estimates.items()} == pytest.approx(
        {
            "ips": np.mean(w * reward),
            "clipped_ips": np.mean(np.minimum(w, 1.5) * reward),
            "snips": np.sum(w * reward) / np.sum(w),
            "dm": direct.mean(),
            "dr": np.mean(direct + w * errors),
        }
    )
    assert result.effective_sample_size == pytest.approx(w.sum() ** 2 / (w**2).sum())


def test_snips_has_the_interval_of_a_ratio():
    rng, widths, values = np.random.default_rng(0), [], []
    for _ in range(300):
        action, reward = (rng.random(2000) >= 0.1).astype(int), rng.random(2000) < 0.9
        result = evaluate_arrays(
            action=action, reward=reward, propensity=np.where(action, 0.9, 0.1), target=[1.0, 0.0]
        )
        widths.append(result.estimates["snips"].high - result.estimates["snips"].low)
        values.append(result.estimates["snips"].mean)
    assert np.mean(widths) == pytest.approx(2 * 1.96 * np.sqrt(0.09 / 200), rel=0.05)
    assert np.mean(widths) == pytest.approx(2 * 1.96 * np.std(values), rel=0.15)


def test_intervals_go_by_user():
    rng, user, by_user, by_row = np.random.default_rng(0), np.repeat(np.arange(200), 50), [], []
    for _ in range(300):
        reward = rng.random(10_000) < rng.beta(0.6, 1.4, 200)[user]
        log = {"action": rng.integers(2, size=10_000), "reward": reward, "propensity": np.full(10_000, 0.5)}
        by_user.append(covers(evaluate_arrays(**log, target=[0.8, 0.2], user=user).estimates["ips"], 0.3))
        by_row.append(covers(evaluate_arrays(**log, target=[0.8, 0.2]).estimates["ips"], 0.3))
    assert 0.91 < np.mean(by_user) < 0.99
    assert np.mean(by_row) < 0.7


def test_intervals_cover_with_few_clicks():
    rng, ours, symmetric = np.random.default_rng(0), [], []
    for _ in range(1000):
        action, reward = rng.integers(10, size=2000), rng.random(2000) < 0.03
        ips = evaluate_arrays(
            action=action, reward=reward, propensity=np.full(2000, 0.1), target=np.eye(10)[0]
        ).estimates["ips"]
        ours.append(ips.high >= 0.03)
        symmetric.append(ips.mean + 1.96 * np.std(10 * (action == 0) * reward) / np.sqrt(2000) >= 0.03)
    assert np.mean(ours) > 0.96 > np.mean(symmetric)


def test_a_few_huge_weights_name_no_winner():
    action = (np.arange(10_000) % 1000 == 0).astype(int)
    result = evaluate_arrays(
        action=action,
        reward=action | (np.arange(10_000) % 10 == 1),
        propensity=np.where(action, 0.001, 0.999),
        target=[0.5, 0.5],
    )
    assert result.lifts["snips"].low > 0
    assert (result.reliable, result.winner, result.largest_weight) == (False, None, pytest.approx(500))
    assert result.effective_sample_size == pytest.approx(40, rel=0.01)


def test_the_lift_is_paired():
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=5000)
    log = {
        "action": action,
        "reward": rng.random(5000) < 0.1 + 0.1 * action,
        "propensity": np.full(5000, 0.5),
    }
    assert evaluate_arrays(**log, target=[0.5, 0.5]).lifts["ips"] == pytest.approx((0, 0, 0), abs=1e-12)
    nudged = evaluate_arrays(**log, target=[0.48, 0.52])
    assert nudged.estimates["snips"].low < nudged.logged.mean
    assert nudged.winner == "target"
    assert covers(nudged.lifts["snips"], 0.002 / 0.15)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"propensity": [0.5, 0.0]}, "row 2: propensity is 0.0"),
        ({"propensity": [1.5, 0.5]}, "row 1: propensity is 1.5"),
        ({"action": [0, 2]}, "row 2: action is 2"),
        ({"action": [0.0, 1.0]}, "whole number"),
        ({"reward": [0, np.nan]}, "row 2: reward is nan"),
        ({"reward": [0]}, "reward has shape"),
        ({"target": [[0.5, 0.5], [0.6, 0.6]]}, "row 2: target must"),
        ({"target": [[1.5, -0.5], [0.5, 0.5]]}, "row 1: target must"),
        ({"predicted": [[0, 0], [np.inf, 0]]}, "row 2: "),
        ({"predicted": [0.0, 0.0, 0.0]}, "3 actions"),
        ({"user": ["a", None]}, "row 2: user"),
    ],
)
def test_impossible_arrays_are_refused(change, message):
    good = {"action": [0, 1], "reward": [1, 0], "propensity": [0.5, 0.5], "target": [0.5, 0.5]}
    with pytest.raises(InputError, match=message):
        evaluate_arrays(**good | change)
