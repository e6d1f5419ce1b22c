"""A policy that scores many requests in one call, and learns in another."""

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab import InputError, RunError
from slatelab.logs.write import to_frame
from slatelab.policies import batch, recording
from slatelab.study.export import export_log

FEED = {"kind": "feed", "users": 20, "items": 12, "slate": 3}
COLUMNS = ["user_id", "item_id", "position", "click"]


def plan(policy, days=4, **world):
    return {"runs": 1, "days": days, "world": FEED | world, "policies": {"p": policy}}


def rows_of(frame):
    return frame[COLUMNS].astype(str).to_numpy().tolist()


@pytest.fixture
def spy():
    """A class, and the frames that its `fit` is given."""
    logs = []

    class Spy:
        def fit(self, log):
            logs.append(log)

        def score_batch(self, candidates):
            return np.zeros(len(candidates))

    return Spy, logs


class Rates:
    def fit(self, log):
        self.rates = log.groupby("item_id").click.mean()

    def score_batch(self, candidates):
        return candidates.item_id.map(self.rates).fillna(0.5)


@pytest.mark.parametrize("keys", [{}, {"epsilon": 0.3, "explore_slots": [2], "holdout": 0.2}])
@pytest.mark.parametrize("dynamics", [{}, {"churn": {}, "turnover": {"rate": 0.2}}])
def test_it_equals_the_per_visit_policy_with_the_same_scores(monkeypatch, keys, dynamics):
    class PerVisit:
        def score(self, visit, rng):
            return np.sin(visit.candidates * (visit.user + 1.0) + visit.day)

    class Batch:
        def score_batch(self, rows):
            item = rows.item_id.astype(str).str.partition("#")[0].astype(int)
            return np.sin(item * (rows.user_id.astype(int) + 1.0) + rows.day).sort_values()

    monkeypatch.setattr(batch, "_CANDIDATES", 100)  # several calls a day
    ours, theirs = (
        to_frame(export_log(plan(policy | keys, dynamics=dynamics), draws=1))
        for policy in ({"kind": Batch}, {"kind": PerVisit, "compiled": False})
    )
    assert rows_of(ours) == rows_of(theirs)


@pytest.mark.parametrize(
    ("keys", "delay", "pages"),
    [
        ({}, {}, [20, 40, 60]),
        ({"retrain_days": 2}, {}, [40]),
        ({"frozen": True}, {}, []),
        ({}, {"nightly": True}, [20, 40, 60]),
        ({}, {"lag_days": 1.5}, [10, 30]),
        ({}, {"every_visits": 25}, [25, 50]),
    ],
)
def test_fit_sees_exactly_the_pages_heard_so_far(spy, monkeypatch, keys, delay, pages):
    monkeypatch.setattr(recording, "_ROWS", 21)  # its buffer fills within a day
    shown = to_frame(export_log(plan({"kind": spy[0]} | keys, dynamics={"delay": delay})))
    assert list(map(rows_of, spy[1])) == [rows_of(shown[: 3 * count]) for count in pages]


def test_an_arm_of_an_ab_test_scores_and_fits_its_own_users_alone(spy):
    from slatelab.policies.deploy import deploy
    from slatelab.study.export import Simulation

    simulation = Simulation.of(plan({"kind": spy[0]}, days=3))
    for share in (0.0, 0.4), (0.4, 1.0):
        deploy(simulation.stage, simulation.policy._replace(share=share)).play()
    first, second = (log.groupby("user_id").page.nunique() for log in spy[1][1::2])
    assert sorted([*first.index, *second.index]) == list(range(20))
    assert {*first, *second} == {2}


@pytest.mark.parametrize("timed", [True, False])
def test_evaluate_fits_it_to_the_earlier_pages_alone(spy, timed):
    shown = to_frame(export_log(plan({"kind": "random"}, users=500)))
    shown = shown if timed else shown.drop(columns="timestamp")
    slatelab.evaluate(shown, {"kind": spy[0], "retrain_days": 5}, train=0.4)
    assert list(map(rows_of, spy[1])) == [rows_of(shown[: 3 * 800])]
    rates = shown[: 3 * 800].groupby("item_id", observed=True).click.mean().rename("score").reset_index()
    stated = slatelab.evaluate(shown[3 * 800 :], rates).estimates["ips"]
    assert slatelab.evaluate(shown, {"kind": Rates}, train=0.4).estimates["ips"] == pytest.approx(stated)


def test_a_model_without_a_fit_yet_shows_random_slates():
    shown = to_frame(export_log(plan({"kind": Rates}, days=2, users=300)))
    first, second = shown[:900], shown[900:]
    assert (first.propensity == 1 / 12).all()
    rates = first.groupby("item_id").click.mean()
    assert list(rates[second.item_id]) == list(rates.nlargest(3)) * 300
    with pytest.raises(RunError, match="no attribute 'rates'"):
        export_log(plan({"kind": Rates, "frozen": True}))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda rows: rows.item_id.map({0: 1.0}), "gave item 1 the score nan"),
        (lambda rows: rows.groupby("item_id").size(), "returned 12 numbers; return 240"),
        (lambda rows: np.zeros((len(rows), 2)), r"shape \(240, 2\)"),
        (lambda rows: None, "returned None"),
        (lambda rows: rows["price"], r"KeyError: 'price' \(test_batch.py, line"),
    ],
)
def test_a_wrong_answer_stops_the_run_with_its_cause(answer, message):
    class Wrong:
        def score_batch(self, candidates):
            return answer(candidates)

    with pytest.raises(RunError, match=f"'p' failed at visit 1 of run 1: .*{message}"):
        slatelab.run(plan({"kind": Wrong}), workers=1)


def test_a_failing_fit_and_a_wrong_table_name_their_cause():
    class Wrong(Rates):
        def fit(self, log):
            raise ValueError("one class only")

    with pytest.raises(RunError, match=r"visit 21 .*one class only .*in fit"):
        export_log(plan({"kind": Wrong}))
    with pytest.raises(InputError, match="cannot be compiled"):
        export_log(plan({"kind": Rates, "compiled": True}))


def test_in_the_storefront_it_sees_its_feature_set_and_learns_from_money(spy):
    world = {"kind": "storefront", "visits_per_day": 50, "products": 200}
    log = export_log({"days": 2, "world": world, "policies": {"p": {"kind": spy[0]}}})
    (rows,) = spy[1]
    assert list(rows.reward) == list(log.reward[:50])
    assert list(rows.item_id) == list(log.item_ids[log.item[:50]])
    context = rows.drop(columns=["request_id", "day", "page", "item_id", "position", "reward"])
    assert set(pd.unique(context.to_numpy().ravel())) == {0, 1}


def test_a_misspelt_column_is_not_taken_for_a_missing_model():
    class Misspelt(Rates):
        def score_batch(self, candidates):
            return candidates.prise

    with pytest.raises(RunError, match=r"'prise'.*Its columns are request_id, user_id, item_id"):
        export_log(plan({"kind": Misspelt}, days=1))


def test_ids_keep_their_type_when_items_are_replaced():
    seen = []

    class Spy:
        def score_batch(self, candidates):
            seen.extend(candidates.item_id)
            return np.zeros(len(candidates))

    export_log(plan({"kind": Spy}, dynamics={"turnover": {"rate": 0.3}}))
    assert {type(item) for item in seen} == {str}
    assert any(item.endswith("#2") for item in seen)
