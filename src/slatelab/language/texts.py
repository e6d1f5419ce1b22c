"""The items and the personas that a model is asked about."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slatelab.engine.tables import Columns
from slatelab.errors import InputError, unknown
from slatelab.logs.columns import Column, log_column, plain
from slatelab.logs.paths import Source
from slatelab.logs.table import Table, read_table

MAX_CHARACTERS = 4_000  # of one text
MAX_PERSONAS = 1_000
_TEXTS = ("text", "title", "headline", "name", "description", "summary")
_PERSONAS = {
    "persona": Column("id", "name persona_id user_id", "id user segment", required=False),
    "description": Column("id", "text", "prompt profile bio about", required=False),
}


class Items(NamedTuple):
    keys: Columns  # item_id, and any query
    texts: list[str]


def read_items(source: Source, columns: Sequence[str] = ()) -> Items:
    """An item's text is these columns, or else all with a usual name, joined."""
    keys = {"item_id": log_column("item_id"), "query": log_column("query", required=False)}
    table = read_table(source, keys, others=True)
    table.refuse_repeats(*reversed(table.columns))
    for name in columns:
        if name not in table.others:
            raise InputError(f"{table.name}: {unknown('column', name, table.others or ['none'])}")
    if not (names := columns or [name for name in table.others if plain(name) in _TEXTS]):
        raise InputError(f"{table.name} has no column {', '.join(_TEXTS)}; name its text with --text COLUMN")
    parts = (map(_spelled, table.others[name]) for name in names)
    texts = [" | ".join(filter(None, row)) for row in zip(*parts, strict=True)]
    table.refuse("item_id", np.array([not text for text in texts]), f"has no {' or '.join(names)}; add one")
    _refuse_long(table, "item_id", texts)
    return Items(table.columns, texts)


def read_personas(source: Source) -> dict[str, str]:
    """Descriptions by name. With only one column, it holds the descriptions, and they are numbered."""
    table = read_table(source, _PERSONAS)
    if len(table) > MAX_PERSONAS:
        raise InputError(f"{table.name} has {len(table):,} personas, and the limit is {MAX_PERSONAS:,}")
    if is_named := len(table.columns) == 2:
        table.refuse_repeats("persona")
    key = "description" if "description" in table else "persona"
    _refuse_long(table, key, table[key])
    names = table["persona"] if is_named else map(str, range(1, len(table) + 1))
    return dict(zip(names, map(_spelled, table[key]), strict=True))


def _spelled(cell: object) -> str:
    return " ".join(cell.split()) if isinstance(cell, str) else f"{cell:.15g}".removesuffix("nan")


def _refuse_long(table: Table, key: str, texts: Sequence[str] | np.ndarray) -> None:
    is_long = np.array([len(text) > MAX_CHARACTERS for text in texts])
    table.refuse(key, is_long, f"has over {MAX_CHARACTERS:,} characters of text, which is the limit")
