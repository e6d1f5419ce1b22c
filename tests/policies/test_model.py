"""A user's own learner: what it is trained on, and what each correction for position makes of that."""

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab.engine.tables import Feature, Tables
from slatelab.policies.model.estimator import Estimator
from slatelab.policies.model.inputs import Inputs
from slatelab.policies.model.training import Recipe

FITS = []
CURVE = np.array([1, 0.5, 0.25])


class Spy:
    def fit(self, x, y):
        FITS.append((x, y))

    def predict(self, x):
        return x.price


def trained_on(world, **keys):
    FITS.clear()
    policy = {"kind": "model", "estimator": Spy, "encode": False} | keys
    study = {"days": 5, "world": world, "policies": {"model": policy}}
    return slatelab.export_log(study, draws=1), list(FITS)


def test_it_is_trained_on_the_log_and_then_on_its_own_pages(shop_world):
    log, (first, *later) = trained_on(shop_world, retrain_days=2)
    day = (log.time // 86_400 - log.time[0] // 86_400)[log.page_of_row]
    assert len(first[0]) == 3200 * 8
    assert {"user_id", "item_id", "price", "text_match", "position"} <= set(first[0])
    assert "score" not in first[0]
    assert len(later) == 2
    for (x, y), morning in zip(later, (2, 4), strict=True):
        assert x.item_id[len(first[0]) :].tolist() == log.item_ids[log.item[day < morning]].tolist()
        assert y[len(first[0]) :].tolist() == log.click[day < morning].tolist()
    prices = log.item_features.price[log.item_ids[log.item]].to_numpy().reshape(-1, 8)
    assert (np.diff(prices) <= 0).all()


def test_a_window_and_a_cold_start_leave_earlier_pages_out(shop_world):
    log, fits = trained_on(shop_world, start="cold", window_days=1, correction="none")
    by_day = np.unique(log.time[log.page_of_row] // 86_400, return_counts=True)[1]
    assert [len(x) for x, _ in fits] == by_day[:-1].tolist()
    assert "position" not in fits[0][0]


def test_it_can_learn_from_margin(shop_world):
    log, fits = trained_on(shop_world, reward="margin", retrain_days=4)
    own = fits[-1][1][len(fits[0][1]) :]
    assert own.any()
    assert own == pytest.approx(log.margin[: len(own)])


def scores_after_biased_log(estimator, correction, **parameters):
    """The worst item is mostly shown first, and so has the most clicks."""
    rng, attraction, pages = np.random.default_rng(0), np.array([0.3, 0.4, 0.5]), 8000
    shuffled = rng.random((pages, 3)).argsort(axis=1)
    item = np.where(rng.random((pages, 1)) < 0.3, shuffled, np.arange(3))
    rows = {
        "number": np.repeat(np.arange(pages), 3),
        "position": np.tile([1, 2, 3], pages),
        "candidate": item.ravel(),
        "reward": (rng.random(item.shape) < attraction[item] * CURVE).ravel() * 1.0,
    }
    tables = Tables(
        np.arange(3), np.array(list("abc")), features={"name": Feature("item", np.array(list("abc"), object))}
    )
    inputs = Inputs.of(tables, dict(tables.features), ids=False)
    recipe = Recipe(Estimator.of(estimator, parameters, "."), tables, inputs, correction, CURVE, 0)
    return recipe.trained(rows).scores({"candidate": np.arange(3)})


@pytest.mark.parametrize(
    "estimator",
    [
        "sklearn.linear_model.LogisticRegression",
        "sklearn.tree.DecisionTreeRegressor",
        "lightgbm.LGBMClassifier",
        "lightgbm.LGBMRanker",
    ],
)
@pytest.mark.parametrize("correction", ["none", "position", "ipw"])
def test_only_a_correction_finds_the_best_item_in_a_biased_log(estimator, correction):
    pytest.importorskip(estimator.partition(".")[0])
    scores = scores_after_biased_log(
        estimator, correction, **{"n_estimators": 20} if "LGBM" in estimator else {}
    )
    assert np.argmax(scores) == (0 if correction == "none" else 2)


def test_a_regressor_with_weights_gives_the_attraction_itself():
    scores = scores_after_biased_log("sklearn.tree.DecisionTreeRegressor", "ipw")
    assert scores == pytest.approx([0.3, 0.4, 0.5], abs=0.04)


def test_an_items_rate_leaves_out_the_rows_own_click():
    tables, rng = Tables(np.arange(500), np.arange(500).astype(str)), np.random.default_rng(0)
    rows = {"number": np.arange(2000), "candidate": rng.integers(500, size=2000)}
    rows["reward"] = (rng.random(2000) < 0.3) * 1.0
    rate = Inputs.of(tables, {}, ids=True).for_training(rows, np.ones(2000))[0][:, 0]
    leaky = pd.Series(rows["reward"]).groupby(rows["candidate"]).transform("mean")
    assert abs(np.corrcoef(rate, rows["reward"])[0, 1]) < 0.1 < np.corrcoef(leaky, rows["reward"])[0, 1]


def test_an_instance_is_never_fitted_and_workers_do_not_change_the_result():
    from sklearn.linear_model import Ridge

    study = {"runs": 2, "days": 3, "world": {"kind": "feed", "users": 60, "items": 20, "slate": 3}}
    study["policies"] = {"model": {"kind": "model", "estimator": (given := Ridge(alpha=3))}}
    one, two = (slatelab.run(study, workers=workers).tables["runs"] for workers in (1, 2))
    assert one.equals(two)
    assert not hasattr(given, "coef_")


def test_a_study_that_retrains_is_small_unless_it_says_otherwise():
    policies = {
        "random": {"kind": "random"},
        "model": {"kind": "model", "estimator": "sklearn.linear_model.Ridge"},
    }
    study = {
        "days": 3,
        "world": {"kind": "feed", "users": 200, "items": 10, "slate": 2, "seed": 1},
        "policies": policies,
    }
    study |= {"stress": {"world.clicks.steepness": [0, 1], "steps": 3}, "ab_test": {"runs": 32}}
    cell = slatelab.run(study, workers=1).summary["cells"][0]
    assert (cell["runs"], cell["stress"]["scenarios"], len(cell["stress"]["sweeps"][0]["steps"])) == (
        16,
        4,
        3,
    )
    assert [plan["share"] for plan in cell["ab_test"]] == [0.5]
