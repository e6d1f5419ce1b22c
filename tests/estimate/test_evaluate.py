import json
import tracemalloc
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from slatelab.errors import InputError
from slatelab.estimate.off_policy.evaluate import evaluate
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.estimate.off_policy.options import EvaluateOptions
from slatelab.estimate.off_policy.reward_model import cross_fit
from slatelab.estimate.off_policy.scoring import score_target
from slatelab.estimate.off_policy.target import Target
from slatelab.logs.read import read_log
from slatelab.policies.propensities import ranked
from slatelab.stats.statistic import Units

ATTRACTION, EXAMINATION = np.array([0.8, 0.6, 0.5, 0.3, 0.2, 0.1]), np.array([1, 0.5, 0.25])


def shuffled(rng, pages, items, slots):
    return rng.random((pages, items)).argsort(axis=1)[:, :slots]


def by_scores(serving, scores):
    menu = serving.menu()
    return Target(serving.log, serving.pairs, menu, ranked(menu.context, scores[menu.item], serving.slots))


def test_open_bandit(real_logs, cli):
    done = cli(
        "evaluate", real_logs / "open-bandit/thompson.csv.gz", "--target", "uniform", "--clip", 2, "--json"
    )
    result = json.loads(done.out)
    found = [result["estimates"][name]["mean"] for name in ("ips", "snips", "clipped_ips")]
    assert found == pytest.approx([0.0030086263, 0.0031894232, 0.0024475959], abs=1e-10)
    assert result["effective_sample_size"] == pytest.approx(655.7, abs=0.05)
    assert result["estimates"]["dr"]["low"] < 0.0046 < result["estimates"]["dr"]["high"]
    own = evaluate(real_logs / "open-bandit/random.csv.gz").estimates["ips"]
    assert own == pytest.approx((0.0046, 0.0035, 0.0061), abs=1e-4)


def test_ranklens(real_logs):
    log = read_log(real_logs / "ranklens/impressions.csv.gz")
    early = log.time < pd.Timestamp("2021-11-15T16:42:25Z").timestamp()
    train, held_out, items = log.take(early), log.take(~early), len(log.item_ids)
    rate = (np.bincount(train.item, train.click, items) + 1) / (np.bincount(train.item, minlength=items) + 2)
    target = pd.DataFrame(
        {"item_id": log.item_ids[np.lexsort((log.item_ids.astype(int), -rate))], "score": -np.arange(items)}
    )
    top = evaluate(held_out, target, candidates="page", propensities="uniform", top=5)
    assert (top.estimates["item_position"].mean, top.logged.mean) == pytest.approx(
        (2.015491, 1.182634), abs=1e-6
    )
    mean, low, high = evaluate(
        replace(held_out, propensity=np.full(held_out.rows, 1 / 24)), target
    ).estimates["pseudo_inverse"]
    assert mean == pytest.approx(4.783530, abs=1e-6)
    assert (high - low) / 2 == pytest.approx(6.1, abs=0.15)


@pytest.mark.parametrize("column", ["score", "probability"])
def test_an_unsupported_target_gets_no_value(cli, csv, column):
    log = csv("log.csv", item_id=["A"] * 1000, click=np.arange(1000) % 2, propensity=1.0)
    target = csv("target.csv", item_id=["B"], **{column: [1]})
    result = json.loads(cli("evaluate", log, "--target", target, "--json").out)
    assert {estimate["mean"] for estimate in result["estimates"].values()} == {None}
    assert (result["reliable"], result["winner"]) == (False, None)
    assert "wholly unsupported" in cli("evaluate", log, "--target", target).out


def test_half_of_a_target_is_not_enough(make_log):
    log = make_log(np.arange(1000)[:, None] % 2, np.arange(1000) % 3 == 0, 0.5)
    result = evaluate(log, pd.DataFrame({"item_id": ["0", "new"], "probability": [0.5, 0.5]}))
    assert result.estimates["dr"].mean is None
    assert "lacks about 50%" in result.warnings[0]


@pytest.mark.parametrize(("scores", "truth"), [([1, 0], 1), ([0, 1], 0), ([1, 1], 0.5)])
def test_always_a_always_b_and_uniform(make_log, scores, truth):
    item = np.arange(1000)[:, None] % 2
    result = evaluate(make_log(item, 1 - item, 0.5), pd.DataFrame({"item_id": ["0", "1"], "score": scores}))
    assert [result.estimates[name].mean for name in ("ips", "snips", "dr")] == pytest.approx([truth] * 3)


