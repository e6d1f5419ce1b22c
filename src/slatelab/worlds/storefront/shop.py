"""Turns settings and a catalogue into the arrays from which visits are built."""

import re
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from slatelab.engine.formula import Formula
from slatelab.errors import InputError, unknown
from slatelab.worlds.storefront.catalogue import ATTRIBUTES, Catalogue
from slatelab.worlds.storefront.features import Sensors, lay_out
from slatelab.worlds.storefront.options import ShopOptions
from slatelab.worlds.storefront.parameters import CATEGORIES, SEGMENTS, record, shares
from slatelab.worlds.storefront.shelving import aligned, build_index, shelve
from slatelab.worlds.storefront.shoppers import PRODUCT, SEGMENT, Population
from slatelab.worlds.storefront.templates import DIVERSITY
from slatelab.worlds.storefront.visits import Shop


def open_shop(
    settings: ShopOptions, formulas: Mapping[str, Formula], catalogue: Catalogue
) -> tuple[Shop, dict[str, np.ndarray]]:
    """The shop, and the columns of each feature set."""
    embeddings, names, slate = catalogue.embeddings, catalogue.categories, settings.slate
    assert embeddings is not None
    if len(embeddings) < slate:
        raise InputError(
            f"the catalogue has {len(embeddings)} products, too few for a page; lower world.slate"
        )
    if settings.real_discounts:
        catalogue = catalogue.with_real_discounts()
    visible = catalogue.columns | {"category": np.array(names)[catalogue.category]}
    boosts, ranking_of = _boost_tables(settings, formulas, visible)
    overlap = settings.relevance.overlap * np.log1p(_shared_words(names))
    product, shelf_category = shelve(catalogue.category)
    layout, columns = lay_out(
        len(settings.segments),
        len(settings.query_types),
        len(settings.intents),
        len(names),
        embeddings.shape[1],
        slate,
    )
    shop = Shop(
        shelves=build_index(
            embeddings, boosts, product, shelf_category, settings.relevance, overlap.max(), slate
        ),
        products=aligned(_products(catalogue, settings.centred_price)[product]),
        people=_population(settings, catalogue),
        sensors=Sensors(
            layout,
            record(settings.estimates, noise=settings.feature_noise),
            np.array(settings.summary_shifts, float),
            np.array(settings.summary_scales, float),
        ),
        behaviour=record(settings.behaviour, intended=settings.behaviour.intended * settings.shopping_intent),
        reward=record(settings.reward),
        overlap=overlap,
        ranking_of=ranking_of,
        diversity=list(formulas).index(DIVERSITY) if DIVERSITY in formulas else -1,
        depth=min(settings.diversity_depth, slate) if DIVERSITY in formulas else 0,
        a_max=float(settings.a_max),
    )
    return shop, columns


def _boost_tables(
    settings: ShopOptions, formulas: Mapping[str, Formula], columns: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct boosts (rankings, products), and the ranking of each (template, query type, intent).

    Ranking 0 has no boost.
    """
    types, intents = list(settings.query_types), list(settings.intents)
    nothing = np.zeros(len(columns["price"]))
    rankings = {nothing.tobytes(): 0}
    ranking_of = np.zeros((len(formulas), len(types), len(intents)), np.int32)
    for template, formula in enumerate(formulas.values()):
        for kind, intent in np.ndindex(len(types), len(intents)):
            query = {f"{name}_query": name == types[kind] for name in types}
            if settings.shopping_intent:
                query |= {f"{name}_intent": name == intents[intent] for name in intents}
            elif formula.names & {f"{name}_intent" for name in settings.shopping_intents} - columns.keys():
                raise InputError("a template uses a shopping intent; set world.shopping_intent = true")
            if (kind, intent) == (0, 0) or formula.names & query.keys():
                boosts = nothing + formula({**columns, **query, "a_max": settings.a_max})
                ranking = rankings.setdefault(boosts.tobytes(), len(rankings))
            ranking_of[template, kind, intent] = ranking
    return np.stack([np.frombuffer(boosts) for boosts in rankings]), ranking_of


@lru_cache(maxsize=4)
def _shared_words(names: tuple[str, ...]) -> np.ndarray:
    words = [set(re.findall(r"[^\W_]+", name.lower())) or {name} for name in names]
    return np.array([[len(ours & theirs) for theirs in words] for ours in words])


def _products(catalogue: Catalogue, centred_price: bool) -> np.ndarray:
    products, category = np.zeros(len(catalogue.category), PRODUCT), catalogue.category
    for name in ATTRIBUTES:
        products[name] = catalogue.columns[name]
    products["category"] = category
    products["log_price"] = products["felt_price"] = np.log1p(products["price"])
    if centred_price:
        usual = np.bincount(category, products["log_price"]) / np.maximum(np.bincount(category), 1)
        products["felt_price"] -= usual[category]
    return products


def _population(settings: ShopOptions, catalogue: Catalogue) -> Population:
    segments, types, names = settings.segments, settings.query_types.values(), catalogue.categories
    spread, slate = settings.taste_spread, settings.slate
    tastes = [
        (s.price_taste, s.price_taste_sd * spread, s.own_taste, s.own_taste_sd * spread)
        for s in segments.values()
    ]
    stock = np.maximum(np.bincount(catalogue.category, minlength=len(names)) / len(catalogue.category), 1e-6)
    for name, segment in segments.items():
        for category in (
            segment.affinity.keys() - set(names) - (CATEGORIES.keys() if name in SEGMENTS else set())
        ):
            raise InputError(f"world.segments.{name}.affinity: {unknown('category', category, names)}")
    return Population(
        segment_shares=shares(segments.values()),
        segments=np.array(tastes, SEGMENT),
        concentrations=np.array([list(map(s.affinity.get, names, stock)) for s in segments.values()], float),
        type_shares=shares(types),
        positions=np.array([(kind.positions + kind.positions[-1:] * slate)[:slate] for kind in types], float),
        intent_shares=shares(settings.intents.values()),
        price_shifts=np.array([intent.price_shift for intent in settings.intents.values()], float),
        query_noise=float(settings.relevance.query_noise),
    )
