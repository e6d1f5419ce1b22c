"""Rules on a ranker, against plain loops over the sample marketplace's own files."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import slatelab
from slatelab import InputError
from slatelab.engine.formula import Formula
from slatelab.engine.tables import Feature, Tables
from slatelab.logs.sources import stamped
from slatelab.policies.contract import AnyPolicySettings
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.policies.rules.program import FEATURES, Program, take_steps
from slatelab.settings import validated
from slatelab.worlds.contract import AnyWorldSettings
from slatelab.worlds.log import loading

REQUESTS, SLOTS = 150, 8


@pytest.fixture(scope="module")
def pages(shop_world):
    """A policy's pages for the first requests that were not random, by request id."""
    world = validated(AnyWorldSettings, shop_world).load()
    tables, stage = world.traffic.tables, world.stage_in_turn(0, 0, REQUESTS)

    def serve(kind="logged", **keys):
        driver = deploy(stage, NamedPolicy("", validated(AnyPolicySettings, {"kind": kind} | keys)))
        found = {}
        for request in range(REQUESTS):
            driver.play(request + 1)
            if request in world.traffic.served:
                items = tables.item_ids[tables.item[driver.run.page.slate]]
                found[int(tables.request_ids[request])] = items.tolist()
        return found

    return serve


@pytest.fixture(scope="module")
def offers(shop):
    """Each request's candidates, with their features, in the incumbent's order."""
    times = pd.read_parquet(shop / "log.parquet").groupby("request_id").timestamp.first()
    rows = pd.read_parquet(shop / "candidates.parquet").query(f"request_id < {REQUESTS}")
    rows = rows.merge(pd.read_csv(shop / "items.csv", parse_dates=["launch_date"]))
    rows["age_days"] = (rows.request_id.map(times) - rows.launch_date) / pd.Timedelta(days=1)
    ranked = rows.sort_values("score", ascending=False, kind="stable").groupby("request_id")
    return {request: part.assign(rank=np.arange(len(part)) + 1) for request, part in ranked}


def best(offer, values):
    return offer.item_id.to_numpy()[np.argsort(-np.asarray(values, float), kind="stable")].tolist()


def assert_follows(served, offers, reference):
    assert len(served) > 100
    assert served == {request: reference(offers[request])[:SLOTS] for request in served}


@pytest.mark.parametrize("formula", ["score", "-rank", "score * (1 + 0 * high_margin)"])
def test_a_rule_of_no_effect_leaves_every_page_as_logged(pages, formula):
    assert pages(rerank=formula, at_most={"brand": SLOTS}) == pages()


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("score * (1 + 0.5 * high_margin)", lambda o: o.score * (1 + 0.5 * o.high_margin)),
        ("-rank + 3.5 * (price > 40)", lambda o: -o["rank"] + 3.5 * (o.price > 40)),
        ("ln(score) + text_match * stars", lambda o: np.log(o.score) + o.text_match * o.stars),
        ("score * (2 if age_days < 10 else 1)", lambda o: o.score * np.where(o.age_days < 10, 2, 1)),
        (
            "score / (1 + (brand in ['brand0', 'brand5']))",
            lambda o: o.score / (1 + o.brand.isin(["brand0", "brand5"])),
        ),
    ],
)
def test_a_formula_ranks_as_pandas_does(pages, offers, formula, value):
    served = pages(rerank=formula)
    assert served != pages()
    assert_follows(served, offers, lambda offer: best(offer, value(offer)))


def test_items_over_a_cap_move_behind_all_others(pages, offers):
    def capped(offer):
        seen, kept, later = Counter(), [], []
        for item, brand in zip(offer.item_id, offer.brand, strict=True):
            seen[brand] += 1
            (kept if seen[brand] <= 1 else later).append(item)
        return kept + later

    assert_follows(pages(at_most={"brand": 1}), offers, capped)


def test_diversity_is_maximal_marginal_relevance(pages, offers):
    def diverse(offer):
        relevance, brand, taken = (offer.score - offer.score.min()) / np.ptp(offer.score), offer.brand, []
        for _ in range(SLOTS):
            gain = 0.7 * relevance - 0.3 * brand.isin(brand[taken])
            taken.append(gain.drop(taken).idxmax())
        return offer.item_id[taken].tolist()

    assert_follows(pages(diversity=0.3, diversity_by=["brand"]), offers, diverse)


