"""A user model with queries, candidates, features and dynamics."""

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab import InputError
from slatelab.logs.write import to_frame
from slatelab.study.export import export_log

TABLES = {
    "requests": {"user_id": [0, 1, 2], "query": [0, 1, 1], "hour": [8, 12, 20]},
    "candidates": {"request_id": [0, 0, 1, 1, 1, 2], "item_id": [3, 1, 1, 2, 0, 2], "match": range(6)},
    "item_features": {"colour": ["red", "red", "blue", "green"]},
    "user_features": {"age": range(20, 120)},
}


class Stated:
    def __init__(self, world, given=None):
        self.given = given

    def tables(self):
        return {name: pd.DataFrame(table) for name, table in self.given.items()}

    def attract(self, visit, slate):
        assert set(slate) <= set(visit.candidates)
        return (1 + slate + 4 * (visit.user % 3)) / 20


def plan(tables=TABLES, policy="random", days=3, **world):
    world |= {"kind": Stated, "users": 100, "items": 4, "slate": 2, "compiled": False, "given": tables}
    return {"runs": 1, "days": days, "world": world, "policies": {"p": {"kind": policy}}}


def metrics(table):
    return {
        k: v["mean"] for k, v in slatelab.run(table, workers=1).summary["cells"][0]["policies"]["p"].items()
    }


def test_requests_bring_their_own_candidates_and_features():
    log = export_log(plan())
    rows = to_frame(log).astype({"user_id": int, "item_id": int, "query": int})
    assert log.truth["true_attraction"] == pytest.approx((1 + rows.item_id + 4 * rows.user_id) / 20)
    found = rows[["match", "user_id", "query", "hour", "age", "item_id", "colour", "propensity"]]
    assert sorted(set(found.itertuples(index=False, name=None))) == [
        (0, 0, 0, 8, 20, 3, "green", 1 / 2),
        (1, 0, 0, 8, 20, 1, "red", 1 / 2),
        (2, 1, 1, 12, 21, 1, "red", 1 / 3),
        (3, 1, 1, 12, 21, 2, "blue", 1 / 3),
        (4, 1, 1, 12, 21, 0, "red", 1 / 3),
        (5, 2, 1, 20, 22, 2, "blue", 1),
    ]


def test_a_static_model_has_regret():
    """The better item belongs on top, where a random order has it half of the time."""
    tables = {"candidates": {"item_id": [0, 3]}, "requests": {"user_id": [0]}}
    assert metrics(plan(tables, "oracle"))["regret"] == pytest.approx(0, abs=1e-12)
    assert metrics(plan(tables, days=30))["regret"] == pytest.approx(0.15 / 4, abs=0.003)


def test_the_oracle_has_no_regret_where_requests_differ():
    assert metrics(plan(policy="oracle"))["regret"] == pytest.approx(0, abs=0.04)


def test_dynamics_act_on_its_attraction():
    table = plan(dynamics={"satiation": {}}, days=10)
    still, tired = (export_log(one).truth["true_attraction"] for one in (plan(days=10), table))
    assert tired[0] == pytest.approx(still[0])
    assert (tired <= still + 1e-9).all()
    assert tired[-200:].mean() < still[-200:].mean() - 0.01
    assert "regret" not in metrics(table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"request": {}}, "did you mean 'requests'"),
        ({"item_features": {"colour": ["red"]}}, "a row for each of the 4 items"),
        ({"requests": {"user_id": [100]}}, "user_id of whole numbers from 0 to 99"),
        ({"candidates": {"item_id": ["a"]}}, "item_id of whole numbers from 0 to 3"),
        ({"candidates": {"query": [0], "item_id": [1]}}, "request 1 has no candidates"),
        ({"candidates": 3}, "must return a dict of data frames"),
        ({"item_features": {"item_id": [0, 1, 1, 2], "colour": list("abcd")}}, "each of the 4 items"),
    ],
)
def test_wrong_tables_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        export_log(plan(TABLES | change))


def test_features_may_name_their_items_in_any_order():
    features = {"item_id": [3, 0, 2, 1], "price": [3, 0, 2, np.nan]}
    rows = to_frame(export_log(plan({"item_features": features})))
    assert "item_item_id" not in rows
    np.testing.assert_array_equal(rows.price, np.array([0, np.nan, 2, 3])[rows.item_id.astype(int)])


def test_under_churn_the_model_and_the_policy_see_the_same_user():
    log = export_log(plan(dynamics={"churn": {"leave": 0.3, "arrivals": 0.3}}))
    rows = to_frame(log).astype({"user_id": int, "item_id": int})
    assert log.truth["true_attraction"] == pytest.approx((1 + rows.item_id + 4 * rows.user_id) / 20)
    assert list(rows.age) == list(rows.user_id + 20)


@pytest.mark.parametrize("more", [{}, {"churn": {"leave": 0.3, "arrivals": 0.3}}])
def test_satiation_follows_the_requests_own_user(more):
    """An item has lost attraction exactly where this user has clicked it before."""
    satiation = {"satiation": {"topic_share": 0, "memory": 100}}
    log = export_log(plan({"requests": {"user_id": range(100)}}, days=6, dynamics=satiation | more))
    rows = to_frame(log).astype({"user_id": int, "item_id": int})
    fresh = (1 + rows.item_id + 4 * (rows.user_id % 3)) / 20
    clicked_before = rows.groupby(["user_id", "item_id"]).click.cumsum() > rows.click
    assert clicked_before.any()
    assert list(log.truth["true_attraction"] < fresh - 1e-9) == list(clicked_before)


def test_equal_slates_have_no_regret_where_days_differ():
    class Weekend:
        def attract(self, visit, slate):
            return np.full(len(slate), 0.1 + 0.3 * (visit.day == 2) + visit.user / 100)

    table = plan(days=7) | {
        "world": {"kind": Weekend, "users": 10, "items": 4, "slate": 2, "compiled": False}
    }
    assert metrics(table)["regret"] == pytest.approx(0, abs=1e-12)
