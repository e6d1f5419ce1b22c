from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import slatelab
from slatelab.engine.briefing import Briefing, PastTraffic
from slatelab.engine.contract import Day, wake
from slatelab.engine.random import root_key
from slatelab.policies.contract import Deployment
from slatelab.policies.wrappers.exposure import decompose, fair_positions
from slatelab.policies.wrappers.item_exposure import fair_lottery
from slatelab.policies.wrappers.settings import RankerSettings
from tests.playing import visit_of

ITEMS = np.arange(12, dtype=np.int32)
BRIEFING = Briefing(4, 3, np.array([0, 12]), users=1000)


class InOrder(NamedTuple):
    step: int
    heard: list

    def select(self, visit, slate, key):
        slate[:] = visit.candidates[:: self.step][: len(slate)]

    def update(self, visit, slate, rewards):
        self.heard.append(visit.user)


class Stub(RankerSettings):
    """Explores the last candidates, and exploits the first."""

    kind: str = "stub"

    def ranker(self, stage):
        return InOrder(-1, stage.details.setdefault("heard", []))

    def exploiter(self, stage):
        return InOrder(1, [])


class Wrapped:
    def __init__(self, briefing=BRIEFING, run=0, **settings):
        self.heard, self.number, self.run = [], 0, run
        stage = Deployment(replace(briefing, stream=(1, run)), details={"heard": self.heard})
        self.policy = Stub(**settings).build(stage)
        self.wake(0)

    def wake(self, day, arrived=(), gone=()):
        wake(self.policy, Day(day, 100, np.array(arrived, np.int32), np.array(gone, np.int32)))

    def serve(self, user=0, candidates=ITEMS, clicked=()):
        visit, slate = visit_of(candidates, 4, number=self.number, user=user), np.zeros(4, np.int32)
        self.policy.select(visit, slate, root_key(self.run, self.number))
        assert len(set(slate) & set(candidates)) == 4
        self.policy.update(visit, slate, np.isin(slate, clicked) * 1.0)
        self.number += 1
        return slate.tolist()


def with_log(examination, clicks, trials):
    past = PastTraffic(lambda weights: (clicks, trials), impressions=dict, pages=None)
    return replace(BRIEFING, examination=examination, past=past)


@pytest.fixture(autouse=True)
def _keys_wrap_around():
    with np.errstate(over="ignore"):
        yield


def test_exploring_only_in_given_slots():
    assert Wrapped(explore_slots=[2, 4]).serve() == [0, 11, 1, 10]
    assert Wrapped(explore_slots=[3, 4]).serve() == Wrapped(exploit_top=2).serve()
    random = Wrapped(explore_slots=[2], epsilon=1)
    slates = np.array([random.serve() for _ in range(200)])
    assert (slates[:, [0, 2, 3]] == [0, 1, 2]).all()
    assert set(slates[:, 1]) == set(range(3, 12))


@pytest.mark.parametrize("learn_from", ["all", "holdout", "rest"])
def test_a_holdout_keeps_its_users_and_each_run_draws_its_own(learn_from):
    def held_out(wrapped):
        return {user for user in range(600) if wrapped.serve(user) != [11, 10, 9, 8]}

    wrapped = Wrapped(holdout=0.25, learn_from=learn_from)
    first, everyone = held_out(wrapped), set(range(600))
    assert len(first) == pytest.approx(150, abs=4 * np.sqrt(600 * 0.25 * 0.75))
    assert set(wrapped.heard) == {"all": everyone, "holdout": first, "rest": everyone - first}[learn_from]
    assert held_out(wrapped) == first != held_out(Wrapped(run=1, holdout=0.25))


@pytest.mark.parametrize("whole_queries", [True, False])
def test_each_new_item_gets_its_quota_and_no_more(whole_queries):
    wrapped = Wrapped(
        replace(BRIEFING, whole_queries=whole_queries), new_item_slots=[2], new_item_impressions=5
    )
    assert wrapped.serve() == [11, 10, 9, 8]
    wrapped.wake(1, arrived=[0, 1, 2, 3], gone=[0, 1, 2, 3])
    wrapped.wake(2, gone=[0])
    slates = np.array([wrapped.serve(candidates=ITEMS[1:]) for _ in range(17)])
    assert Counter(slates[:15, 1]) == {1: 5, 2: 5, 3: 5}
    assert (slates[:15, [0, 2, 3]] == [11, 10, 9]).all()
    assert (slates[15:] == [11, 10, 9, 8]).all()


@given(st.sets(st.integers(1, 4), min_size=1), st.sets(st.integers(0, 11)), st.integers(1, 3))
def test_a_quota_never_repeats_an_item_and_pays_all_it_owes(slots, new, impressions):
    wrapped = Wrapped(new_item_slots=sorted(slots), new_item_impressions=impressions)
    wrapped.wake(1, arrived=sorted(new))
    shown = Counter(item for _ in range(len(new) * impressions) for item in wrapped.serve())
    assert all(shown[item] >= impressions for item in new)


def test_items_that_a_log_never_showed_are_new():
    logged = with_log(np.ones(4), ITEMS * 0.0, 1.0 * (ITEMS != 5))
    assert Wrapped(logged, new_item_slots=[1]).serve() == [5, 11, 10, 9]


