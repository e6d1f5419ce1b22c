"""The products: drawn from their categories, or read from the user's file."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from slatelab.errors import InputError
from slatelab.worlds.storefront.options import (
    MAX_CATEGORIES,
    MAX_DIMENSIONS,
    MAX_PRODUCTS,
    ShopOptions,
)
from slatelab.worlds.storefront.parameters import shares

if TYPE_CHECKING:
    from slatelab.logs.table import Table

ATTRIBUTES = ("price", "cm2", "own", "discount", "popularity", "strategic")

_EMBEDDING = re.compile(r"(?:e|emb|embedding|vec|vector|dim)_?\d+|embeddings?|vector")
_SPREAD = 0.7  # of the embeddings drawn for a catalogue that has none


@dataclass(frozen=True)
class Catalogue:
    categories: tuple[str, ...]
    category: np.ndarray  # by product, as a number
    columns: dict[str, np.ndarray]  # the ATTRIBUTES, and whatever else a user's file has
    embeddings: np.ndarray | None  # (products, dimensions)

    def with_real_discounts(self) -> "Catalogue":
        off = self.columns["price"] * self.columns["discount"]
        paid = {"price": self.columns["price"] - off, "cm2": self.columns["cm2"] - off}
        return replace(self, columns=self.columns | paid)

    def with_embeddings(
        self, rng: np.random.Generator, dimensions: int, spread: np.ndarray | float
    ) -> "Catalogue":
        """With embeddings scattered about a random centre for each category."""
        centres = rng.standard_normal((len(self.categories), dimensions))
        scatter = rng.standard_normal((len(self.category), dimensions))
        return replace(self, embeddings=centres[self.category] + np.reshape(spread, (-1, 1)) * scatter)


def draw_catalogue(settings: ShopOptions, rng: np.random.Generator, own: Catalogue | None) -> Catalogue:
    """A whole catalogue, or what the user's own one lacks."""
    if own:
        return own if own.embeddings is not None else own.with_embeddings(rng, settings.dimensions, _SPREAD)
    tables, count = settings.categories.values(), settings.products
    category = rng.choice(len(tables), count, p=shares(tables))

    def each(parameter: str) -> np.ndarray:
        return np.array([getattr(table, parameter) for table in tables], float)[category]

    price = np.exp(rng.normal(each("log_price"), each("log_price_sd")))
    least, most = settings.discounts
    columns = {
        "price": price,
        "cm2": rng.normal(each("margin") * price, settings.margin_noise),
        "own": 1.0 * (rng.random(count) < each("own")),
        "discount": (rng.random(count) < settings.discounted) * rng.uniform(least, most, count),
        "popularity": np.maximum(0, rng.normal(each("popularity"), each("popularity_sd"))),
        "strategic": each("strategic"),
    }
    catalogue = Catalogue(tuple(settings.categories), category, columns, None)
    return catalogue.with_embeddings(rng, settings.dimensions, each("spread"))


def read_catalogue(
    path: Path, names: dict[str, str], decimal: str | None = None
) -> tuple[Catalogue, list[str]]:
    """The user's products, and the attributes that the file lacks, which are taken as 0."""
    from slatelab.logs.table import Column, read_table

    schema = {
        "category": Column("id", "category_name product_category", "category_id department"),
        "price": Column("number", "unit_price", "sale_price list_price", low=0, high=1e12),
        "cm2": Column("number", "contribution_margin", "margin profit", low=-1e12, high=1e12),
        "own": Column("flag", "private_label own_label is_pl own_brand is_own", required=False, blank=0),
        "discount": Column("number", "discount_rate", required=False, low=0, high=1, blank=0),
        "popularity": Column(
            "number", "", "bestseller_score sales", required=False, low=0, high=1e15, blank=0
        ),
        "strategic": Column("flag", "is_strategic", required=False, blank=0),
    }
    table = read_table(path, schema, names, others=True, decimal=decimal)
    categories, category = _categories(table["category"].tolist())
    others = {re.sub(r"\W+", "_", name.strip().lower()): name for name in table.others}
    vectors = [theirs for name, theirs in others.items() if _EMBEDDING.fullmatch(name)]
    embeddings = np.hstack([_coordinates(table, name) for name in vectors]) if vectors else None
    for what, count, most in (
        ("products", len(table), MAX_PRODUCTS),
        ("categories", len(categories), MAX_CATEGORIES),
        ("embedding dimensions", 0 if embeddings is None else embeddings.shape[1], MAX_DIMENSIONS),
    ):
        if count > most:
            raise InputError(f"{table.name} has {count:,} {what}; the limit is {most:,}")

    columns = {name: table.others[theirs] for name, theirs in others.items() if theirs not in vectors}
    columns |= {
        name: table[name].astype(float) if name in table else np.zeros(len(table)) for name in ATTRIBUTES
    }
    lacking = [name for name in ATTRIBUTES if name not in table]
    return Catalogue(categories, category, columns, embeddings), lacking


def _categories(labels: list[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The categories, each by its commonest spelling, and each product's. Case and spacing do not count."""
    spellings: dict[str, str] = {}
    name_of = {}
    for label, _ in Counter(labels).most_common():
        tidy = " ".join(unicodedata.normalize("NFKC", label).split())
        name_of[label] = spellings.setdefault(tidy.casefold().rstrip("."), tidy)
    number = {name: index for index, name in enumerate(sorted(spellings.values()))}
    return tuple(number), np.array([number[name_of[label]] for label in labels])


def _coordinates(table: "Table", column: str) -> np.ndarray:
    """(products, coordinates) from a column that holds a number, or a list of numbers, for each product."""
    values = table.others[column]
    if values.dtype.kind != "f":
        lists = [[_number(part) for part in re.findall(r"[^][\s,;]+", text)] for text in values]
        lengths = np.array(list(map(len, lists)))
        table.refuse(column, lengths != max(lengths[0], 1), "is empty, or not as long as the first embedding")
        values = np.array(lists)
    values = values.reshape(len(table), -1)
    table.refuse(column, ~np.isfinite(values).all(axis=1), "is not a number; give each product an embedding")
    return values


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
