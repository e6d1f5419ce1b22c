"""The two sides of a marketplace: the verdict's metric against the suppliers who survive."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from slatelab.report import style
from slatelab.report.blocks import Plot, Section
from slatelab.report.cells import CELLS_DRAWN, by_cell
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.analysis.findings import Cell, Findings

ORDER = 25
_ALIVE = "suppliers_alive"


def sections(findings: Findings) -> Iterator[Section]:
    if len(findings.cells) <= CELLS_DRAWN:
        yield from by_cell(findings, "Users and suppliers", _blocks)


def _blocks(cell: Cell) -> list[Plot]:
    if _ALIVE not in cell.comparison.world.metrics or cell.comparison.metric == _ALIVE:
        return []
    caption = "Each policy against the suppliers that it leaves on the last day, with 95% intervals."
    return [Plot("suppliers", caption, partial(_draw, cell.comparison))]


def _draw(comparison: Comparison, figure: Figure) -> None:
    palette, labels = style.colours(comparison.samples, comparison.baseline), comparison.world.metrics
    axes = figure.add_subplot(xlabel=labels[_ALIVE].label, ylabel=labels[comparison.metric].label)
    for name, colour in palette.items():
        alive, level = comparison.level(name, _ALIVE), comparison.level(name)
        errors = style.whiskers(level), style.whiskers(alive)
        axes.errorbar(alive.mean, level.mean, *errors, fmt="o", color=colour, capsize=3)
    axes.set_xlim(left=0)
    style.legend(figure, palette)
