"""The tables under a storefront's `[world]`, with the classic pet shop as their defaults."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from slatelab.settings import Probability, Settings

Amount = Annotated[float, Field(ge=0, le=1e6)]
Number = Annotated[float, Field(ge=-1e6, le=1e6)]


class Category(Settings):
    """A `[world.categories.NAME]` table."""

    share: Amount
    """Its part of the catalogue, relative to the other categories."""
    log_price: float = Field(ge=-20, le=20)
    """The mean of ln(price)."""
    log_price_sd: float = Field(0.4, ge=0, le=5)
    """The standard deviation of ln(price)."""
    margin: Number = 0.1
    """A product's CM2 as a share of its price, before noise."""
    own: Probability = 0.3
    """The chance that a product is private label."""
    popularity: Number = 1.0
    """The mean of popularity, which is cut off at 0."""
    popularity_sd: Amount = 0.5
    """The standard deviation of popularity."""
    spread: Amount = 0.7
    """The standard deviation of an embedding about its category's centre, per coordinate."""
    strategic: bool = False
    """Whether its sales earn the strategic reward."""


class Segment(Settings):
    """A `[world.segments.NAME]` table."""

    share: Amount
    """Its part of the visits, relative to the other segments."""
    price_taste: Number
    """The mean liking for a higher ln(1 + price)."""
    price_taste_sd: Amount = 0.2
    """How far its shoppers differ in that."""
    own_taste: Number = 0.0
    """The mean liking for private label."""
    own_taste_sd: Amount = 0.2
    """How far its shoppers differ in that."""
    affinity: dict[str, Annotated[float, Field(ge=1e-6, le=1e6)]] = Field({})
    """Dirichlet concentrations by category. One that is left out has its share of the catalogue."""


class QueryType(Settings):
    """A `[world.query_types.NAME]` table."""

    share: Amount
    """Its part of the searches, relative to the other types."""
    positions: list[Number] = Field(min_length=1)
    """The logit of looking at each position. The last holds for all further positions."""


class ShoppingIntent(Settings):
    """A `[world.shopping_intents.NAME]` table, used where `shopping_intent` is on."""

    share: Amount
    """Its part of the searches, relative to the other intents."""
    price_shift: Number
    """What it adds to the shopper's price taste for the visit."""


class Relevance(Settings):
    """`[world.relevance]`: base score = cosine x cos(query, product) + overlap x ln(1 + words) + noise."""

    cosine: Amount = 0.7
    """The weight of the embeddings' cosine."""
    overlap: Amount = 0.3
    """The weight of the words that the names of the intended and the product's category share."""
    noise: Amount = 0.05
    """The standard deviation of the noise, which is fresh for each visit and product."""
    query_noise: Amount = 0.05
    """The standard deviation of the query about the shopper's taste vector, per coordinate."""


class Behaviour(Settings):
    """`[world.behaviour]`: how a shopper goes down the page."""

    match: Number = 1.0
    """Utility of cos(query, product)."""
    price: Number = 0.8
    """Utility of price taste x ln(1 + price)."""
    own: Number = 1.2
    """Utility of private-label taste, for such a product."""
    affinity: Number = 0.6
    """Utility of the shopper's affinity for the product's category."""
    intended: Number = 1.0
    """Utility of a product in the intended category, where `shopping_intent` is on."""
    noise: Amount = 0.8
    """The standard deviation of utility's noise."""
    patience: Number = 0.2
    """The weight of satisfaction in the logit of looking on."""
    click_gain: Number = 0.5
    """A click adds this times its utility to satisfaction."""
    skip_cost: Number = 0.2
    """What a product that is not clicked takes from satisfaction."""
    purchase_cost: Number = 1.2
    """What a purchase takes from satisfaction."""
    buy_utility: Number = 1.2
    """The weight of utility in the logit of buying."""
    buy_base: Number = 0.3
    """The constant in the logit of buying."""
    buy_price: Number = -0.01
    """The weight of ln(1 + price) in the logit of buying."""
    most_orders: int = Field(3, ge=1, le=1000)
    """The visit ends with this many purchases."""
    least_satisfaction: Number = -2.0
    """The visit ends when satisfaction falls below this."""


