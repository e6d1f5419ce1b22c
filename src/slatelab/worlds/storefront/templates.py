"""The boost templates. Built-in ones are formulas too, so a user's formula can replace any of them."""

from itertools import product
from typing import Protocol

from slatelab.engine.formula import Formula
from slatelab.errors import InputError, unknown
from slatelab.worlds.storefront.parameters import QueryTemplate

MAX_TEMPLATES = 200

CLASSIC = {
    "neutral": "0",
    "positive_cm2": "a_max * (cm2 > 0.4)",
    "private_label": "a_max * own",
    "popular": "3 * scaled(ln(1 + popularity))",
    "premium": "a_max * (price > quantile(price, 0.75))",
    "budget": "a_max * (price < quantile(price, 0.25))",
    "discount": "a_max * min(discount / 0.3, 1)",
    "strategic": "a_max * strategic",
}
DIVERSITY = "category_diversity"  # its boost is worked out for each visit, from the Neutral page
_BUILT_IN = CLASSIC | {DIVERSITY: "0"}


class Offered(Protocol):
    """The settings that say which templates a storefront has."""

    @property
    def templates(self) -> list[str]: ...
    @property
    def formulas(self) -> dict[str, str]: ...
    @property
    def query_templates(self) -> dict[str, QueryTemplate]: ...


def definitions(settings: Offered) -> dict[str, Formula]:
    """The templates on offer, in the order of their numbers."""
    for name in settings.templates:
        if name not in _BUILT_IN | settings.formulas:
            raise InputError(unknown("template", name, _BUILT_IN | settings.formulas))
    if DIVERSITY in settings.formulas:
        raise InputError(f"{DIVERSITY} is not a formula; give yours another name")
    texts = {name: _BUILT_IN.get(name, "") for name in settings.templates} | settings.formulas
    for name, grid in settings.query_templates.items():
        for base, query in product(grid.base_weights, grid.query_weights):
            texts[f"{name}_{base:g}_{query:g}"] = f"{base} * ({grid.base}) + {query} * ({grid.query})"
    if not 1 <= len(texts) <= MAX_TEMPLATES:
        raise InputError(f"the world offers {len(texts)} templates; offer from 1 to {MAX_TEMPLATES}")
    return {name: Formula(f"template {name!r}", text) for name, text in texts.items()}
