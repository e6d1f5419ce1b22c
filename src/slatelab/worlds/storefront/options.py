"""The keys of a storefront."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from slatelab.settings import Probability, Settings, StudyFile
from slatelab.worlds.contract import MAX_SLATE
from slatelab.worlds.dynamics.delay import DelaySettings
from slatelab.worlds.storefront import parameters as classic
from slatelab.worlds.storefront.parameters import (
    Amount,
    Behaviour,
    Category,
    Estimates,
    Number,
    QueryTemplate,
    QueryType,
    Relevance,
    Reward,
    Segment,
    ShoppingIntent,
)
from slatelab.worlds.storefront.templates import CLASSIC, definitions

MAX_PRODUCTS = 2_000_000
MAX_DIMENSIONS = 1024
MAX_CATEGORIES = 1000


def _over(defaults: Mapping[str, object]) -> BeforeValidator:
    """Tables that bear only classic names change those; any new name makes the tables the whole set."""

    def merged(old: object, new: object) -> object:
        if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
            return new
        names = old if new.keys() <= old.keys() else new
        return {name: merged(old.get(name), new[name]) if name in new else old[name] for name in names}

    return BeforeValidator(lambda given: merged(defaults, given))


class LateFeedback(Settings):
    """The storefront's shoppers never return and its products never change, so this is its one dynamic."""

    delay: DelaySettings | None = None
    """Policies learn late."""


class ShopOptions(Settings):
    """What a shop is like."""

    visits_per_day: int = Field(1000, ge=1, le=10**9)
    """Searches each day. Every one has a new shopper."""
    slate: int = Field(20, ge=1, le=MAX_SLATE)
    """Products on a result page."""
    seed: int | None = Field(None, ge=0)
    """Fixes the catalogue. Leave it out, and each run draws its own."""
    final_share: float = Field(0.2, gt=0, le=1)
    """The last part of a run, over which the final metrics and template shares are taken."""

    catalogue: StudyFile | None = None
    """Your own products as CSV or Parquet, in place of a drawn catalogue."""
    columns: dict[str, str] = Field({})
    """Your catalogue's name for a column, such as `price = "list_price"`."""
    decimal: Literal[".", ","] | None = None
    """Your catalogue's decimal mark, where a number such as 1,200 leaves it in doubt."""
    products: int = Field(10_000, ge=1, le=MAX_PRODUCTS)
    """The size of a drawn catalogue."""
    dimensions: int = Field(16, ge=1, le=MAX_DIMENSIONS)
    """The length of a drawn embedding."""
    margin_noise: Amount = 0.3
    """The standard deviation of a drawn product's CM2 about its category's margin."""
    discounted: Probability = 0.3
    """The chance that a drawn product is discounted."""
    discounts: list[Probability] = Field([0.05, 0.30], min_length=2, max_length=2)
    """The least and the greatest such discount."""

    categories: Annotated[dict[str, Category], _over(classic.CATEGORIES)] = Field(
        {}, max_length=MAX_CATEGORIES
    )
    """Change a classic category by its name, or name new ones to replace them all."""
    segments: Annotated[dict[str, Segment], _over(classic.SEGMENTS)] = Field({}, max_length=100)
    """Change a classic segment by its name, or name new ones to replace them all."""
    query_types: Annotated[dict[str, QueryType], _over(classic.QUERY_TYPES)] = Field({}, max_length=20)
    """Change a classic query type by its name, or name new ones to replace them all."""
    shopping_intents: Annotated[dict[str, ShoppingIntent], _over(classic.SHOPPING_INTENTS)] = Field(
        {}, max_length=20
    )
    """Change bargain, premium or neutral, or name new intents to replace them all."""
    relevance: Relevance = Relevance()
    """The base score."""
    behaviour: Behaviour = Behaviour()
    """Looking, clicking and buying."""
    reward: Reward = Reward()
    """What policies learn from."""
    estimates: Estimates = Estimates()
    """The estimated tastes."""
    summary_shifts: list[Number] = Field([30, 15, 0.3, 0.1, 0.5, 0.2, 300, 5], min_length=8, max_length=8)
    """What is taken from each summary of the Neutral page before it becomes a feature."""
    summary_scales: list[Annotated[float, Field(ge=1e-6)]] = Field(
        [20, 10, 0.2, 0.1, 0.3, 0.2, 200, 2], min_length=8, max_length=8
    )
    """What each summary is then divided by."""

    templates: list[str] = Field(list(CLASSIC))
    """The built-in templates on offer: the classic eight by default; `category_diversity` is the ninth."""
    formulas: dict[str, str] = Field({})
    """Your own templates: a name and its boost, such as `clearance = "a_max * (discount > 0.2)"`."""
    query_templates: dict[str, QueryTemplate] = Field({})
    """Grids of templates whose boost depends on the query."""
    a_max: Amount = 5.0
    """The strength of a boost."""
    diversity_depth: int = Field(10, ge=1, le=MAX_SLATE)
    """How much of the top of a page Category Diversity evens out, and the entropy measures."""

    feature_noise: Amount = 0.0
    """The standard deviation of real noise on the estimated and blended tastes."""
    taste_spread: Amount = 1.0
    """Multiplies how far tastes differ within each segment."""
    centred_price: bool = False
    """Price taste acts on log price less its category's mean, so that price hunters buy."""
    real_discounts: bool = False
    """A discount lowers the price seen and paid, and the margin."""
    shopping_intent: bool = False
    """Each query has a shopping intent, which shifts price taste and which policies see."""
    dynamics: LateFeedback = Field({})  # type: ignore[assignment]
    """Late feedback."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("categories", "segments", "query_types", "shopping_intents"):
            if not any(table.share for table in dict(self)[key].values()):
                raise ValueError(f"every share in {key} is 0; give at least one a share")
        if self.discounts[0] > self.discounts[1]:
            raise ValueError("discounts must give the least first, then the greatest")
        drawn = ("products", "margin_noise", "discounted", "discounts", "categories")
        for key in self.model_fields_set.intersection(drawn) if self.catalogue else ():
            if dict(self)[key] != dict(ShopOptions())[key]:
                raise ValueError(f"{key} describes a drawn catalogue; leave out either it or catalogue")
        definitions(self)
        return self

    @property
    def intents(self) -> dict[str, ShoppingIntent]:
        """The shopping intents in force."""
        plain = {"neutral": ShoppingIntent(share=1, price_shift=0)}
        return self.shopping_intents if self.shopping_intent else plain
