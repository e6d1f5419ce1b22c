"""How sections lay out a study of many cells."""

from collections.abc import Callable, Iterator
from typing import Any

from slatelab.report.blocks import Facts, Section
from slatelab.study.analysis.findings import Cell, Findings

CELLS_DRAWN = 6  # past this, figures by cell give way to the figures across cells


def by_cell(findings: Findings, title: str, blocks: Callable[[Cell], list[Any]]) -> Iterator[Section]:
    """A section for each cell that has something to show. Several are folded, and many share one fold."""
    found = [(cell, shown) for cell in findings.cells if (shown := blocks(cell))]
    if len(findings.cells) == 1:
        yield from (Section(title, shown) for _, shown in found)
    elif len(found) <= CELLS_DRAWN:
        yield from (Section(f"{title}: {cell.label}", shown, folded=True) for cell, shown in found)
    else:
        joined = [block for cell, shown in found for block in (Facts([("Cell", cell.label)]), *shown)]
        yield Section(f"{title}, by cell", joined, folded=True)
