"""The fast item policies, against plain full scans."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, select, update, wake
from slatelab.engine.kernels import compiled
from slatelab.engine.random import child, root_key
from slatelab.policies.items import beta_tail
from slatelab.policies.items.counts import Counts
from slatelab.policies.items.leaders import Leaders
from slatelab.policies.items.sampler import Sampler, _sort_into_levels
from slatelab.policies.items.sweep import Sweep
from slatelab.policies.random import Uniform
from slatelab.policies.scan import Scan
from slatelab.policies.wrappers.slots import SplitSlots
from tests.playing import visit_of

NONE = np.zeros(0, np.int32)


@compiled
def start_day(policy, day):
    wake(policy, day)


@compiled
def fill_slates(policy, visit, slates, key):
    for index in range(len(slates)):
        select(policy, visit, slates[index], child(key, index))


@compiled
def teach(policy, visit, slate, rewards):
    update(policy, visit, slate, rewards)


def counts_of(clicks, trials, starts=None, weights=(1.0,) * 10, cascade=False, retention=1.0):
    starts = np.array([0, len(clicks)] if starts is None else starts)
    arrays = np.array(clicks, float), np.array(trials, float), np.ones(len(clicks), bool)
    return Counts(starts, *arrays, np.ones(len(starts) - 1), np.array(weights), cascade, retention)


def build(kind, counts, slots):
    if kind == "sweep ucb":
        policy = Sweep.over(counts, 1.0)
        start_day(policy, Day(0, 1, NONE, NONE))
        return policy
    rule = kind.removeprefix("scan ")
    policy = Sampler.over(counts) if rule == "thompson" else Leaders.over(counts, float(rule == "ucb"), slots)
    policy = policy if rule == kind else Scan.of(policy, slots)
    start_day(policy, Day(0, 1, NONE, NONE))
    return policy


def slates_of(policy, candidates, slots, count, query=0, seed=0):
    slates = np.zeros((count, slots), np.int32)
    fill_slates(policy, visit_of(candidates, slots, query=query), slates, root_key(seed))
    return slates


def scores_of(kind, clicks, trials):
    return clicks / trials + kind.endswith("ucb") * np.sqrt(2 * np.log(trials.sum()) / trials)


def reference(kind, clicks, trials, slots, count):
    rng, shape = np.random.default_rng(0), (count, len(clicks))
    if kind.endswith("thompson"):
        return np.argsort(-rng.beta(1 + clicks, 1 + np.maximum(trials - clicks, 0), shape))[:, :slots]
    scores = np.broadcast_to(scores_of(kind, clicks, trials), shape)
    return np.lexsort((rng.random(shape), -scores))[:, :slots]


def alike(ours, theirs):
    """Compares each slot's item, the first two together, and the last items of two visits together."""

    def p_value(a, b):
        table = np.array([np.bincount(x, minlength=max(a.max(), b.max()) + 1) for x in (a, b)])
        rare = table.sum(axis=0) < 20
        table = np.column_stack([table[:, ~rare], table[:, rare].sum(axis=1)])
        return stats.chi2_contingency(table[:, table.sum(axis=0) > 0]).pvalue

    def views(slates):
        return [*slates.T, slates[:, 0] * 1000 + slates[:, 1], slates[::2, -1] * 1000 + slates[1::2, -1]]

    return min(map(p_value, views(ours), views(theirs))) > 1e-4


def state(name):
    rng = np.random.default_rng(5)
    if name == "cold":
        return np.zeros(150), np.ones(150)
    if name == "tied":
        trials = rng.integers(1, 5, 150).astype(float)
        return rng.binomial(trials.astype(int) - 1, 0.2).astype(float), trials
    if name == "more clicks than trials":
        return rng.integers(0, 6, 150).astype(float), rng.uniform(1, 5, 150)
    trials = np.exp(rng.uniform(3, 9, 150))
    return np.round(trials * rng.uniform(0.25, 0.35, 150)), trials