class Reward(Settings):
    """`[world.reward]`: the weights of what policies learn from."""

    gmv: Number = 1.0
    """Per unit of revenue."""
    cm2: Number = 0.4
    """Per unit of margin."""
    strategic: Number = 2.0
    """Per strategic product bought."""
    clicks: Number = 0.1
    """Per click."""


class Estimates(Settings):
    """`[world.estimates]`: how the estimated and blended features distort a taste."""

    personal: Probability = 0.6
    """The weight of the shopper's own taste; the rest goes to the segment's mean."""
    shrink: Amount = 0.9
    """What the blend is multiplied by."""
    step: float = Field(0.25, ge=1e-6)
    """The estimate is rounded to multiples of this."""
    limit: Amount = 3.5
    """The estimate is clipped to plus or minus this."""


class QueryTemplate(Settings):
    """`[world.query_templates.NAME]`: a template NAME_B_Q = B x base + Q x query for each pair of weights."""

    base: str
    """A formula over the product, such as `own`."""
    query: str
    """A formula over the query and the product, such as `discount / 0.3 * bargain_intent`."""
    base_weights: list[Number] = Field([0.0, 2.0, 5.0], min_length=1, max_length=50)
    """The values of B."""
    query_weights: list[Number] = Field([0.0, 2.0, 5.0], min_length=1, max_length=50)
    """The values of Q."""


def record(table: Settings, **changes: float) -> np.ndarray:
    """A table of numbers as an array of one record, which kernels can read by name."""
    values = table.model_dump() | changes
    return np.array([tuple(values.values())], [(name, "f8") for name in values])


def shares(tables: Iterable[Category | Segment | QueryType | ShoppingIntent]) -> np.ndarray:
    """The `share` of each of these tables, scaled to sum to 1."""
    given = np.array([table.share for table in tables])
    return given / given.sum()


def _tables(model: type[Settings], **rows: tuple[object, ...]) -> dict[str, dict[str, Any]]:
    return {name: dict(zip(model.model_fields, row, strict=True)) for name, row in rows.items()}


CATEGORIES = _tables(
    Category,
    dog_food=(0.35, 2.6, 0.40, 0.12, 0.35, 2.0, 0.7, 0.7, False),
    cat_food=(0.35, 2.5, 0.40, 0.11, 0.40, 2.2, 0.7, 0.7, False),
    litter=(0.15, 2.2, 0.35, -0.03, 0.50, 1.2, 0.5, 0.5, True),
    toys=(0.15, 1.8, 0.60, 0.20, 0.15, 0.8, 0.6, 0.9, False),
)
SEGMENTS = _tables(
    Segment,
    price_hunter=(0.35, -3.5, 0.30, -1.0, 0.2, dict(zip(CATEGORIES, (0.30, 0.30, 0.20, 0.20), strict=True))),
    pl_lover=(0.25, -1.8, 0.20, 3.2, 0.3, dict(zip(CATEGORIES, (0.20, 0.45, 0.20, 0.15), strict=True))),
    premium=(0.15, 1.2, 0.25, -2.0, 0.2, dict(zip(CATEGORIES, (0.50, 0.25, 0.05, 0.20), strict=True))),
    litter_heavy=(0.25, -1.0, 0.20, 1.0, 0.2, dict(zip(CATEGORIES, (0.05, 0.05, 0.85, 0.05), strict=True))),
)
QUERY_TYPES = _tables(
    QueryType,
    category=(0.6, [1.2, 0.9, 0.7, 0.5, 0.3, 0.2]),
    brand=(0.2, [1.5, 0.8, 0.5, 0.3, 0.2, 0.1]),
    generic=(0.2, [1.0, 0.8, 0.6, 0.4, 0.2, 0.1]),
)
SHOPPING_INTENTS = _tables(ShoppingIntent, bargain=(0.25, -1.0), premium=(0.25, 1.0), neutral=(0.5, 0.0))
