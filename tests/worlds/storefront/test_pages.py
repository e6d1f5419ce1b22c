"""The lazy page builder against a plain scan of the whole catalogue."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from slatelab.engine.random import child, root_key
from slatelab.worlds.storefront import SETTINGS, noise, visits
from slatelab.worlds.storefront.catalogue import draw_catalogue
from slatelab.worlds.storefront.shelving import shelve, unit_rows
from slatelab.worlds.storefront.shoppers import CLICKS, CM2, ENTROPY, GMV, ORDERS, REWARD
from slatelab.worlds.storefront.templates import CLASSIC

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")

# Every product that is looked at is bought, so a visit's GMV is the sum of the prices on its page.
BUY_ALL = {"match": 0, "price": 0, "own": 0, "noise": 0, "affinity": 1e6, "intended": 0, "most_orders": 999}
OVERLAP = np.array([[2, 1, 0, 0], [1, 2, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def all_noise(key, places):
    place = np.arange(places)
    bits = child(key, place // 4)
    rank = (bits >> (16 * (place % 4)).astype(np.uint64)) & np.uint64(0xFFFF)
    return stats.norm.isf((rank + (child(bits, place % 4) >> np.uint64(11)) * 2.0**-53) / 2**16)


def classic_boosts(c):
    low, high = np.percentile(c["price"], [25, 75])
    filters = [c["cm2"] > 0.4, c["own"], c["price"] > high, c["price"] < low, c["strategic"]]
    cm2, own, premium, budget, strategic = 5.0 * np.array(filters)
    popular = 3 * np.log1p(c["popularity"]) / np.log1p(c["popularity"].max())
    return [0 * own, cm2, own, popular, premium, budget, 5 * np.minimum(c["discount"] / 0.3, 1), strategic]


@pytest.mark.parametrize(
    "world",
    [{}, {"products": 700, "dimensions": 37, "slate": 50}, {"products": 20, "dimensions": 3}],
    ids=["classic", "wide", "tiny"],
)
@pytest.mark.parametrize("noise_sd", [0.05, 1.0])
def test_pages_equal_a_full_scan_with_the_same_noise(world, noise_sd):
    settings = SETTINGS(
        seed=4,
        templates=[*CLASSIC, "category_diversity"],
        formulas={"steep": "1000 * price", "brand_cheap": "-price * brand_query"},
        relevance={"noise": noise_sd},
        behaviour=BUY_ALL,
        segments={
            "all": {
                "share": 1,
                "price_taste": 0,
                "affinity": {"dog_food": 99, "cat_food": 99, "litter": 99, "toys": 99},
            }
        },
        query_types={name: {"positions": [99]} for name in ("category", "brand", "generic")},
        **world,
    )
    stage = settings.load().stage(1, 0, 0, 1)
    catalogue = draw_catalogue(settings, np.random.default_rng(4), None)
    category, columns, at = catalogue.category, catalogue.columns, stage.shop.sensors.layout
    product, block = shelve(category)[0], stage.build(stage.key, 25)
    place = np.argsort(product)[-len(category) :]
    for number, row in enumerate(block.features):
        query, intent = row[at.query : at.page_categories], row[at.category : at.query].argmax()
        cosines = (
            catalogue.embeddings
            @ query
            / np.linalg.norm(catalogue.embeddings, axis=1)
            / np.linalg.norm(query)
        )
        z = all_noise(child(child(stage.key, number), visits.NOISE), len(product))[place]
        base = 0.7 * cosines + 0.3 * np.log1p(OVERLAP[intent, category]) + noise_sd * z
        neutral = np.argsort(-base)[: settings.slate]
        diversity = 5 * np.maximum(0, 1 - np.bincount(category[neutral[:10]], minlength=4) * 4 / 10)[category]
        own = [1000 * columns["price"], -columns["price"] * row[at.query_type + 1]]
        for template, boost in enumerate([*classic_boosts(columns), diversity, *own]):
            page, got = np.argsort(-base - boost)[: settings.slate], block.outcomes[number, template]
            gmv, cm2, strategic = (columns[name][page].sum() for name in ("price", "cm2", "strategic"))
            entropy = stats.entropy(np.bincount(category[page[:10]]))
            reward = gmv + 0.4 * cm2 + 2 * strategic + 0.1 * len(page)
            assert got[[GMV, CM2, REWARD, ENTROPY]] == pytest.approx([gmv, cm2, reward, entropy])
        means = [
            columns[name][neutral].mean() for name in ("cm2", "discount", "own", "strategic", "popularity")
        ]
        summaries = [
            columns["price"][neutral].mean(),
            columns["price"][neutral].std(),
            *means,
            base[neutral].mean(),
        ]
        expected = (np.array(summaries) - settings.summary_shifts) / settings.summary_scales
        assert row[at.summaries : at.category] == pytest.approx(expected, abs=1e-6)


def test_noise_is_the_normal_quantile_of_its_bits():
    key = root_key("noise")
    assert [noise.noise(key, place) for place in range(400)] == pytest.approx(all_noise(key, 400), abs=1e-8)
    for chance in 2.0 ** -np.arange(1, 55):
        assert noise.exceeded_with(chance) == pytest.approx(stats.norm.isf(chance), rel=2e-9, abs=1e-12)
    draws = all_noise(key, 400_000)
    assert stats.kstest(draws, "norm").pvalue > 0.01
    assert stats.kstest(1.02 * draws, "norm").pvalue < 0.01
    assert abs(np.corrcoef(draws.reshape(-1, 4).T) - np.eye(4)).max() < 4 / np.sqrt(100_000)


def test_the_noise_ceiling_holds_for_every_value_of_the_first_bits():
    ranks = np.arange(2**16, dtype=np.float32)
    ceiling = np.max([height + slope * ranks for height, slope in noise._CHORDS], axis=0).clip(0)
    assert (ceiling >= stats.norm.isf(np.maximum(ranks.astype(float) / 2**16, 2.0**-54))).all()


@given(
    arrays(float, (2, 5), elements=st.floats(-1e100, 1e100).filter(lambda x: x == 0 or abs(x) > 1e-100)),
    st.floats(1e-50, 1e50),
)
def test_cosine_relevance_is_bounded_and_unchanged_by_positive_scaling(vectors, factor):
    query, product = unit_rows(vectors)
    assert abs(query @ product) <= 1 + 1e-12
    assert query @ unit_rows(vectors * factor)[1] == pytest.approx(query @ product, abs=1e-12)


def test_a_visit_does_not_depend_on_its_block_or_on_the_other_templates():
    many = SETTINGS(templates=[*CLASSIC, "category_diversity"]).load().stage(1, 0, 0, 5)
    few = SETTINGS(templates=["premium", "neutral"]).load().stage(1, 0, 0, 5)
    few.prepare(4096)
    whole, kept = many.build(many.key, 5000), [GMV, ORDERS, CLICKS]
    assert np.array_equal(whole.outcomes[4096:, [4, 0]][..., kept], few._block.outcomes[:904][..., kept])
    assert np.array_equal(whole.features[4096:], few._block.features[:904])
