"""`evaluate` scores a policy as it would run: wrapped, frozen, and with the log's real visits."""

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab.study.export import export_log

RATES = np.array([0.9, 0.1, 0.1, 0.1, 0.1])
PAGES = 40_000


def uniform_log(rates, **columns):
    """`rates` is by item, or by page and item."""
    rng = np.random.default_rng(0)
    item = rng.integers(5, size=PAGES)
    click = rng.random(PAGES) < np.broadcast_to(rates, (PAGES, 5))[np.arange(PAGES), item]
    return slatelab.read_log(pd.DataFrame({"item_id": item, "click": click, "propensity": 0.2} | columns))


def value(log, target, **options):
    result = slatelab.evaluate(log, target, **options)
    assert result.reliable
    return result.estimates["replay" if options.get("replay") else "dr"].mean


@pytest.mark.parametrize("users", [False, True])
@pytest.mark.parametrize("replay", [False, True])
@pytest.mark.parametrize("share", [0.1, 0.7])
def test_a_holdout_gives_the_mixture(share, replay, users):
    log = uniform_log(RATES, **{"user_id": np.arange(PAGES) % 9000} if users else {})
    found = value(log, {"kind": "greedy", "holdout": share}, replay=replay)
    assert found == pytest.approx(share * 0.26 + (1 - share) * 0.9, abs=0.02)


@pytest.mark.parametrize(
    ("keys", "truth"),
    [
        ({"kind": "greedy", "fairness": 1.0}, RATES @ RATES / RATES.sum()),
        ({"kind": "greedy", "fairness": 1.0, "fair_share": "equal"}, 0.26),
        ({"kind": "scores"}, 0.9),
        ({"kind": "scores", "holdout": 1.0}, 0.26),
        ({"kind": "scores", "epsilon": 0.5}, 0.58),
        ({"kind": "scores", "fairness": 1.0, "fair_share": "equal"}, 0.26),
    ],
)
def test_a_wrapped_policy_has_the_wrapped_value(csv, keys, truth):
    path = {"path": csv("scores.csv", item_id=[0], score=[1])} if keys["kind"] == "scores" else {}
    assert value(uniform_log(RATES), keys | path) == pytest.approx(truth, abs=0.02)


class Personal:
    def __init__(self, world):
        self.clicks = np.zeros((world.users, world.items))

    def score(self, visit, rng):
        return self.clicks[visit.user][visit.candidates]

    def update(self, visit, slate, rewards):
        self.clicks[visit.user, slate[0]] += rewards[0]


class BySegment:
    def fit(self, log):
        self.best = log[log.click == 1].groupby("segment").item_id.first()

    def score_batch(self, candidates):
        return candidates.item_id == candidates.segment.map(self.best)


@pytest.mark.parametrize(
    ("target", "column"),
    [({"kind": Personal, "compiled": False}, "user_id"), ({"kind": BySegment}, "segment")],
)
def test_a_policy_that_serves_each_their_one_liked_item_earns_1(target, column):
    who = np.arange(PAGES) % 100
    result = slatelab.evaluate(uniform_log(np.eye(5)[who % 5], **{column: who}), target)
    assert result.estimates["snips"].mean == pytest.approx(1)
    assert result.estimates["dr"].low < 1 < result.estimates["dr"].high


@pytest.mark.parametrize("kind", ["greedy", "thompson"])
def test_a_target_forgets_nothing_once_it_is_frozen(kind):
    log = uniform_log(RATES, timestamp=1.7e9 + np.arange(PAGES) * 100)  # 23 days after the cut
    assert value(log, {"kind": kind, "half_life_days": 1}) == pytest.approx(0.9, abs=0.02)


def test_export_takes_a_study_that_makes_its_log():
    made = {
        "days": 1,
        "world": {"kind": "feed", "items": 9, "slate": 3},
        "policies": {"r": {"kind": "random"}},
    }
    world = {"kind": "log", "visits_per_day": 10, "clicks": {"model": "pbm"}}
    table = {"days": 1, "make_log": made, "world": world, "policies": {"p": {"kind": "logged"}}}
    assert export_log(table, draws=1).rows == 30
    assert slatelab.check(Personal, study=table, set={"compiled": False}).ok
    assert pytest.importorskip("slatelab.gym").make(table).reset(seed=1)[0]["offered"].sum() == 9
