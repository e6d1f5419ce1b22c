"""The settings that the classic shop leaves off, users' formulas, and users' catalogues."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from slatelab.engine.formula import Formula
from slatelab.errors import InputError
from slatelab.worlds.storefront import SETTINGS
from slatelab.worlds.storefront.catalogue import read_catalogue
from slatelab.worlds.storefront.shoppers import CM2, GMV, ORDERS

COLUMNS = {
    "price": np.array([1.0, 2.0, 6.0]),
    "own": np.array([0.0, 1.0, 1.0]),
    "brand": np.array(["a", "b", "a"]),
}


def sample(visits=6000, **settings):
    stage = SETTINGS(**{"seed": 2} | settings).load().stage(1, 0, 0, 1)
    block = stage.build(stage.key, visits)
    return block.features, block.outcomes, stage.shop.sensors.layout


def test_estimated_tastes_follow_their_formula_and_noise_adds_to_them():
    features, _, at = sample(1000)
    usual = features[:, :4] @ np.array([[-3.5, -1], [-1.8, 3.2], [1.2, -2], [-1, 1]])
    blend = 0.9 * (0.6 * features[:, at.tastes : at.estimated] + 0.4 * usual)
    assert features[:, at.blended : at.summaries] == pytest.approx(blend.clip(-3.5, 3.5))
    assert features[:, at.estimated : at.blended] == pytest.approx(
        (0.25 * np.round(blend / 0.25)).clip(-3.5, 3.5)
    )
    noisy = sample(1000, feature_noise=0.5, estimates={"limit": 99})[0]
    assert (noisy[:, at.blended : at.summaries] - blend).std() == pytest.approx(0.5, rel=0.05)
    wide = sample(1000, taste_spread=3)[0]
    tastes = slice(at.tastes, at.estimated)
    assert wide[:, tastes] - usual == pytest.approx(3 * (features[:, tastes] - usual))


def test_feature_sets_have_their_stated_sizes():
    columns = SETTINGS().load().stage(1, 0, 0, 1).briefing.feature_sets
    assert [len(columns[name]) for name in ("simple", "oracle", "estimated", "raw")] == [8, 18, 18, 102]


def test_price_hunters_buy_where_price_is_centred():
    features, outcomes, _ = sample(centred_price=True)
    assert outcomes[features[:, 0] == 1, :, ORDERS].mean() > 0.2


def test_a_real_discount_comes_off_both_price_and_margin():
    halved = {"discounted": 1.0, "discounts": [0.5, 0.5], "behaviour": {"price": 0, "buy_price": 0}}
    listed, paid = (sample(500, real_discounts=real, **halved)[1][:, 0].sum(axis=0) for real in (False, True))
    assert paid[GMV] == pytest.approx(listed[GMV] / 2)
    assert paid[CM2] == pytest.approx(listed[CM2] - listed[GMV] / 2)


def test_shopping_intent_shifts_price_taste_and_query_templates_follow_it():
    grid = {"base": "own", "query": "discount * bargain_intent", "base_weights": [0], "query_weights": [9]}
    features, outcomes, at = sample(
        shopping_intent=True, templates=["neutral"], query_templates={"deal": grid}
    )
    bargain, premium, _ = features[:, at.intent : at.constant].T == 1
    assert [bargain.mean(), premium.mean()] == pytest.approx([0.25, 0.25], abs=0.02)
    assert outcomes[premium, 0, ORDERS].mean() > 1.5 * outcomes[bargain, 0, ORDERS].mean()
    assert np.array_equal(outcomes[~bargain, 0], outcomes[~bargain, 1])
    assert not np.array_equal(outcomes[bargain, 0], outcomes[bargain, 1])


def test_classic_names_change_a_table_and_new_names_replace_it():
    changed = SETTINGS(segments={"premium": {"share": 0.5}}).segments
    assert (len(changed), changed["premium"].share, changed["premium"].price_taste) == (4, 0.5, 1.2)
    assert list(SETTINGS(segments={"all": {"share": 1, "price_taste": 0}}).segments) == ["all"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * own - price / 2", [-0.5, 1, -1]),
        ("(price > 1) + (price > 2)", [0, 1, 2]),
        ("1 < price < 6 or not own", [1, 1, 0]),
        ("price ** 2 if brand == 'a' else -1", [1, -1, 36]),
        ("scaled(price) * 6 + max(own, 0.5) - mean(price)", [-1.5, 0, 4]),
        ("price >= quantile(price, 0.5)", [0, 1, 1]),
        ("scaled(0 * price)", [0, 0, 0]),
    ],
)
def test_formulas(text, expected):
    assert Formula("template 'mine'", text)(COLUMNS) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("print(price)", "unknown function 'print'"),
        ("price.real", "use numbers, columns"),
        ("[price]", "use numbers, columns"),
        ("price ^ 2", "use numbers, columns"),
        ("prise", "did you mean 'price'"),
        ("price +", "cannot read it"),
        ("ln(own)", "not a finite number"),
        ("9 ** 9 ** 9", "not a finite number"),
        ("max(price)", "takes 2 arguments"),
        ("brand", "is text"),
        ("brand == 'c'", "unknown value 'c'"),
        ("brand > 1", "text with a number"),
    ],
)
def test_bad_formulas_are_refused_with_their_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Formula("template 'mine'", text)(COLUMNS)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"templates": ["premum"]}, "did you mean 'premium'"),
        ({"formulas": {"deal": "bargain_intent"}}, "shopping_intent = true"),
        ({"products": 5}, "too few for a page"),
        ({"segments": {"premium": {"affinity": {"toy": 1}}}}, "did you mean 'toys'"),
        ({"segments": {"all": {"share": 0, "price_taste": 0}}}, "every share in segments is 0"),
    ],
)
def test_bad_worlds_are_refused_with_their_cause(settings, cause):
    with pytest.raises((InputError, ValidationError), match=cause):
        SETTINGS(**settings).load()


@pytest.fixture
def shop():
    rng = np.random.default_rng(0)
    columns = {
        "Category": rng.choice(["red wine", "white wine", "beer"], 60),
        "Price": rng.uniform(5, 30, 60),
    }
    columns |= {
        "margin": rng.normal(1, 1, 60),
        "Private Label": rng.random(60) < 0.3,
        "Stock Level": np.arange(60),
    }
    return pd.DataFrame(columns | {f"e{i}": rng.normal(size=60) for i in range(3)}).round(3)


def test_a_catalogue_reads_the_same_from_csv_and_parquet_with_either_form_of_embedding(shop, tmp_path):
    vectors = shop[["e0", "e1", "e2"]].to_numpy()
    shop.to_csv(tmp_path / "a.csv", index=False)
    shop.drop(columns=["e0", "e1", "e2"]).assign(embedding=vectors.tolist()).to_parquet(
        tmp_path / "b.parquet"
    )
    for name in "a.csv", "b.parquet":
        catalogue, lacking = read_catalogue(tmp_path / name, {})
        assert lacking == ["discount", "popularity", "strategic"]
        assert np.array(catalogue.categories)[catalogue.category].tolist() == shop["Category"].tolist()
        assert catalogue.columns["own"].tolist() == shop["Private Label"].tolist()
        assert catalogue.embeddings == pytest.approx(vectors)


def test_a_formula_reads_the_catalogues_own_columns(shop, tmp_path):
    shop.to_csv(tmp_path / "shop.csv", index=False)
    settings = {
        "catalogue": tmp_path / "shop.csv",
        "slate": 1,
        "templates": [],
        "formulas": {"full": "9 * stock_level"},
    }
    outcomes = sample(300, **settings)[1]
    assert set(outcomes[:, 0, GMV]) == {0, shop["Price"].iloc[-1]}


@pytest.mark.parametrize(("column", "value"), [("Price", -1), ("e1", np.nan), ("margin", np.nan)])
def test_a_bad_cell_is_refused_by_row(shop, tmp_path, column, value):
    shop.loc[6, column] = value
    shop.to_csv(tmp_path / "shop.csv", index=False)
    with pytest.raises(InputError, match=f"row 8.*{column}"):
        read_catalogue(tmp_path / "shop.csv", {})


def test_spellings_of_one_category_are_one_category(tmp_path):
    labels = ["DOG FOOD", "dog food", "dog food", "dog\xa0food.", "toys"]
    rows = "".join(f'{label},"1,200",1\n' for label in labels)
    (tmp_path / "shop.csv").write_text(f"category,price,cm2\n{rows}", encoding="utf-8")
    catalogue, _ = read_catalogue(tmp_path / "shop.csv", {}, decimal=".")
    assert (catalogue.categories, catalogue.category.tolist()) == (("dog food", "toys"), [0, 0, 0, 0, 1])
    assert catalogue.columns["price"][0] == 1200
