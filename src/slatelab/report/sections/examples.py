"""Example pages from a real log: the baseline's beside the best rival's."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

from slatelab.engine.tables import INCUMBENT_SCORE, LAUNCH_DATE, Columns, Tables
from slatelab.report.blocks import Section, Table
from slatelab.study.analysis.examples import Example, example_pages
from slatelab.study.analysis.findings import Findings
from slatelab.worlds.log.settings import LogSettings

if TYPE_CHECKING:
    from slatelab.worlds.log.world import LogWorld

ORDER = 24
_MOST_FEATURES, _MOST_ROWS, _LONGEST = 3, 12, 40


def sections(findings: Findings) -> Iterator[Section]:
    cell = next((cell for cell in findings.cells if cell.decision.action == "test"), findings.cells[-1])
    study, rival = cell.study, cell.decision.policy
    if not (rival and isinstance(study.world, LogSettings)) or cell.comparison.withheld:
        return
    world = cast("LogWorld", cell.world)
    tables, policy = world.traffic.tables, study.policies[rival]
    named = [name for name in tables.named("item", "candidate", "offer") if name in policy.features_named]
    features = [n for n in dict.fromkeys([*named, *tables.named("item")]) if n != INCUMBENT_SCORE][
        :_MOST_FEATURES
    ]
    names = study.incumbent, rival
    if blocks := [_table(example, tables, features, names) for example in example_pages(study, world, rival)]:
        opening = (
            f"Requests from the end of the log on which {rival} would show another page, on its first day."
        )
        yield Section("Example pages" + f": {cell.label}" * bool(cell.label), [opening, *blocks])


def _table(example: Example, tables: Tables, features: list[str], names: tuple[str, str]) -> Table:
    before = example.baseline["candidate"].tolist()
    moves = [
        "new"
        if candidate not in before
        else ""
        if before[slot] == candidate
        else f"from {before.index(candidate) + 1}"
        for slot, candidate in enumerate(example.rival["candidate"])
    ]
    ours, theirs = (_items(tables, rows, features) for rows in example)
    rows = [[str(position), *row] for position, row in enumerate(zip(ours, theirs, moves, strict=True), 1)]
    first = tables.frame(example.baseline).iloc[0]
    about = [
        f"{key.removesuffix('_id')} {first[key]}" for key in ("query", "user_id", "segment") if key in first
    ]
    caption = f"For {', '.join(about)}." * bool(about) + f" In brackets: {', '.join(features)}." * bool(
        features
    )
    return Table("example-page", ["position", *names, ""], rows[:_MOST_ROWS], caption.strip(), 4)


def _items(tables: Tables, rows: Columns, features: list[str]) -> list[str]:
    frame = tables.frame(rows)
    details = [", ".join(_value(name, row[name]) for name in features) for _, row in frame.iterrows()]
    return [
        f"{item} ({text})" if text else str(item)
        for item, text in zip(frame["item_id"], details, strict=True)
    ]


def _value(name: str, value: object) -> str:
    if not isinstance(value, float):
        return str(value)[:_LONGEST]
    if np.isnan(value):
        return "blank"
    return str(np.datetime64(int(value), "D")) if name == LAUNCH_DATE else f"{value:.4g}"
