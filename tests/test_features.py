"""Features and the user's own ids reach every kind of policy and every export."""

import json

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab import InputError
from slatelab.logs.write import to_frame
from slatelab.study.export import Simulation, export_log
from slatelab.study.made_log import open_study

ITEMS = pd.DataFrame(
    {"item_id": ["007", "7", "x", "y"], "price": [4.0, 1, np.nan, 3], "brand": ["a", "b", "a", "c"]}
)
USERS = pd.DataFrame({"user_id": ["u0", "u1", "u2"], "age": [20.0, 30, 40], "likes": ["007", "7", "x"]})
WORLD = {"kind": "log", "path": "log.csv", "visits_per_day": 60, "clicks": {"model": "pbm"}}
FEATURES = {"item_features": "items.csv", "user_features": "users.csv", "features": ["device"]}
FULL = WORLD | FEATURES | {"candidates": "lists.csv"}


@pytest.fixture(autouse=True)
def lists(tmp_path, monkeypatch):
    """Each request has three of the four items, and shows two. A user clicks only the item that they like."""
    monkeypatch.chdir(tmp_path)
    rng, page = np.random.default_rng(0), np.repeat(np.arange(1200), 3)
    rows = pd.DataFrame(
        {
            "request_id": [f"r{number}" for number in page],
            "user_id": USERS.user_id.to_numpy()[page % 3],
            "query": np.where(page % 2, "cat", "dog"),
            "device": np.where(page % 5, "phone", "desktop"),
            "item_id": ITEMS.item_id.to_numpy()[rng.random((1200, 4)).argsort(axis=1)[:, :3].ravel()],
            "position": [1, 2, 3] * 1200,
            "propensity": 0.25,
            "match": rng.permutation(3600) / 8,
        }
    )
    rows["click"] = (rows.item_id == USERS.likes.to_numpy()[page % 3]) * 1
    rows[rows.position < 3].to_csv("log.csv", index=False)
    rows[["request_id", "item_id", "match"]].to_csv("lists.csv", index=False)
    ITEMS[::-1].to_csv("items.csv", index=False)
    USERS[::-1].to_csv("users.csv", index=False)
    return rows


def plan(policy, world=FULL, days=2):
    return {"runs": 1, "days": days, "world": world, "policies": {"p": policy}}


def assert_described(rows, lists, request="request_id"):
    """Each row has the features that the files give for its ids."""
    expected = (
        lists.merge(ITEMS, on="item_id").merge(USERS, on="user_id").set_index(["request_id", "item_id"])
    )
    expected = expected.loc[list(zip(rows[request], rows.item_id, strict=True))]
    for name in "user_id", "query", "device", "brand", "likes":
        assert list(rows[name]) == list(expected[name]), name
    for name in "match", "price", "age":
        np.testing.assert_array_equal(rows[name], expected[name])


@pytest.mark.parametrize("dynamics", [{}, {"churn": {}}])
def test_a_batch_policy_gets_every_candidate_with_its_ids_and_features(lists, dynamics):
    scored, logs = [], []

    class Spy:
        def fit(self, log):
            logs.append(log)

        def score_batch(self, candidates):
            scored.append(candidates)
            return candidates.match

    export_log(plan({"kind": Spy}, FULL | {"dynamics": dynamics}))
    assert len(scored) == len(logs) == 2
    for rows in scored + logs:
        assert_described(rows, lists)
    assert set(scored[0].groupby("request_id").size()) == {3}
    assert list(logs[0].click) == list(lists[lists.position < 3].click[: 2 * 960])  # not the held-out pages
    assert len(logs[1]) == 2 * (960 + 60)


@pytest.mark.parametrize("dynamics", [{}, {"drift": {}, "delay": {"nightly": True}}, {"churn": {}}])
def test_a_per_visit_policy_gets_the_same(lists, dynamics):
    seen = []

    class Spy:
        def __init__(self, world):
            self.world = world

        def score(self, visit, rng):
            world = self.world
            context = dict(zip(world.feature_names, visit.features, strict=True))
            rows = world.item_features.iloc[visit.candidates].assign(
                **world.user_features.iloc[visit.user],
                **dict(zip(world.candidate_feature_names, visit.candidate_features.T, strict=True)),
                device="phone" if context["device=phone"] else "desktop",
                request_id=f"r{visit.request}",
            )
            seen.append(rows)
            return rng.random(len(rows))

    slatelab.run(plan({"kind": Spy, "compiled": False}, FULL | {"dynamics": dynamics}, days=1), workers=1)
    assert len(seen) == 60
    assert_described(pd.concat(seen), lists)


def test_a_compiled_policy_a_batch_policy_and_a_file_of_scores_show_the_same_slates(lists):
    class PerVisit:
        def score(self, visit, rng):
            return visit.candidate_features[:, 0]

    class Batch:
        def score_batch(self, candidates):
            return candidates.match

    lists.rename(columns={"match": "score"})[["request_id", "item_id", "score"]].to_csv("s.csv", index=False)
    policies = {"kind": PerVisit, "compiled": True}, {"kind": Batch}, {"kind": "scores", "path": "s.csv"}
    best = lists.sort_values("match", ascending=False).groupby("request_id").item_id.agg(list).str[:2]
    for policy in policies:
        shown = to_frame(export_log(plan(policy), draws=1))
        assert list(shown.item_id) == best[shown.logged_request_id[::2]].sum()


