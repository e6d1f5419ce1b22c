"""Total regret, on log-spaced steps."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from slatelab.report import style
from slatelab.report.blocks import Block, Plot, Section
from slatelab.report.cells import CELLS_DRAWN, by_cell
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.analysis.findings import Cell, Findings

ORDER = 25


def sections(findings: Findings) -> Iterator[Section]:
    if len(findings.cells) <= CELLS_DRAWN:
        yield from by_cell(findings, "Regret", _blocks)


def _blocks(cell: Cell) -> Sequence[Block]:
    caption = "Total expected regret so far, with its 95% band."
    return [Plot("regret", caption, partial(_draw, cell.comparison))] if cell.comparison.regret_curves else []


def _draw(comparison: Comparison, figure: Figure) -> None:
    axes = figure.add_subplot(xscale="log", xlabel="visits", ylabel="total regret")
    palette = style.colours(comparison.samples, comparison.baseline)
    for name, (steps, curve) in comparison.regret_curves.items():
        style.band(axes, steps, curve, palette[name])
    style.from_zero(axes)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    style.legend(figure, palette)