@pytest.mark.parametrize("name", ["cold", "tied", "more clicks than trials", "settled"])
@pytest.mark.parametrize("kind", ["greedy", "ucb", "thompson", "sweep ucb", "scan ucb", "scan thompson"])
def test_slates_have_the_distribution_of_a_full_scan(kind, name):
    clicks, trials = state(name)
    ours = slates_of(build(kind, counts_of(clicks, trials), 5), range(150), 5, 20_000)
    assert alike(ours, reference(kind, clicks, trials, 5, 20_000))


def test_the_comparison_notices_a_wrong_prior_and_biased_ties():
    clicks, trials = state("tied")
    wrong_prior = slates_of(build("thompson", counts_of(clicks, trials + 0.5), 5), range(150), 5, 20_000)
    assert not alike(wrong_prior, reference("thompson", clicks, trials, 5, 20_000))
    fair = reference("greedy", *state("cold"), 5, 20_000)
    assert not alike(np.sort(fair, axis=1), fair)


@compiled
def fill_at_threshold(sampler, visit, slates, key):
    _sort_into_levels(sampler, 0)
    for index in range(len(slates)):
        sampler.thresholds[0]["visits"] = 0  # it never moves in its first visits
        select(sampler, visit, slates[index], child(key, index))


@pytest.mark.parametrize("x", [0.4, 0.75, 0.85, 0.99])
def test_thompson_is_exact_at_any_threshold(x):
    """From one that most draws pass to one that next to none do."""
    clicks, trials = state("tied")
    sampler, slates = build("thompson", counts_of(clicks, trials), 5), np.zeros((20_000, 5), np.int32)
    threshold = sampler.thresholds[0]
    threshold["value"], threshold["log_x"], threshold["odds_against"] = -np.log1p(-x), np.log(x), (1 - x) / x
    fill_at_threshold(sampler, visit_of(range(150), 5), slates, root_key(1))
    assert alike(slates, reference("thompson", clicks, trials, 5, 20_000))


def test_thompson_stays_exact_as_it_learns():
    rng, counts = np.random.default_rng(1), counts_of(*state("cold"), weights=1 / np.arange(1, 6))
    policy, rates = build("thompson", counts, 5), rng.uniform(0, 0.6, 150)
    for step in range(400):
        slate = slates_of(policy, range(150), 5, 1, seed=step)[0]
        teach(policy, visit_of(range(150), 5), slate, (rng.random(5) < rates[slate] * counts.weights) * 1.0)
    slates = slates_of(policy, range(150), 5, 20_000, seed=-1)
    assert alike(slates, reference("thompson", counts.clicks, counts.trials, 5, 20_000))


@given(st.floats(1, 1e6), st.floats(1, 1e6))
def test_the_beta_normaliser(a, b):
    factor, exponent = beta_tail.normaliser(a, b)
    assert np.log(factor) + exponent == pytest.approx(-special.betaln(a, b), abs=2e-8)


@given(st.floats(0, 20), st.floats(1, 500), st.floats(0.02, 0.98), st.floats(1e-3, 3))
def test_the_squeeze_agrees_with_the_density(budget, a, x, excess):
    y = -np.log1p(-x)
    gap = (a - 1) * ((1 - x) / x * excess - np.log(-np.expm1(-y - excess) / x))
    assert abs(budget - gap) < 1e-9 or beta_tail.under_envelope(budget, a, (1 - x) / x, excess) == (
        budget > gap
    )