@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_an_export_has_them_and_reads_back(lists, name):
    simulation = Simulation.of(plan({"kind": "random"}))
    assert_described(to_frame(simulation.log()), lists, "logged_request_id")
    features = ["logged_request_id", "device", "brand", "likes", "match", "price", "age"]
    read = slatelab.read_log(simulation.write(name), features=features)
    assert_described(to_frame(read), lists, "logged_request_id")


def test_the_logs_own_columns_and_lists_by_query_are_features_too(lists):
    scored = []

    class Spy:
        def score_batch(self, candidates):
            scored.append(candidates)
            return np.zeros(len(candidates))

    export_log(
        plan({"kind": Spy}, WORLD | FEATURES | {"features": ["device", "match"], "reorder_only": True})
    )
    assert_described(scored[0], lists)
    by_query = pd.DataFrame({"query": ["cat"] * 2 + ["dog"] * 3, "item_id": ["7", "new", "7", "x", "y"]})
    by_query.assign(price=range(5)).to_csv("lists.csv", index=False)
    export_log(plan({"kind": Spy}, FULL))
    found = scored[-1].drop_duplicates(["query", "item_id"]).sort_values(["query", "item_id"])
    assert found[["query", "item_id"]].to_numpy().tolist() == by_query.to_numpy().tolist()
    assert list(found.candidate_price) == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(found.price, [1, np.nan, 1, np.nan, 3])


def test_scores_may_be_by_user():
    USERS.rename(columns={"likes": "item_id", "age": "score"}).to_csv("s.csv", index=False)
    top = to_frame(export_log(plan({"kind": "scores", "path": "s.csv"}, WORLD | FEATURES))).query(
        "position == 1"
    )
    assert list(top.item_id) == list(top.likes)


def test_evaluate_gives_a_policy_the_features(cli, tmp_path):
    (tmp_path / "p.py").write_text(
        "class P:\n    def score_batch(self, c):\n"
        "        return (c.item_id == c.likes).where(c.device == 'phone', c.brand == 'c')"
    )
    (tmp_path / "p.toml").write_text('kind = "p.py:P"')
    options = "--item-features", "items.csv", "--user-features", "users.csv", "--feature", "device"
    done = cli("evaluate", "log.csv", "--target", "p.toml", "--top", 1, "--json", *options)
    estimate = json.loads(done.out)["estimates"]["snips"]
    assert estimate["low"] < 0.8 < estimate["high"]
    assert estimate["low"] > 0.6  # without the users' features it would be 0.27
    assert "no attribute 'likes'" in cli("evaluate", "log.csv", "--target", "p.toml").err


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("item_features", "item_id,price\n7,1\n7,2", "row 3.*repeats an earlier row's item_id"),
        ("item_features", "item_id,price\nq,1", "it has 'q', and .*log.csv has"),
        ("item_features", "item_id\n7", "no column beside item_id"),
        (
            "item_features",
            "item_id,price\n7,ca. 5" + "".join(f"\ni{n},{n}" for n in range(30)),
            "among numbers",
        ),
        ("user_features", "name,age\nu0,1", "user_id"),
        ("candidates", "request_id,item_id\nother,7", "has no request_id of"),
        ("candidates", "query,item_id\nfish,7", "has no query of"),
    ],
)
def test_a_wrong_table_is_refused(tmp_path, key, text, message):
    (tmp_path / "wrong.csv").write_text(text)
    with pytest.raises(InputError, match=f"wrong.csv.*{message}"):
        export_log(plan({"kind": "random"}, WORLD | {key: "wrong.csv"}))


@pytest.mark.parametrize(("name", "message"), [("click", "is the log's click"), ("devise", "devise")])
def test_a_wrong_feature_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        slatelab.read_log("log.csv", features=[name])


def test_true_and_false_are_numbers(tmp_path, lists):
    (tmp_path / "flags.csv").write_text("item_id,new,note\n7,TRUE,true\nx,false,maybe\ny,,false")
    log = slatelab.read_log(lists.assign(late=lists.match > 9), features=["late"], item_features="flags.csv")
    np.testing.assert_array_equal(log.item_features.new, [1, 0, np.nan])
    assert list(log.item_features.note) == ["true", "maybe", "false"]
    assert log.features["late"].sum() == (lists.match > 9).sum()


def test_a_partial_file_of_features_is_noted():
    ITEMS[:1].to_csv("items.csv", index=False)
    notes = " ".join(open_study(plan({"kind": "random"}), (), None).study.world.load().notes)
    assert "item_features has no row for 3 of 4 items" in notes
    assert "user_features" not in notes


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_export_with_purchases_can_be_read_again(name):
    log = pd.read_csv("log.csv", dtype={"item_id": str})
    log.assign(purchase=log.click * (log.index % 5 == 0)).to_csv("log.csv", index=False)
    simulation = Simulation.of(plan({"kind": "random"}, WORLD))
    expected = simulation.log().purchase
    assert set(expected) == {0, 1}
    assert slatelab.read_log(simulation.write(name)).purchase == pytest.approx(expected)