def test_each_estimator_uses_its_own_kind_of_propensity(make_log):
    """On every ordered pair of 4 items, with rewards that add up, each is exact."""
    slates = np.array(list(permutations(range(4), 2)) * 10)
    log = replace(make_log(slates, slates * 0, 1 / 4), reward=(ATTRACTION[slates] * EXAMINATION[:2]).ravel())
    result = evaluate(
        log, pd.DataFrame({"item_id": ["3", "1"], "score": [2, 1]}), examination=[1, 0.5]
    ).to_dict()
    needs = {
        "item_position": "item at position",
        "position_based": "item anywhere",
        "pseudo_inverse": "whole slate",
    }
    for name, kind in needs.items():
        assert (result["estimates"][name]["mean"], result["estimates"][name]["needs"]) == (
            pytest.approx(0.3 + 0.3),
            kind,
        )


def test_pseudo_inverse_weights_match_the_matrix(make_log):
    slates = np.array(list(permutations(range(5), 3)))
    indicators = np.eye(5)[slates].reshape(len(slates), -1)
    weights = indicators @ np.linalg.pinv(indicators.T @ indicators / len(slates)) @ indicators[0]
    clicks = np.random.default_rng(0).random(slates.shape) < 0.4
    serving = LoggingPolicy.of(make_log(slates, clicks, 1 / 5))
    result = score_target(serving, by_scores(serving, -np.arange(5.0)), EvaluateOptions())
    assert result.estimates["pseudo_inverse"].mean == pytest.approx(np.mean(weights * clicks.sum(axis=1)))


@pytest.mark.parametrize("source", ["logged", "estimated"])
def test_estimators_are_unbiased_and_cover(make_log, source):
    rng, truth, results = np.random.default_rng(0), ATTRACTION[:3] @ EXAMINATION, []
    for _ in range(150):
        slates = shuffled(rng, 1000, 6, 3)
        log = make_log(slates, rng.random(slates.shape) < ATTRACTION[slates] * EXAMINATION, 1 / 6)
        serving = LoggingPolicy.of(log, propensities=source)
        results.append(score_target(serving, by_scores(serving, ATTRACTION), EvaluateOptions()).estimates)
    for name in results[0].keys() - {"dm"}:
        mean, low, high = np.array([result[name] for result in results]).T
        assert abs(mean.mean() - truth) < 3.5 * mean.std() / np.sqrt(150), name
        assert np.mean((low <= truth) & (truth <= high)) > 0.89, name


def test_the_reward_model_never_sees_the_user_that_it_predicts(make_log):
    rng = np.random.default_rng(0)
    slates, user = shuffled(rng, 600, 6, 3), np.arange(600) % 40
    log = make_log(slates, rng.random(slates.shape) < ATTRACTION[slates], 1 / 6, user)
    target, units, own = (
        LoggingPolicy.of(log).uniform_target(),
        Units.of(np.diff(log.starts), log.user),
        np.repeat(user == 7, 3),
    )
    before, after = (
        cross_fit(target, reward, units, np.ones(3, bool))
        for reward in (log.click * 1.0, log.click + 9.0 * own)
    )
    assert (before.shown[own] == after.shown[own]).all()
    assert (before.target[own] == after.target[own]).all()
    assert (before.shown[~own] != after.shown[~own]).any()


def test_context_tightens_dr_and_may_not_describe_the_item(make_log):
    rng = np.random.default_rng(0)
    item, taste = rng.integers(4, size=4000), rng.normal(size=4000)
    log = replace(
        make_log(item[:, None], item * 0, 0.25), reward=5 + taste * (item - 2) + rng.normal(0, 0.1, 4000)
    )
    target = pd.DataFrame({"item_id": ["0"], "score": [1]})
    plain, helped = (
        evaluate(replace(log, context=c), target).estimates["dr"] for c in ({}, {"taste": taste})
    )
    assert helped.high - helped.low < 0.6 * (plain.high - plain.low)
    assert helped.mean == pytest.approx(5 - 2 * taste.mean(), abs=0.03)
    with pytest.raises(InputError, match="'price' describes the item"):
        evaluate(replace(log, context={"price": item * 1.5}), target)


def test_uniform_counts_the_items_that_were_never_shown(make_log):
    rng = np.random.default_rng(0)
    item = np.unique(rng.integers(5000, size=5000), return_inverse=True)[1]
    result = evaluate(make_log(item[:, None], rng.random(5000) < 0.1, 1 / 5000))
    assert result.estimates["ips"].mean == pytest.approx(result.logged.mean)
    assert result.estimates["dr"].mean == pytest.approx(result.logged.mean)


