"""In a log world the personalised policies start with each user's taste."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab.engine.briefing import Briefing, PastTraffic
from slatelab.engine.contract import Day
from slatelab.engine.random import root_key
from slatelab.engine.tables import Tables
from slatelab.policies.contract import Deployment
from slatelab.settings import kinds
from slatelab.worlds.log.settings import LogSettings
from tests.playing import assert_same, visit_of
from tests.policies.test_items import NONE, fill_slates, start_day, teach

KINDS = "personal_ucb", "personal_thompson", "factorisation"
USERS, ITEMS, PAGES, SLOTS = 40, 20, 8000, 4


def settings(kind, **keys):
    return kinds("slatelab.policies")[kind](kind=kind, **keys)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Even users like the even items, which are jazz, and odd users the others. No item is more popular."""
    folder, rng = tmp_path_factory.mktemp("tastes"), np.random.default_rng(0)
    user, item = rng.integers(USERS, size=(PAGES, 1)), rng.random((PAGES, ITEMS)).argsort()[:, :SLOTS]
    position = np.arange(1, SLOTS + 1)
    click = rng.random(item.shape) < np.where(user % 2 == item % 2, 0.5, 0.05) / position
    log = {"request_id": np.arange(PAGES)[:, None], "user_id": user, "item_id": item, "position": position}
    rows = {name: np.broadcast_to(values, item.shape).ravel() for name, values in log.items()}
    pd.DataFrame(rows | {"click": click.ravel(), "randomised": True}).to_csv(folder / "log.csv", index=False)
    genres = pd.DataFrame({"item_id": range(ITEMS), "genre": ["jazz", "rock"] * (ITEMS // 2)})
    genres.to_csv(folder / "items.csv", index=False)
    files = {"path": str(folder / "log.csv"), "item_features": str(folder / "items.csv")}
    return {"kind": "log", "clicks": {"model": "pbm"}} | files


@pytest.fixture(scope="module")
def world(table):
    return LogSettings.model_validate(table).load()


def built(world, policy, run=0):
    return policy.build(Deployment(world.stage(1, run, 0, 2).briefing))


def share_to_taste(world, policy):
    """Of the items on each user's first slate."""
    state, tables = built(world, policy), world.stage(1, 0, 0, 2).briefing.tables
    start_day(state, Day(0, 1, NONE, NONE))
    slates = np.zeros((USERS, 1, SLOTS), np.int32)
    for user in range(USERS):
        fill_slates(state, visit_of(range(ITEMS), SLOTS, user=user), slates[user], root_key(user))
    items = tables.item_ids[tables.item[slates[:, 0]]].astype(int)
    return np.mean(items % 2 == tables.user_ids.astype(int)[:, None] % 2)


@pytest.mark.parametrize("kind", KINDS)
def test_the_first_visit_is_ranked_for_its_users_taste(world, kind):
    assert share_to_taste(world, settings(kind)) > 0.98
    assert share_to_taste(world, settings(kind, start="cold")) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("kind", KINDS)
def test_each_run_gets_its_own_copy_whichever_came_first(table, world, kind):
    policy = settings(kind)
    teach(built(world, policy), visit_of(range(ITEMS), 1), np.zeros(1, np.int32), np.ones(1))
    afresh = built(LogSettings.model_validate(table).load(), policy, run=3)
    assert_same(built(world, policy, run=1).learned(), afresh.learned())


def briefing_of(rows, vectors, reads):
    weight = rows.get("impressions", 1)

    def counts(attention):
        columns = rows["reward"], weight * attention[rows["position"] - 1]
        return tuple(np.bincount(rows["candidate"], column, len(vectors)) for column in columns)

    past = PastTraffic(counts, lambda: reads.append(1) or rows, None)
    known = {"examination": np.array([1, 0.5, 0.2]), "own_tables": Tables.of_items(np.arange(len(vectors)))}
    return Briefing(2, 1, np.array([0, len(vectors)]), 3, vectors=vectors, past=past, **known)


@pytest.mark.parametrize("counted", [False, True])
def test_rows_count_once_at_their_own_position_as_in_a_fresh_ridge_solve(counted):
    rng, reads = np.random.default_rng(0), []
    vectors, shown = rng.normal(size=(6, 2)), rng.integers(1, 9, 200) if counted else np.ones(200, int)
    user, item, position = (rng.integers(size, size=200) for size in (3, 6, 3))
    rows = {
        "request": np.arange(200),
        "user": user,
        "candidate": item,
        "position": position + 1,
        "reward": rng.binomial(shown, 0.2) * 1.0,
    }
    briefing = briefing_of(rows | {"impressions": shown} if counted else rows, vectors, reads)
    examined = shown * briefing.examination[position]
    usual = (rows["reward"].sum() + 0.5) / (examined.sum() + 1)
    for kind, ridge in ("personal_ucb", 2), ("personal_thompson", 2), ("personal_ucb", 50):
        policy = settings(kind, ridge=ridge, item_prior=1e12).build(Deployment(replace(briefing)))
        x = vectors[item] * (user == 1)[:, None]
        weights = np.linalg.solve(
            x.T * examined @ x + ridge * np.eye(2), (rows["reward"] - examined * usual) @ x
        )
        assert policy.users.weights[1] == pytest.approx(weights, abs=1e-6)
        assert policy.examined == pytest.approx(np.bincount(item, examined))
        assert policy.attention.tolist() == [1, 0.5, 0.2]
    assert len(reads) == 2  # once for each ridge


def test_a_log_without_users_teaches_only_the_items_rates():
    rows = {"user": [0, 0], "candidate": [0, 1], "position": [1, 2], "reward": [0.0, 1.0]}
    briefing = briefing_of({name: np.array(values) for name, values in rows.items()}, np.eye(2), [])
    policy = settings("personal_ucb").build(Deployment(briefing))
    assert (policy.sums.tolist(), policy.examined.tolist()) == ([0, 1], [1, 0.5])
    assert not policy.users.weights.any()


def test_the_held_out_pages_confirm_what_the_log_taught(table):
    """A slate to taste earns 0.5 a look, and the log's random ones 0.275."""
    policies = {"logged": {"kind": "logged"}, "cold": {"kind": "factorisation", "start": "cold"}}
    policies |= {kind: {"kind": kind} for kind in ("personal_ucb", "factorisation")}
    result = slatelab.run({"runs": 4, "days": 1, "world": table, "policies": policies}, workers=1)
    checks = {check["policy"]: check["estimated"] for check in result.summary["cells"][0]["off_policy"]}
    assert set(checks) == {"personal_ucb", "factorisation"}
    for lift in checks.values():
        assert 0 < lift["low"] < 0.5 / 0.275 - 1 < lift["high"]
