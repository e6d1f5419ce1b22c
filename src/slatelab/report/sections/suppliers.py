"""The two sides of a marketplace: the verdict's metric against the suppliers who survive."""

from collections.abc import Iterator
from functools import partial

from slatelab.report.blocks import Plot, Section
from slatelab.report.cells import CELLS_DRAWN, by_cell
from slatelab.report.sections.curves import draw_against
from slatelab.study.analysis.findings import Cell, Findings

ORDER = 25
_ALIVE = "suppliers_alive"


def sections(findings: Findings) -> Iterator[Section]:
    if len(findings.cells) <= CELLS_DRAWN:
        yield from by_cell(findings, "Users and suppliers", _blocks)


def _blocks(cell: Cell) -> list[Plot]:
    if _ALIVE not in cell.world.metrics or cell.comparison.metric == _ALIVE:
        return []
    caption = "Each policy against the suppliers that it leaves on the last day, with 95% intervals."
    return [Plot("suppliers", caption, partial(draw_against, cell.comparison, _ALIVE, (0, None)))]
