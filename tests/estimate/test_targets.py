from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slatelab.errors import InputError
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.estimate.off_policy.tabulated import tabulated_target
from slatelab.logs.read import read_log
from slatelab.logs.score_file import read_scores
from slatelab.policies.propensities import drawn, ranked
from slatelab.stats.plackett_luce import gain_gradient, position_propensities


def by_enumeration(weight, slots):
    chances = np.zeros((len(weight), slots))
    for slate in permutations(range(len(weight)), slots):
        left = [sum(w for i, w in enumerate(weight) if i not in slate[:k]) for k in range(slots)]
        chances[slate, range(slots)] += np.prod(weight[list(slate)] / left)
    return chances


@given(st.lists(st.floats(-12, 12), min_size=3, max_size=5), st.integers(1, 3))
def test_drawing_by_weight_matches_enumeration(logits, slots):
    weight = np.exp(logits) / np.exp(logits).sum()
    assert position_propensities(np.array([0, len(weight)]), weight, slots) == pytest.approx(
        by_enumeration(weight, slots), abs=1e-8
    )


@pytest.mark.parametrize("slots", [1, 3])
def test_its_gradient_matches_differences(slots):
    rng = np.random.default_rng(0)
    weight, gain = rng.dirichlet(np.ones(5)), rng.normal(size=(5, slots))
    moved = [
        by_enumeration(weight * np.exp(step), slots) - by_enumeration(weight / np.exp(step), slots)
        for step in 1e-5 * np.eye(5)
    ]
    assert gain_gradient(np.array([0, 5]), weight, gain) == pytest.approx(
        [(gain * m).sum() / 2e-5 for m in moved], abs=1e-7
    )


def test_items_of_no_weight_come_last():
    profile, table = drawn(np.zeros(4, int), np.array([0, 3.0, 0, 1]), 3)
    assert table[profile] == pytest.approx(
        np.array([[0, 0, 0.5], [0.75, 0.25, 0], [0, 0, 0.5], [0.25, 0.75, 0]])
    )


@given(st.lists(st.integers(0, 2), min_size=1, max_size=5))
def test_ties_share_their_positions(scores):
    scores, slots = np.array(scores, float), min(len(scores), 3)
    orders = [p for p in permutations(range(len(scores))) if (np.diff(scores[list(p)]) <= 0).all()]
    expected = np.mean([np.eye(len(scores))[:, order[:slots]] for order in orders], axis=0)
    profile, table = ranked(np.repeat([0, 1], len(scores)), np.tile(scores, 2), slots)
    assert table[profile] == pytest.approx(np.vstack([expected, expected]))


@pytest.fixture(scope="module")
def serving():
    """Two queries with the items a and b, and b and c, each in both orders."""
    columns = {
        "request_id": np.repeat(list("1234"), 2),
        "user_id": list("uuvvuuvv"),
        "query": list("xxxxyyyy"),
    }
    log = pd.DataFrame(
        columns
        | {"item_id": list("abbabccb"), "position": [1, 2] * 4, "click": [1, 0] * 4, "propensity": 0.5}
    )
    return LoggingPolicy.of(read_log(log))


@pytest.mark.parametrize(
    ("table", "chances"),
    [
        ({"item_id": list("abcz"), "score": [1, 2, 3, 9]}, [0, 0, 1, 1, 0, 0, 1, 1]),
        ({"item_id": ["a"], "score": [-5]}, [1, 1, 0, 0, 0.5, 0.5, 0.5, 0.5]),
        ({"query": list("xxy"), "item_id": list("zab"), "score": [2, 1, 1]}, [0, 0, 0, 1, 1, 1, 0, 0]),
        ({"user_id": list("uv"), "item_id": list("ac"), "score": [1, 1]}, [1, 1, 0.5, 0.5, 0.5, 0.5, 1, 1]),
        ({"request_id": list("1234"), "item_id": list("abcb"), "score": [1] * 4}, [1, 1, 1, 1, 0, 0, 0, 0]),
        (
            {"item_id": list("abc"), "probability": [0.6, 0.2, 0.2]},
            [0.75, 0.75, 0.25, 0.25, 0.5, 0.5, 0.5, 0.5],
        ),
        (
            {"query": list("xxyy"), "item_id": list("abcb"), "position": [1, 2, 1, 2]},
            [1, 1, 0, 0, 0, 0, 1, 1],
        ),
    ],
)
def test_a_table_is_laid_over_the_log(serving, table, chances):
    assert tabulated_target(serving, read_scores(pd.DataFrame(table)))[0].chance == pytest.approx(chances)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"item_id": list("aa"), "score": [1, 2]}, "repeats"),
        ({"item_id": list("ab"), "probability": [0.5, 0.2]}, "sum to 0.7"),
        ({"item_id": list("ab"), "probability": [1.5, -0.5]}, "impossible"),
        ({"item_id": list("ab"), "score": [1, 2], "probability": [0.5, 0.5]}, "either score or probability"),
        ({"item_id": list("ab"), "colour": [1, 2]}, "either score or probability"),
        ({"item_id": ["A"], "score": [1]}, "check the ids"),
        ({"item_id": ["a"], "segment": ["s"], "score": [1]}, "has a column segment"),
        ({"item_id": ["a"], "position": [1]}, "nothing for position 2"),
        ({"item_id": ["a", "a"], "position": [1, 2]}, "at most once"),
        ({"item_id": ["a"], "score": [1], "learned_from": ["1:a"], "format": [2]}, "another version"),
    ],
)
def test_a_wrong_table_is_refused(serving, table, message):
    with pytest.raises(InputError, match=message):
        tabulated_target(serving, read_scores(pd.DataFrame(table)))
