"""The measures of many runs, as one record array."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from slatelab.worlds.contract import Measures

_PARTS = ("overall", "daily", "grouped", "details", "expected")
SCORES = np.dtype([("run", "<f8"), ("tables", object)])
"""The record of a run that estimators scored. Its rows hold text, so its tables are kept as JSON."""


def pack(runs: Sequence[int], measures: Sequence[Measures]) -> np.ndarray:
    """One record for each run, with the field "run" and fields such as "daily/clicks"."""
    fields = [dict(_fields(one)) for one in measures]
    columns = {"run": np.array(runs, np.float64)} | {
        name: np.array([f[name] for f in fields]) for name in fields[0]
    }
    records = np.empty(len(runs), [(name, "<f8", column.shape[1:]) for name, column in columns.items()])
    for name, column in columns.items():
        records[name] = column
    return records


def _fields(measures: Measures) -> Iterator[tuple[str, object]]:
    for part in _PARTS:
        yield from ((f"{part}/{name}", value) for name, value in vars(measures)[part].items())


def pack_scores(run: int, tables: Mapping[str, object]) -> np.ndarray:
    return np.array([(run, json.dumps(tables, default=np.generic.item))], SCORES)


@dataclass(frozen=True)
class Samples:
    """One policy's Measures over runs: each array has the run as its first axis."""

    overall: dict[str, np.ndarray]
    daily: dict[str, np.ndarray]
    grouped: dict[str, np.ndarray]
    details: dict[str, np.ndarray]
    expected: dict[str, np.ndarray] = field(default_factory=dict)

    @staticmethod
    def of(records: np.ndarray) -> "Samples":
        parts: dict[str, dict[str, np.ndarray]] = {part: {} for part in _PARTS}
        for column in (records.dtype.names or ())[1:]:
            part, _, name = column.partition("/")
            parts[part][name] = records[column]
        return Samples(**parts)
