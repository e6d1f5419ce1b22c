"""Findings as the JSON document and as tidy tables."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from slatelab.study.analysis.findings import Cell, Findings

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1


def jsonable(value: Any) -> Any:
    """Named tuples as objects, NumPy's numbers as Python's, and null for what is not a finite number."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: jsonable(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def summary(findings: Findings) -> dict[str, Any]:
    checks = [check for cell in findings.cells if (check := cell.comparison.world.calibration)]
    worst = min(
        checks, key=lambda check: ("fail", "too_little_data", "pass").index(check.status), default=None
    )
    header = {"format": FORMAT, "study": findings.text.name, "hash": findings.text.hash}
    return jsonable(header | {"cells": [_cell(cell) for cell in findings.cells], "calibration": worst})


def _cell(cell: Cell) -> dict[str, Any]:
    comparison = cell.comparison
    metrics, check = comparison.world.metrics, comparison.world.calibration
    optional = {
        "calibration": check and check.status,
        "guardrails": comparison.guardrails,
        "groups": comparison.group_lifts,
        "tuned": cell.tuned,
        "stress": cell.stress,
        "ab_test": cell.ab_test,
        "off_policy": cell.off_policy,
    }
    return {
        "settings": cell.settings,
        "metric": comparison.metric,
        "baseline": comparison.baseline,
        "runs": comparison.runs,
        "policies": {
            name: {metric: comparison.level(name, metric) for metric in metrics}
            for name in comparison.samples
        },
        "lifts": {name: comparison.lift(name) for name in comparison.candidates},
        "winner": comparison.winner,
        "leaders": [] if comparison.withheld else comparison.leaders,
        "decision": cell.decision,
    } | {key: value for key, value in optional.items() if value}


def tables(findings: Findings) -> dict[str, "pd.DataFrame"]:
    """Each row starts with its cell's number and `[vary]` values."""
    import pandas as pd

    parts: dict[str, list[pd.DataFrame]] = {}
    for number, cell in enumerate(findings.cells, 1):
        settings = {k: v if isinstance(v, int | float | str) else str(v) for k, v in cell.settings.items()}
        for name, columns in _columns(cell):
            parts.setdefault(name, []).append(pd.DataFrame({"cell": number, **settings, **columns}))
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}


def _columns(cell: Cell) -> Iterator[tuple[str, dict[str, Any]]]:
    comparison = cell.comparison
    metrics, groups = list(comparison.world.metrics), comparison.world.groups

    def by_column(intervals: list[Any]) -> dict[str, Any]:
        return dict(
            zip(("mean", "low", "high"), np.hstack([np.reshape(i, (3, -1)) for i in intervals]), strict=True)
        )

    for name, samples in comparison.samples.items():
        policy, days = {"policy": name}, np.arange(1, comparison.study.days + 1)
        yield (
            "policies",
            policy | {"metric": metrics} | by_column([comparison.level(name, m) for m in metrics]),
        )
        if name != comparison.baseline:
            yield (
                "lifts",
                policy | {"metric": metrics} | by_column([comparison.lift(name, metric=m) for m in metrics]),
            )
        yield "runs", policy | {"run": np.arange(1, comparison.runs + 1)} | samples.overall
        index = {
            "metric": np.repeat(list(samples.daily), len(days)),
            "day": np.tile(days, len(samples.daily)),
        }
        yield (
            "days",
            policy | index | by_column([comparison.sampling.mean(v) for v in samples.daily.values()]),
        )
        if grouped := [metric for metric in samples.grouped if metric != "visits"] if groups else []:
            dimensions, names = np.tile(np.array(groups).T, len(grouped))
            index = {"metric": np.repeat(grouped, len(groups)), "dimension": dimensions, "group": names}
            yield "groups", policy | index | by_column([comparison.group_levels(name, m) for m in grouped])
