"""Builds visits: the context, and what each template would earn from the same shopper with the same luck."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import compiled, kernel
from slatelab.engine.memory import aligned_zeros
from slatelab.engine.random import Key, child
from slatelab.worlds.storefront.features import Sensors, describe_page, describe_shopper
from slatelab.worlds.storefront.ranking import (
    BAND,
    Index,
    Search,
    bound_scores,
    cosine,
    product_at,
    start_page,
)
from slatelab.worlds.storefront.shoppers import (
    CLICKS,
    CM2,
    ENTROPY,
    GMV,
    ORDERS,
    OUTCOMES,
    REWARD,
    STRATEGIC,
    Population,
    Shopper,
    consider,
    draw_query,
    draw_shopper,
    happens,
    utility,
)

SHOPPER, QUERY, NOISE, ESTIMATES, BROWSING = range(5)  # the children of a visit's key


class Shop(NamedTuple):
    """All that stays the same from visit to visit."""

    shelves: Index
    products: np.ndarray  # PRODUCT records, by place
    people: Population
    sensors: Sensors
    behaviour: np.ndarray  # one record of Behaviour
    reward: np.ndarray  # one record of Reward
    overlap: np.ndarray  # (intended category, category): its term of the base score
    ranking_of: np.ndarray  # int32 (templates, query types, intents)
    diversity: int  # the number of the Category Diversity template; -1 if it is not on offer
    depth: int  # how many top products diversity and entropy look at; 0 without that template
    a_max: float


class Block(NamedTuple):
    """Consecutive visits, one in each row."""

    features: np.ndarray  # (rows, columns)
    groups: np.ndarray  # int32: the cell of segment x intent x query type x intended category
    outcomes: np.ndarray  # (rows, templates, OUTCOMES)

    @staticmethod
    def empty(shop: Shop, rows: int) -> "Block":
        outcomes = np.zeros((rows, len(shop.ranking_of), OUTCOMES))
        return Block(np.zeros((rows, shop.sensors.layout.end)), np.zeros(rows, np.int32), outcomes)


class Scratch(NamedTuple):
    """Working memory, with a row for each visit that is being built at once."""

    searches: Search
    by_category: np.ndarray  # (rows, 3, categories)

    @staticmethod
    def empty(shop: Shop, rows: int = 1) -> "Scratch":
        places, dimensions = shop.shelves.directions.shape
        shelves, categories, slate = (
            len(shop.shelves.shelf_category),
            len(shop.overlap),
            shop.people.positions.shape[1],
        )
        searches = Search(
            query=np.zeros((rows, dimensions), np.float32),
            coarse_query=np.zeros((rows, math.ceil(dimensions / BAND) * BAND), np.int16),
            ceilings=aligned_zeros(rows * places, np.dtype(np.int16)).reshape(rows, places),
            bonus=np.zeros((rows, categories)),
            shelf_marks=np.zeros((rows, shelves), np.int64),
            last_taken=np.zeros((rows, shelves), np.int32),
            page=np.zeros((rows, slate), np.int32),
            scores=np.zeros((rows, slate)),
        )
        return Scratch(searches, np.zeros((rows, 3, categories)))

    def interleaved(self, rows: int) -> "Scratch":
        """The like with these rows, not cleared, and laid out so that a card's threads read side by side."""
        *searches, by_category = (
            np.empty((rows, *part.shape[1:]), part.dtype, order="F")
            for part in (*self.searches, self.by_category)
        )
        return Scratch(Search(*searches), by_category)


@compiled
def build_block(shop: Shop, key: Key, first: int, count: int, block: Block, scratch: Scratch) -> None:
    """Put the visits numbered from `first` into the block's first `count` rows."""
    for row in range(count):
        build_visit(shop, child(key, first + row), block, row, scratch, 0)


