"""How the verdict moves with the assumptions."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from slatelab.report import numbers
from slatelab.report.blocks import Block, Plot, Section, Table
from slatelab.report.cells import by_cell
from slatelab.study.analysis.findings import Cell, Findings
from slatelab.study.analysis.stress import Flip, StressResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ORDER = 60


def sections(findings: Findings) -> Iterator[Section]:
    yield from by_cell(findings, "Stress test", _blocks)


def flip_text(key: str, flip: Flip) -> str:
    value, low, high = map(numbers.setting, (flip.value, flip.low, flip.high))
    where = value if flip.side == "at" else f"{flip.side} {value}" + f" ({low} to {high})" * (low != high)
    return f"{key} is {where}, where {flip.rival} leads" + ("" if flip.clear else ", though within the noise")


def _blocks(cell: Cell) -> list[Block]:
    if not (stress := cell.stress):
        return []
    wins = [[name, numbers.span(share, ".0%")] for name, share in stress.wins.items()]
    flips = ("; ".join(flip_text("it", flip) for flip in sweep.flips) or "none" for sweep in stress.sweeps)
    sweeps = [
        [s.key, text, f"{100 * s.swing:.1f} points"] for s, text in zip(stress.sweeps, flips, strict=True)
    ]
    header = ["assumption", f"{stress.leader} is overtaken if", "swing of the lift"]
    together = f"Of {stress.scenarios} scenarios, each with every range varied at once."
    alone = f"The lift of {stress.policy} with one assumption moved at a time, the weightiest first."
    return [
        Table("stress-wins", ["policy", "best in"], wins, together),
        Plot("stress", alone, partial(_draw, stress), 0.3 + 2.1 * ((len(stress.sweeps) + 1) // 2)),
        Table("stress-flips", header, sweeps, text_columns=2),
    ]


def _draw(stress: StressResult, figure: "Figure") -> None:
    from slatelab.report import style

    for index, sweep in enumerate(stress.sweeps, 1):
        axes = figure.add_subplot((len(stress.sweeps) + 1) // 2, min(len(stress.sweeps), 2), index)
        for step in sweep.steps:
            x = step.value if type(step.value) in (int, float) else str(step.value)
            lift = step.lift.times(100)
            axes.errorbar(
                np.array([x]), [lift.mean], style.whiskers(lift), fmt="o", color=style.PALETTE[0], capsize=3
            )
        axes.axhline(0, color=style.GREY, linewidth=1)
        axes.set(xlabel=sweep.key, ylabel="lift, %")
