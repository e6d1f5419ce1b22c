from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import slatelab
from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day
from slatelab.engine.random import root_key
from slatelab.policies.contract import Deployment
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.policies.factorisation import FactorisationSettings
from slatelab.policies.personal_thompson import PersonalThompsonSettings
from slatelab.policies.personal_ucb import PersonalUcbSettings
from slatelab.policies.personalised.affinity import Affinity
from slatelab.worlds.feed import FeedSettings
from tests.playing import visit_of

ITEMS, NONE = np.arange(8, dtype=np.int32), np.zeros(0, np.int32)
VECTORS = np.random.default_rng(0).normal(size=(8, 3))
STAGE = Deployment(Briefing(2, 9, np.array([0, 8]), users=2, vectors=VECTORS, stream=(1, 0)))


@pytest.fixture(autouse=True)
def _keys_wrap_around():
    with np.errstate(over="ignore"):
        yield


def visit(day=0, candidates=ITEMS):
    return visit_of(candidates, 2, day=day, user=1)


def taught(settings, days=1):
    """A policy whose item rates stay at 1/2, and its predictions by a fresh ridge solve."""
    policy, rng = settings.ranker(STAGE), np.random.default_rng(1)
    gram, moments, kept = np.zeros((3, 3)), np.zeros(3), 0.5 ** (1 / (settings.half_life_days or np.inf))
    policy.wake(Day(0, 1, NONE, NONE))
    for day in range(days):
        gram, moments = gram * kept, moments * kept
        for _ in range(10):
            slate, clicks, examined = (
                rng.permutation(ITEMS)[:2],
                rng.integers(2, size=2) * 1.0,
                np.array([1, 0.5]),
            )
            policy.update(visit(day), slate, clicks)
            gram += VECTORS[slate].T * examined @ VECTORS[slate]
            moments += (clicks - examined / 2) @ VECTORS[slate]
    covariance = np.linalg.inv(gram + settings.ridge * np.eye(3))
    return policy, 0.5 + VECTORS @ covariance @ moments, VECTORS @ covariance @ VECTORS.T


def scores(policy, draw=0):
    policy.select(visit(), np.zeros(2, np.int32), root_key(draw))
    return policy.affinity.scores.copy()


@pytest.mark.parametrize("half_life_days", [None, 2])
def test_linucb_scores_match_a_fresh_ridge_solve(half_life_days):
    settings = PersonalUcbSettings(kind="", alpha=2, ridge=1, item_prior=1e12, half_life_days=half_life_days)
    policy, mean, covariance = taught(settings, days=4)
    assert scores(policy) == pytest.approx(mean + 2 * np.sqrt(np.diag(covariance)), abs=1e-5)


@pytest.mark.parametrize("planted_bug", [False, True])
def test_thompson_draws_have_the_posteriors_mean_and_covariance(planted_bug):
    policy, mean, covariance = taught(PersonalThompsonSettings(kind="", noise=0.5, ridge=1, item_prior=1e12))
    policy.rate_variances[:] = 0.1
    policy = policy._replace(sampling=0.55) if planted_bug else policy
    draws = np.array([scores(policy, draw) for draw in range(2000)])
    whitening = np.linalg.inv(np.linalg.cholesky(0.25 * (covariance + 0.1 * np.eye(8))))
    white = (draws - mean) @ whitening.T
    mean_fits = np.abs(white.mean(axis=0)).max() < 4 / np.sqrt(2000)
    covariance_fits = np.abs(np.cov(white.T) - np.eye(8)).max() < 4 * np.sqrt(2 / 2000)
    assert (mean_fits and covariance_fits) != planted_bug


def test_an_items_rate_counts_examinations_and_a_new_item_starts_afresh():
    policy = PersonalUcbSettings(kind="", alpha=0, ridge=1e12, item_prior=2).ranker(STAGE)
    policy.wake(Day(0, 1, NONE, NONE))
    for _ in range(4):
        policy.update(visit(), np.array([3, 5], np.int32), np.array([0.0, 1.0]))
    assert scores(policy)[[3, 5, 0]] == pytest.approx([1 / 6, 5 / 4, 1 / 2])
    policy.wake(Day(1, 1, ITEMS[5:6], ITEMS[5:6]))
    assert scores(policy)[5] == scores(policy)[0]


def test_factorisation_steps_down_the_gradient():
    settings = FactorisationSettings(kind="", learning_rate=0.3, decay=0.1, assumed_steepness=1)
    policy = settings.ranker(STAGE)
    user, item = policy.users[1].copy(), policy.affinity.vectors[:, 4].astype(float)

    def loss(user):
        chance = 1 / (1 + np.exp(-user @ item))
        return -np.log(chance) + 0.05 * user @ user

    gradient = [(loss(user + step) - loss(user - step)) / 2e-6 for step in 1e-6 * np.eye(len(user))]
    policy.update(visit(), ITEMS[4:5], np.ones(1))
    assert policy.users[1] == pytest.approx(user - 0.3 * np.array(gradient), abs=1e-7)


@given(st.integers(1, 25), st.integers(0, 300), st.sampled_from([1, 3, 10**6]), st.integers(0, 99))
def test_the_slate_is_the_top_of_the_candidates(slots, spare, levels, seed):
    rng = np.random.default_rng(seed)
    affinity = Affinity.over(Briefing(slots, 1, np.array([0, 400])), np.zeros((400, 1)))
    affinity.scores[:] = rng.integers(levels, size=400)
    candidates, slate = rng.permutation(400)[: slots + spare].astype(np.int32), np.zeros(slots, np.int32)
    affinity.select(visit(candidates=candidates), slate, root_key(seed))
    assert len(set(slate) & set(candidates)) == slots
    assert affinity.scores[slate].tolist() == sorted(affinity.scores[candidates], reverse=True)[:slots]


def test_personalised_policies_beat_the_best_fixed_slate_and_oracles_bound_them():
    policies = {kind: {"kind": kind} for kind in ("personal_ucb", "personal_thompson", "factorisation")}
    policies |= {knows: {"kind": "oracle", "knows": knows} for knows in ("user", "population")}
    result = slatelab.run({"runs": 6, "world": {"kind": "feed", "seed": 9}, "policies": policies}, workers=1)
    days = result.tables["days"].query("metric == 'clicks' and day > 50").groupby("policy")
    low, levels = days["low"].mean(), result.summary["cells"][0]["policies"]
    assert min(low["personal_ucb"], low["personal_thompson"], low["factorisation"]) > 2.257
    assert levels["user"]["regret"]["mean"] == pytest.approx(2.257 - 2.913, abs=1e-3)
    assert levels["population"]["regret"]["mean"] == pytest.approx(0, abs=1e-6)
    assert "user" not in result.summary["cells"][0]["leaders"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vectors": None, "own_tables": None}, "needs item vectors"),
        ({"users": 0}, "user_id"),
        ({"users": 10**8}, "over 4 GB"),
    ],
)
def test_a_world_that_cannot_serve_it_is_named(change, message):
    stage = FeedSettings(kind="feed").load().stage(1, 0, 0, 1)
    stage.briefing = replace(stage.briefing, **change)
    with pytest.raises(slatelab.InputError, match=message):
        deploy(stage, NamedPolicy("ours", PersonalUcbSettings(kind="personal_ucb")))