@pytest.mark.parametrize("kind", ["greedy", "ucb", "sweep ucb", "thompson"])
@given(
    sizes=st.lists(st.integers(1, 70), min_size=1, max_size=3),
    slots=st.integers(1, 6),
    seed=st.integers(0, 99),
)
def test_any_history_gives_valid_slates_and_the_best_scores(kind, sizes, slots, seed):
    """Several queries, slates that the policy did not choose, turnover and forgetting."""
    rng, starts = np.random.default_rng(seed), np.cumsum([0, *sizes])
    weights = np.arange(1.0, 7) ** -(seed % 2)
    counts = counts_of(
        np.zeros(starts[-1]), np.ones(starts[-1]), starts, weights, retention=1 - seed % 3 / 10
    )
    policy, on_sale = build(kind, counts, slots), np.ones(starts[-1], bool)
    for step in range(1, 200):
        if step % 50 == 0:
            gone, arrived = (np.flatnonzero(rng.random(starts[-1]) < 0.2).astype(np.int32) for _ in range(2))
            on_sale[gone], on_sale[arrived] = False, True
            start_day(policy, Day(step, 1, arrived, gone))
            assert not counts.clicks[arrived].any()
        query = int(rng.integers(len(sizes)))
        offered = np.flatnonzero(on_sale[starts[query] : starts[query + 1]]) + starts[query]
        if not (size := min(slots, len(offered))):
            continue
        slate = slates_of(policy, offered, size, 1, query, step)[0]
        assert len(set(slate) & set(offered)) == size
        if kind != "thompson":
            scores = scores_of(kind, counts.clicks[offered], counts.trials[offered])
            assert scores[np.searchsorted(offered, slate)] == pytest.approx(
                np.sort(scores)[::-1][:size], abs=1e-9
            )
        shown = slate if rng.random() < 0.8 else rng.permutation(offered)[:size].astype(np.int32)
        teach(policy, visit_of(offered, size, query=query), shown, (rng.random(size) < 0.3) * 1.0)


@pytest.mark.parametrize("kind", ["greedy", "ucb", "thompson", "sweep ucb", "scan ucb", "random"])
def test_equal_items_are_shown_evenly_over_the_slots(kind):
    random = Uniform.over(Briefing(5, 1, np.array([0, 100])))
    policy = random if kind == "random" else build(kind, counts_of(np.zeros(100), np.ones(100)), 5)
    slates = slates_of(policy, range(100), 5, 10_000)
    by_slot = np.array([np.bincount(column, minlength=100) for column in slates.T])
    assert np.abs(by_slot.sum(axis=0) - 500).max() < 100
    assert stats.chisquare(by_slot.ravel()).pvalue > 1e-4
    assert (np.diff(np.sort(slates)) > 0).all()


def test_thompson_gives_five_sixths_to_beta_2_1_against_beta_1_2():
    slates = slates_of(build("thompson", counts_of([1, 0], [1, 1]), 1), range(2), 1, 100_000)
    assert (slates == 0).mean() == pytest.approx(5 / 6, abs=0.005)


@pytest.mark.parametrize("kind", ["ucb", "thompson"])
def test_unseen_forgotten_and_new_arms_hold_the_prior_and_are_shown(kind):
    counts = counts_of([30, 0, 0, 9], [101, 2, 1, 10], retention=0.5)
    policy = build(kind, counts, 1)
    assert 2 in slates_of(policy, range(4), 1, 500)
    start_day(policy, Day(1, 1, np.array([3], np.int32), NONE))
    assert (counts.clicks.tolist(), counts.trials.tolist()) == ([15, 0, 0, 0], [51, 1.5, 1, 1])
    assert 3 in slates_of(policy, range(4), 1, 500)
    for day in range(2, 1200):
        start_day(policy, Day(day, 1, NONE, NONE))
    assert counts.trials.tolist() == [1] * 4
    assert set(slates_of(policy, range(4), 1, 500).ravel()) == {0, 1, 2, 3}


@pytest.mark.parametrize(("rewards", "trials"), [([1, 0, 1, 0], [2, 2, 2, 1]), ([0, 0, 0, 0], [2, 2, 2, 2])])
def test_cascade_counts_stop_at_the_last_click(rewards, trials):
    counts = counts_of(np.zeros(4), np.ones(4), cascade=True)
    teach(
        build("ucb", counts, 4),
        visit_of(range(4), 4),
        np.arange(4, dtype=np.int32),
        np.array(rewards, float),
    )
    assert counts.trials.tolist() == trials


def test_exploit_top_takes_the_best_and_the_explorer_ranks_the_others():
    clicks, trials = state("settled")
    exploiter, explorer = (build(kind, counts_of(clicks, trials), 5) for kind in ("greedy", "thompson"))
    slates = slates_of(SplitSlots.between(exploiter, explorer, np.arange(5) >= 2, 150), range(150), 5, 20_000)
    best, others = np.split(np.argsort(-clicks / trials), [2])
    assert (slates[:, :2] == best).all()
    assert alike(slates[:, 2:], others[reference("thompson", clicks[others], trials[others], 3, 20_000)])
