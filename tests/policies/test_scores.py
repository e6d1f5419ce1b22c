"""Scores by user or request, against every order that a plain sort allows."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from slatelab.engine.briefing import Briefing
from slatelab.engine.random import root_key
from slatelab.engine.tables import Tables
from slatelab.logs.score_codes import coded, scores_at
from slatelab.logs.score_file import read_scores
from slatelab.policies.contract import Deployment
from slatelab.policies.listed import Listed, Lists
from slatelab.policies.scores import ScoresSettings
from tests.playing import visit_of
from tests.policies.test_items import fill_slates

ITEMS = 400
ITEM_OF = np.arange(ITEMS, dtype=np.int32)[::-1].copy()


def briefing(slots=3):
    tables = Tables(ITEM_OF, np.arange(ITEMS), user_ids=np.arange(4))
    return Briefing(slots, 1, np.array([0, ITEMS]), users=4, own_tables=tables)


def listed(slots, **columns):
    scores, world = read_scores(pd.DataFrame(columns)), briefing(slots)
    return Listed.over(Lists.of(coded(scores, world.tables)), scores.are_probabilities, world)


def slates_of(policy, items, slots, count, user=1):
    slates = np.zeros((count, slots), np.int32)
    fill_slates(policy, visit_of(ITEM_OF[list(items)], slots, user=user), slates, root_key(0))
    return ITEM_OF[slates]


def assert_drawn_by(slates, chances):
    counts = Counter(map(tuple, slates))
    assert set(counts) == set(chances)
    expected = np.array(list(chances.values())) * len(slates) / sum(chances.values())
    assert stats.chisquare([counts[slate] for slate in chances], expected).pvalue > 1e-3


@pytest.mark.parametrize("others", [0, 300], ids=["walked", "searched"])
@pytest.mark.parametrize(
    "scores", [[5, 2, 2, 2, 2, 1], [3, 3, 1, 1, 1, 0], [1], [2, 2]], ids=["ties", "runs", "short", "both"]
)
def test_ties_and_items_left_out_come_in_every_order_equally(scores, others):
    items, values = [*range(len(scores)), *range(10, 10 + others)], scores + [2] * others
    policy, value = listed(3, user_id=1, item_id=items, score=values), [*scores, *[-np.inf] * 6]
    allowed = [s for s in permutations(range(6), 3) if [value[item] for item in s] == value[:3]]
    slates = slates_of(policy, [4, 0, 5, 2, 1, 3], 3, 20_000)
    assert_drawn_by(slates, dict.fromkeys(allowed, 1))
    exact, slate = np.zeros(3), slates[0]
    assert policy.propensities(visit_of(ITEM_OF[:6], 3, user=1), ITEM_OF[slate], exact)
    assert exact == pytest.approx((np.array(allowed) == slate).mean(axis=0))


def test_probabilities_are_drawn_without_replacement():
    weight = [0.4, 0.1, 0.2, 0.3]
    policy = listed(2, user_id=1, item_id=range(4), probability=weight)
    chances = {(a, b): weight[a] * weight[b] / (0.7 - weight[a]) for a, b in permutations(range(3), 2)}
    assert_drawn_by(slates_of(policy, [2, 9, 0, 1], 2, 20_000), chances)


@given(st.integers(1, 8), st.integers(1, ITEMS), st.sampled_from([1, 3, 10**6]), st.integers(0, 99))
def test_each_slate_is_the_top_of_its_own_users_list(slots, length, levels, seed):
    rng, value = np.random.default_rng(seed), np.full((4, ITEMS), -np.inf)
    for user in (0, 1, 3):
        value[user, rng.permutation(ITEMS)[:length]] = rng.integers(levels, size=length)
    user, item = rng.permutation(np.argwhere(value > -np.inf)).T
    policy = listed(slots, user_id=user, item_id=item, score=value[user, item])
    for user in rng.integers(4, size=20):
        offer = rng.permutation(ITEMS)[: slots + rng.choice([0, 3, 200])]
        slate = slates_of(policy, offer, slots, 1, int(user))[0]
        assert len(set(slate) & set(offer)) == slots
        assert value[user, slate].tolist() == sorted(value[user, offer], reverse=True)[:slots]


def test_rows_get_the_worlds_codes_and_strangers_are_dropped():
    def ids(text):
        return np.array(list(text), object)

    tables = Tables(ITEM_OF[-2:], ids("ba"), ids("qr"), ids("wvu"), request_ids=ids("12"))
    rows = {"user_id": list("uuwxwu"), "item_id": list("abaacb"), "score": [1, 2, 3, 4, 5, 6]}
    key, item, value, strides = coded(read_scores(pd.DataFrame(rows | {"query": list("rrqqqq")})), tables)
    assert strides == (0, 1, 3, 0)
    assert (key.tolist(), item.tolist(), value.tolist()) == ([0, 2, 5, 5], [1, 0, 0, 1], [3, 6, 2, 1])
    # A request implies its user, so of two users' rows for it, the first counts.
    by_request = read_scores(pd.DataFrame(rows | {"request_id": list("222221")}))
    key, item, value, strides = coded(by_request, tables)
    assert strides == (1, 0, 0, 0)
    assert (key.tolist(), item.tolist(), value.tolist()) == ([0, 1, 1], [0, 0, 1], [6, 2, 1])


def test_a_table_whose_rows_each_have_a_stranger_leaves_every_item_tied():
    policy = listed(1, user_id=[1, 9], item_id=[999, 0], score=[1, 2])
    assert_drawn_by(slates_of(policy, [0, 1], 1, 2000), {(0,): 1, (1,): 1})


def test_threads_share_one_reading_until_the_file_changes(tmp_path):
    (path := tmp_path / "scores.csv").write_text("user_id,item_id,score\n1,7,1\n")
    settings, stage = ScoresSettings(kind="scores", path=path, max_unmatched=1.0), Deployment(briefing())
    with ThreadPoolExecutor(4) as pool:
        policies = list(pool.map(settings.ranker, [stage] * 4))
    assert len({id(policy.lists) for policy in policies}) == 1
    assert len({id(policy.place) for policy in policies}) == 4
    assert scores_at(path) is scores_at(path)
    path.write_text("user_id,item_id,score\n1,17,1\n")
    assert settings.ranker(stage).lists.ranked.tolist() == [17]
