"""How far a fitted world can be trusted: the held-out check, support, and off-policy estimates."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from slatelab.report import numbers, style
from slatelab.report.blocks import Block, Plot, Section, Table
from slatelab.report.cells import by_cell
from slatelab.study.analysis.findings import Cell, Findings

ORDER = 50
_CURVES = ("position", "day")


def sections(findings: Findings) -> Iterator[Section]:
    yield from by_cell(findings, "The held-out check", _held_out)
    yield from by_cell(findings, "Off-policy estimates beside the simulator's", _off_policy)


def _held_out(cell: Cell) -> list[Block]:
    if not (check := cell.world.calibration) or not check.rows:
        return []
    curves = {name: [row for row in check.rows if row["dimension"] == name] for name in _CURVES}
    curves = {name: rows for name, rows in curves.items() if len(rows) > 1}
    listed = [row for row in check.rows if row["dimension"] not in curves or row["status"] == "fail"]
    rates = ("observed", "predicted", "naive")
    rows = [
        [
            f"{row['dimension']}: {row['name']}",
            row["status"].replace("_", " "),
            f"{row['impressions']:,}",
            *(f"{row[rate]:.4f}" for rate in rates),
            numbers.percent(row["gap"]),
        ]
        for row in listed
    ]
    caption = "Clicks per held-out impression. The naive forecast is the training pages' rate by position."
    failed = [index for index, row in enumerate(listed) if row["status"] == "fail"]
    table = Table("held-out", ["slice", "status", "impressions", *rates, "gap"], rows, caption, 2, failed)
    band = "The band is where 95% of observations should fall."
    return [table, Plot("held-out", band, partial(_draw, curves), 2.8)] if curves else [table]


def _draw(curves: dict[str, list[dict[str, Any]]], figure: Figure) -> None:
    palette = {"observed": style.PALETTE[1], "predicted": style.PALETTE[0], "naive": style.GREY}
    for axes, (name, rows) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        column, x = {key: [row[key] for row in rows] for key in rows[0]}, np.arange(len(rows))
        axes.fill_between(
            x, column["low"], column["high"], color=palette["predicted"], alpha=0.18, linewidth=0
        )
        for series, line in (("predicted", "-"), ("naive", ":"), ("observed", "o")):
            axes.plot(x, column[series], line, color=palette[series], ms=3.5)
        step = -(-len(rows) // (8 if name == "position" else 3))
        axes.set_xticks(x[::step], column["name"][::step])
        axes.set(xlabel=name, ylabel="clicks per impression")
    style.legend(figure, palette)


def _off_policy(cell: Cell) -> list[Block]:
    rows = [
        [
            check.policy,
            " ".join(check.warnings),
            numbers.lift(check.simulated),
            numbers.lift(check.estimated) if check.estimated else "no value",
        ]
        for check in cell.off_policy
    ]
    caption = (
        "Each policy as it stands after the training pages, with learning off, and its lift in clicks over "
        "the logger. The doubly robust estimate uses the held-out pages and no fitted click model."
    )
    header = ["frozen policy", "warnings", "simulated", "off-policy"]
    return [Table("off-policy", header, rows, caption, 2)] if rows else []