@kernel
def build_visit(shop: Shop, key: Key, block: Block, row: int, scratch: Scratch, worker: int) -> None:
    index, people, at, s = shop.shelves, shop.people, shop.sensors.layout, scratch.searches
    search = Search(
        s.query[worker], s.coarse_query[worker], s.ceilings[worker], s.bonus[worker],
        s.shelf_marks[worker], s.last_taken[worker], s.page[worker], s.scores[worker],
    )  # fmt: skip
    affinity, neutral_shares, shares = (
        scratch.by_category[worker, 0], scratch.by_category[worker, 1], scratch.by_category[worker, 2],
    )  # fmt: skip
    features, noise_key, categories = block.features[row], child(key, NOISE), len(shop.overlap)
    _clear(features)

    shopper = draw_shopper(people, child(key, SHOPPER), affinity)
    describe_shopper(shop.sensors, shopper, people.segments[shopper.segment], child(key, ESTIMATES), features)
    audience = shopper.segment * len(people.intent_shares) + shopper.intent
    block.groups[row] = (
        audience * len(people.type_shares) + shopper.query_type
    ) * categories + shopper.category
    draw_query(people, child(key, QUERY), features[at.query :], search.query)
    bound_scores(index, search, noise_key)

    for category in range(categories):
        search.bonus[category] = shop.overlap[shopper.category, category]
    start_page(index, search, 0)
    product_at(index, search, 0, noise_key, len(search.page) - 1)
    describe_page(shop.sensors, shop.products, search.page, search.scores, features)
    _category_shares(shop.products, search.page[: shop.depth], neutral_shares)

    # The first look does not depend on the page, and without it no other page need be ranked.
    examines = happens(people.positions[shopper.query_type, 0], child(child(child(key, BROWSING), 0), 0))
    ranked = 0
    for template in range(len(shop.ranking_of)):
        outcomes = block.outcomes[row, template]
        _clear(outcomes)
        if not examines and not shop.depth:
            continue
        ranking, evens_out = (
            shop.ranking_of[template, shopper.query_type, shopper.intent],
            template == shop.diversity,
        )
        if ranking != ranked or evens_out:
            for category in range(categories):
                shortfall = max(0.0, 1 - neutral_shares[category] * categories) if evens_out else 0.0
                search.bonus[category] = shop.overlap[shopper.category, category] + shop.a_max * shortfall
            start_page(index, search, ranking)
            ranked = -1 if evens_out else ranking
        _browse(shop, shopper, search, ranking, key, outcomes)
        if shop.depth:
            product_at(index, search, ranking, noise_key, shop.depth - 1)
            _category_shares(shop.products, search.page[: shop.depth], shares)
            for share in shares:
                outcomes[ENTROPY] -= share * math.log(share) if share else 0.0


@kernel
def _browse(
    shop: Shop, shopper: Shopper, search: Search, ranking: int, key: Key, outcomes: np.ndarray
) -> None:
    """Go down the page, which is ranked only as far as the shopper looks. Luck is keyed by position."""
    rules, weights, satisfaction = shop.behaviour[0], shop.reward[0], 0.0
    for position in range(len(search.page)):
        luck, logit = (
            child(child(key, BROWSING), position),
            shop.people.positions[shopper.query_type, position],
        )
        if not happens(logit + rules["patience"] * satisfaction, child(luck, 0)):
            break
        place = product_at(shop.shelves, search, ranking, child(key, NOISE), position)
        product = shop.products[place]
        value = utility(
            rules, shop.people, shopper, product, cosine(shop.shelves, search, place), child(luck, 1)
        )
        satisfaction += consider(rules, product, value, child(luck, 2), outcomes)
        if outcomes[ORDERS] >= rules["most_orders"] or satisfaction < rules["least_satisfaction"]:
            break
    outcomes[REWARD] = (
        weights["gmv"] * outcomes[GMV]
        + weights["cm2"] * outcomes[CM2]
        + weights["strategic"] * outcomes[STRATEGIC]
        + weights["clicks"] * outcomes[CLICKS]
    )


@kernel
def _category_shares(products: np.ndarray, page: np.ndarray, shares: np.ndarray) -> None:
    _clear(shares)
    for place in page:
        shares[products[place]["category"]] += 1 / len(page)


@kernel
def _clear(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = 0