def test_a_slot_goes_to_an_item_that_is_new_by_its_launch_date(pages, offers):
    served, logged = pages(new_item_slots=[1], new_item_days=20), pages()
    for request, page in served.items():
        young = set(offers[request].query("age_days < 20").item_id)
        assert page[0] in young if young else page == logged[request]
        assert page[1:] == [item for item in logged[request] if item != page[0]][: SLOTS - 1]
    assert served != logged


def test_rules_apply_to_a_file_of_scores_as_well(pages, offers, shop):
    new = pd.read_parquet(shop / "new_model.parquet").set_index(["request_id", "item_id"]).score.sort_index()

    def blended(offer):
        return best(offer, new[offer.request_id.iloc[0]][offer.item_id].to_numpy() + offer.score / 2)

    served = pages("scores", path=str(shop / "new_model.parquet"), rerank="score + incumbent_score / 2")
    assert_follows(served, offers, blended)


LEAVES = st.sampled_from(["score", "rank", "a", "b", "2", "0.5"])
FORMS = ["({} + {})", "({} - {})", "({} * {})", "({} < {})", "({} >= {})", "min({}, {})", "max({}, {})"]
FORMS += [
    "({} and {})",
    "({} or not {})",
    "({} if a > 1 else -{})",
    "({} / exp(min({}, 3)))",
    "sqrt(abs({} * {}))",
]
FORMULAS = st.recursive(
    LEAVES, lambda part: st.builds(str.format, st.sampled_from(FORMS), part, part), max_leaves=6
)


@given(FORMULAS)
def test_the_steps_give_what_the_formula_gives_on_whole_columns(text):
    columns = {"score": 0.3, "rank": 4.0, "a": np.array([1.5]), "b": np.array([-2.0])}
    features = {"a": Feature("item", columns["a"]), "b": Feature("user", columns["b"])}
    program, formula = (
        Program(Tables(np.zeros(1, int), np.array(["x"]), features=features)),
        Formula("", text),
    )
    place, row = program.add_formula(formula), np.zeros(program.width)
    row[: FEATURES + len(program.features)] = [0.3, 4, *(feature.values[0] for feature in program.features)]
    take_steps(program.records(), row)
    assert row[program.finished(place)] == pytest.approx(np.ravel(formula(columns))[0])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"rerank": "score *"}, "cannot read it"),
        ({"rerank": "__import__('os')"}, "unknown function '__import__'"),
        ({"rerank": "score * hihg_margin"}, "unknown feature 'hihg_margin'; did you mean 'high_margin'"),
        ({"rerank": "score * brand"}, "brand is text"),
        ({"rerank": "score * (brand == 'Acme')"}, "unknown value 'Acme'"),
        ({"rerank": "score + ln(high_margin)"}, r"ln\(high_margin\) has no value for"),
        ({"rerank": "score", "strength": 1}, "strength stands for a number in rerank"),
        ({"rerank": "score * strength"}, "give it a value"),
        ({"rerank": "score / high_margin"}, "divides by high_margin, which is sometimes 0"),
        ({"at_most": {"seller": 2}}, "at_most: unknown feature 'seller'"),
        ({"diversity": 0.5, "diversity_by": ["colour"]}, "diversity_by: unknown feature 'colour'"),
        ({"kind": "model", "features": ["prize"]}, "unknown feature 'prize'; did you mean 'price'"),
        ({"kind": "model", "estimator": "no_such_library.Model"}, "pip install no_such_library"),
        ({"kind": "model", "estimator": "sklearn.linear_model.Rigde"}, "unknown class 'Rigde'"),
        ({"kind": "model", "params": {"depth": 3}}, "depth"),
        ({"kind": "linucb", "features": ["prize"]}, "unknown feature 'prize'"),
    ],
)
def test_a_bad_rule_or_model_is_refused_by_name_before_the_log_is_fitted(shop_world, keys, cause):
    study = {
        "world": shop_world,
        "policies": {"logged": {"kind": "logged"}, "mine": {"kind": "logged"} | keys},
    }
    with (
        patch.object(loading, "load_fitted", side_effect=AssertionError("the fit began")),
        patch("slatelab.worlds.log.world.load_fitted", side_effect=AssertionError("the fit began")),
        pytest.raises(InputError, match=rf"(?s)policies\.mine.*{cause}"),
    ):
        slatelab.run(study)