def test_fair_exposure_reproduces_the_job_seeker_example():
    """Singh and Joachims (2018): parity between two groups of three takes the DCG from 3.8193 to 3.8031."""
    merit, attention = np.linspace(0.82, 0.77, 6), 1 / np.log(np.arange(2, 8))
    group = np.array([0, 0, 0, 1, 1, 1])
    unfair, fair = (fair_positions(merit, attention, group, np.full(2, due)) for due in (0, 0.5))
    assert merit @ unfair @ attention == pytest.approx(3.8193, abs=1e-4)
    assert merit @ fair @ attention == pytest.approx(3.8031, abs=1e-4)


def test_an_impossible_due_is_scaled_down_for_all():
    exposure = fair_positions(np.array([1, 0.5, 0.1]), np.ones(2), np.arange(3), np.array([0.8, 0.1, 0.1]))
    assert exposure.sum(axis=1) / 2 == pytest.approx([0.5, 0.4375, 0.0625])


@given(st.integers(1, 6), st.integers(0, 20), st.integers(1, 26), st.floats(0, 1), st.integers(0, 99))
def test_the_decomposition_gives_back_the_position_probabilities(slots, spare, groups, fairness, seed):
    rng, items = np.random.default_rng(seed), slots + spare
    merit, group = rng.uniform(0.01, 1, items), np.arange(items) % groups
    due = fairness * np.bincount(group, merit) / merit.sum()
    positions = fair_positions(merit, 1 / np.arange(1, slots + 1), group, due)
    slates, weights = decompose(positions)
    mixed = np.zeros_like(positions)
    np.add.at(mixed, (slates, np.arange(slots)), weights[:, None])
    assert mixed == pytest.approx(positions, abs=1e-5)
    assert len(slates) <= 3 * items
    assert all(len(set(slate)) == slots for slate in slates)


def test_served_attention_is_in_proportion_to_merit():
    clicks, attention = 1e9 * np.linspace(0.2, 0.6, 12), 1 / np.arange(1, 5)
    logged = with_log(attention, clicks, np.full(12, 1e9))
    wrapped = Wrapped(logged, fairness=1, fair_candidates=8)
    fair = wrapped.policy
    assert wrapped.serve() == [11, 10, 9, 8]
    fair.plan()
    fair.next_plan[0] = 4001
    slates = np.array([wrapped.serve() for _ in range(4000)])
    shares = np.bincount(slates.ravel(), np.tile(attention, 4000), 12) / 4000 / attention.sum()
    assert shares[4:] == pytest.approx(clicks[4:] / clicks[4:].sum(), abs=0.012)
    wrapped.serve()
    assert (fair.next_plan[0], fair.visits[0].tolist()) == (5001, [4001, 1]), "the plan that was due is made"
    wrapped.wake(1, gone=[11, 6])
    assert all(wrapped.serve(candidates=np.delete(ITEMS, [6, 11])) for _ in range(50))


def test_the_wrappers_compile_together_and_a_study_renews_the_plans():
    """At fairness 1 with equal shares over the whole catalogue, every item has the same attention."""
    wrapped = {"kind": "greedy", "holdout": 0.01, "new_item_slots": [2], "fair_share": "equal"}
    policies = {"token": wrapped | {"fairness": 0.001}, "fair": wrapped | {"fairness": 1}}
    study = {"runs": 2, "days": 30, "world": {"kind": "feed", "items": 20, "slate": 3}, "policies": policies}
    levels = slatelab.run(study, workers=1).summary["cells"][0]["policies"]
    assert levels["fair"]["attention_gini"]["mean"] < 0.04
    assert levels["token"]["attention_gini"]["mean"] > 0.7


def test_suppliers_share_attention_equally_however_many_items_they_have():
    stage = Deployment(replace(BRIEFING, supplier_of=np.array([0, 1, 1] + [2] * 9)))
    fair = Stub(fairness=0.9, fair_to="suppliers", fair_share="equal", fair_candidates=4).build(stage)
    fair.counts.clicks[:], fair.visits[0, 1] = ITEMS / 12, 1
    fair.plan()
    attention = np.outer(np.diff(fair.cumulative[0], prepend=0), [12, 6, 4, 3]) / 25
    shares = np.bincount(stage.briefing.supplier_of[fair.slates[0]].ravel(), attention.ravel())
    assert shares == pytest.approx([0.3, 0.3, 0.4])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"explore_slots": [11]}, "position 11, but the slate has 10"),
        ({"new_item_slots": [0]}, "new_item_slots"),
        ({"learn_from": "holdout"}, "set holdout above 0"),
        ({"exploit_top": 1, "explore_slots": [2]}, "keep one of the two"),
        ({"fairness": 1, "fair_to": "suppliers"}, "world.dynamics.suppliers"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(slatelab.InputError, match=message):
        slatelab.run({"world": {"kind": "feed"}, "policies": {"a": {"kind": "greedy"} | settings}})


@given(st.integers(1, 8), st.integers(0, 30), st.floats(0, 1), st.floats(0, 3), st.integers(0, 2**32))
def test_the_lottery_for_items_equals_the_linear_programs_answer(slots, spare, fairness, skew, seed):
    rng, items = np.random.default_rng(seed), slots + spare
    merit, attention = np.exp(skew * rng.normal(size=items)), rng.choice([0.1, 0.3, 0.35, 1.0], slots)
    due = fairness * merit / merit.sum()
    slates, shares = fair_lottery(merit, attention, due)
    assert all(len(set(slate)) == slots for slate in slates)
    ours = np.bincount(slates.ravel(), np.outer(shares, attention).ravel(), items)
    theirs = fair_positions(merit, attention, np.arange(items), due) @ attention
    assert merit @ ours == pytest.approx(merit @ theirs, rel=1e-5)
    assert (ours >= np.minimum(theirs, due * attention.sum()) - 1e-5).all()