def test_without_propensities_there_is_no_value_until_the_user_vouches(make_log):
    item = np.arange(2000)[:, None] % 4 == 0
    log = make_log(item * 1, item | (np.arange(2000)[:, None] % 4 == 1))
    assert evaluate(log).estimates["ips"].mean is None
    assert evaluate(log, propensities="estimated").estimates["ips"].mean == pytest.approx((1 + 1 / 3) / 2)
    assert (evaluate(log).reliable, evaluate(log, propensities="estimated").reliable) == (False, True)


def test_a_large_catalogue_needs_no_rows_by_items_array(make_log):
    rng = np.random.default_rng(0)
    slates = (rng.integers(10_000, size=(10_000, 1)) + np.arange(10) * 997) % 10_000
    log = make_log(slates, rng.random(slates.shape) < 0.1, 1e-4)
    target = pd.DataFrame({"item_id": log.item_ids, "probability": rng.dirichlet(np.full(10_000, 5))})
    tracemalloc.start()
    result = evaluate(log, target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert result.estimates["dr"].mean == pytest.approx(1, abs=0.05)


def test_a_frozen_policy_is_scored_on_other_rows_than_it_learned_from(make_log):
    """All arms are alike, so the one that looks best earns 0.1, though far more on the rows that chose it."""
    rng, values = np.random.default_rng(1), []
    for _ in range(20):
        log = make_log(rng.integers(20, size=(4000, 1)), rng.random(4000) < 0.1, 0.05)
        values.append(evaluate(log, {"kind": "greedy"}).estimates["snips"].mean)
    assert np.mean(values) == pytest.approx(0.1, abs=0.02)


def test_a_target_shares_no_draws_with_a_logger_of_the_same_seed(make_log):
    item = np.random.default_rng(1).integers(5, size=(20_000, 1))
    log = make_log(item, np.random.default_rng(2).random(20_000) < 0.1, 0.2)
    for target in {"kind": "random", "seed": 1}, {"kind": "greedy", "epsilon": 1.0, "seed": 1}:
        assert evaluate(log, target).estimates["ips"].mean == pytest.approx(0.1, abs=0.01)


def test_policies_with_the_same_actions_get_the_same_score(make_log, tmp_path):
    rng = np.random.default_rng(0)
    slates = shuffled(rng, 20_000, 6, 3)
    log = make_log(slates, rng.random(slates.shape) < ATTRACTION[slates] * EXAMINATION, 1 / 6)
    (tmp_path / "study.toml").write_text(
        '[policies.a]\nkind = "greedy"\n[policies.b]\nkind = "greedy"\nassumed_steepness = 0'
    )
    a, b = (evaluate(log, tmp_path / "study.toml", policy=name) for name in "ab")
    stated = evaluate(
        log.take(slice(10_000, None)), pd.DataFrame({"item_id": log.item_ids, "score": ATTRACTION})
    )
    assert a.estimates == b.estimates
    assert a.estimates["dr"] == pytest.approx(stated.estimates["dr"])
    with pytest.raises(InputError, match="say which policy"):
        evaluate(log, tmp_path / "study.toml")


@pytest.mark.parametrize("logger", [[1 / 3] * 3, [0.6, 0.25, 0.15]])
def test_replay_follows_a_policy_as_it_learns(make_log, logger):
    rng, rates = np.random.default_rng(0), np.array([0.1, 0.2, 0.6])
    item = rng.choice(3, (30_000, 1), p=logger)
    log = make_log(item, rng.random(item.shape) < rates[item], np.array(logger)[item])
    result = evaluate(log, {"kind": "greedy", "epsilon": 0.3}, replay=True)
    assert result.estimates["replay"].mean == pytest.approx(0.7 * 0.6 + 0.3 * 0.3, abs=0.025)
    assert result.steps == pytest.approx(30_000 * min(logger), rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--reward", "revenue"], "no column 'revenue'"),
        (["--propensities", "guess"], "propensities: "),
        (["--clip", "0"], "clip: "),
        (["--replay"], "replay is for a policy that learns"),
        (["--candidates", "page"], "request id"),
        (["--examination", "a"], "give numbers"),
        (["--target", "absent.csv"], "absent.csv"),
        (["--target", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_options_exit_2(cli, csv, options, message):
    done = cli("evaluate", csv("log.csv", item_id=list("ABAB"), click=[1, 0, 0, 0], propensity=0.5), *options)
    assert (done.code, done.out) == (2, "")
    assert message in done.err