def test_without_scores_a_cap_brings_in_the_items_that_were_shown_most_and_the_report_says_so():
    pages = np.array([[0, 1]] * 600 + [[0, 3]] * 300 + [[2, 0]] * 100)
    log = pd.DataFrame(
        {"request_id": np.arange(2000) // 2, "item_id": pages.ravel(), "position": np.arange(2000) % 2}
    )
    log = log.assign(click=np.random.default_rng(0).random(2000) < 0.2)
    world = {
        "kind": "log",
        "path": log,
        "holdout": 0,
        "item_features": pd.DataFrame({"item_id": range(4), "brand": list("aabc")}),
    }
    study = {
        "runs": 2,
        "days": 1,
        "world": world,
        "policies": {"cap": {"kind": "logged", "at_most": {"brand": 1}}},
    }
    shown = slatelab.export_log(study, draws=1)
    assert set(map(tuple, shown.item_ids[shown.item].reshape(-1, 2))) == {("0", "3"), ("2", "0")}
    assert "the most shown of them fill the slots" in slatelab.run(study)._repr_html_()


def test_side_tables_may_have_the_logs_own_column_names(shop):
    names = {"request_id": "serp", "score": "LTR score"}
    log = pd.read_parquet(shop / "log.parquet").assign(score=np.nan).rename(columns=names | {"query": "kw"})
    lists = pd.read_parquet(shop / "candidates.parquet").rename(columns=names)
    world = {
        "kind": "log",
        "path": stamped(log),
        "candidates": stamped(lists),
        "columns": names | {"query": "kw"},
    }
    tables = validated(AnyWorldSettings, world).tables()
    assert {name: feature.level for name, feature in tables.features.items()} == {
        "score": "offer",
        "text_match": "offer",
    }


@pytest.mark.parametrize(
    ("name", "dates"), [("launch_date", ["24.09.2025", ""]), ("Created At", ["2025-09-24T00:00Z", ""])]
)
def test_launch_dates_are_read_as_they_are_spelled(name, dates):
    log, items = (
        pd.DataFrame({"item_id": [1, 2], "click": [0, 1]}),
        pd.DataFrame({"item_id": [1, 2], name: dates}),
    )
    days = slatelab.read_log(log, item_features=items).item_features.launch_date
    assert days.tolist() == pytest.approx([np.datetime64("2025-09-24").astype(int), np.nan], nan_ok=True)
    with pytest.raises(InputError, match="date"):
        slatelab.read_log(log, item_features=items.assign(**{name: [2024, 2025]}))


def test_evaluate_scores_a_table_under_its_rules():
    item = np.random.default_rng(0).integers(3, size=3000)
    log = pd.DataFrame({"item_id": item, "click": item == 2, "propensity": 1 / 3})
    target = {"kind": "scores", "path": pd.DataFrame({"item_id": [0, 1, 2], "score": [3, 2, 1]})}
    values = [slatelab.evaluate(log, target | rule).estimates["dr"].mean for rule in ({}, {"rerank": "rank"})]
    assert values == pytest.approx([0, 1], abs=0.02)


def test_any_column_can_be_named_in_backticks():
    columns = {"Own Brand": np.array(["yes", "`no`"]), "Margin %": np.array([40.0, 10.0])}
    formula = Formula("rerank", "`Margin %` * (`Own Brand` == 'yes') + (`Own Brand` == '`no`')")
    assert formula(columns).tolist() == [40, 1]
    for text in "Own Brand == 'yes'", "'Own Brand' == 'yes'", "2 * 'Margin %'":
        with pytest.raises(InputError, match="goes in backticks"):
            Formula("rerank", text)(columns)
