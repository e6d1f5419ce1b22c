"""A table of scores or probabilities: the simplest way to state a policy."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from slatelab.errors import InputError
from slatelab.logs.paths import Source
from slatelab.logs.table import Column, Table, log_column, read_beside_log

FORMAT = 1
KEYS = ("request_id", "user_id", "segment", "query")  # any of these may say whom a row is for
_ROUNDING = 0.02
_SCHEMA = {
    "item_id": log_column("item_id"),
    "score": Column("number", "scores", "prediction relevance value", required=False),
    "probability": Column(
        "number", "prob probabilities", "propensity chance p", required=False, low=0, high=1
    ),
    **{name: log_column(name, required=False) for name in (*KEYS, "position")},
    "format": Column("id", required=False, blank=""),
    "learned_from": Column("id", required=False, blank=""),
}


@dataclass(frozen=True)
class Scores:
    table: Table
    keys: list[str]  # those of KEYS that the table has
    group: np.ndarray  # by row: rows that agree in all keys are one group
    value: np.ndarray  # by row
    are_probabilities: bool
    position: np.ndarray | None  # by row, from 0, where probabilities are given position by position

    @property
    def learned_from(self) -> str:
        """The pages that `slatelab learn` fitted it to, if it wrote the table."""
        return self.table["learned_from"][0] if "learned_from" in self.table else ""


def read_scores(source: Source, columns: Mapping[str, str] | None = None) -> Scores:
    """A file or frame with `item_id`, and `score`, `probability` or `position`. Raises InputError."""
    import pandas as pd

    table = read_beside_log(
        source, _SCHEMA, {k: v for k, v in (columns or {}).items() if k in (*KEYS, "item_id")}
    )
    if not len(table):
        raise InputError(f"{table.name} has no rows")
    if "learned_from" in table and "format" in table:
        table.refuse(
            "format", table["format"] != str(FORMAT), "is from another version of slatelab; learn again"
        )
    if ("score" in table) == ("probability" in table or ("position" in table and "score" not in table)):
        raise InputError(
            f"{table.name}: beside item_id, give one column named either score or probability. "
            "If it has another name, rename it"
        )
    keys = [key for key in KEYS if key in table]
    group = np.zeros(len(table), np.int64)
    if keys:
        group = pd.DataFrame({key: table[key] for key in keys}).groupby(keys, sort=False).ngroup().to_numpy()
    if "score" in table:
        try:
            table.refuse_repeats(*keys, "item_id")
        except InputError as error:
            raise InputError(
                f"{error}. If the rows are for different visits, name that column {' or '.join(KEYS)}"
            ) from None
        return Scores(table, keys, group, table["score"], False, None)

    position, within = None, keys
    if "position" in table:
        position, within = table["position"] - min(table["position"].min(), 1), [*keys, "position"]
    table.refuse_repeats(*within, *(["item_id"] if "probability" in table else []))
    value = table["probability"] if "probability" in table else np.ones(len(table))
    draw = group if position is None else pd.factorize(group * (position.max() + 1) + position)[0]
    total = np.bincount(draw, value)[draw]
    if (wrong := np.abs(total - 1) > _ROUNDING).any():
        scope = f"for its {' and '.join(within)}" if within else "in the file"
        why = f"and the others {scope} sum to {total[wrong.argmax()]:.4g}; "
        why += "make them sum to 1, or call the column score to rank by it"
        table.refuse("probability", wrong, why)
    return Scores(table, keys, group, value / total, True, position)
