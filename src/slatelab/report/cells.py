"""How sections lay out a study of many cells."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from slatelab.report.blocks import Block, Facts, Plot, Section, Table
from slatelab.study.analysis.findings import Cell, Findings
from slatelab.study.analysis.summary import CellResult

CELLS_DRAWN = 6  # past this, figures by cell give way to the figures across cells


def assumed(cells: Sequence[CellResult]) -> list[tuple[str, str]]:
    """The first cell's user model, and what the others vary."""
    lines = [("Fitted" if line.fitted else "Assumed", line.text) for line in cells[0].world.assumptions()]
    for key in cells[0].settings:
        values = dict.fromkeys(str(cell.settings[key]) for cell in cells)
        lines.append(("Varied", f"{key} takes {', '.join(values)}. The lines above are for the first."))
    return lines


def assumed_by(cell: Cell, policy: str) -> list[str]:
    tables = cell.world.tables
    return cell.study.policies[policy].assumptions(tables) if tables else []


def by_cell(findings: Findings, title: str, blocks: Callable[[Cell], Sequence[Block]]) -> Iterator[Section]:
    """A section for each cell that has something to show. Several are folded, and many share one fold."""
    found = [(cell, _labelled(shown, cell)) for cell in findings.cells if (shown := blocks(cell))]
    if len(findings.cells) == 1:
        yield from (Section(title, shown) for _, shown in found)
    elif len(found) <= CELLS_DRAWN:
        yield from (Section(f"{title}: {cell.label}", shown, folded=True) for cell, shown in found)
    else:
        joined = [block for cell, shown in found for block in (Facts([("Cell", cell.label)]), *shown)]
        yield Section(f"{title}, by cell", joined, folded=True)


def _labelled(blocks: Sequence[Block], cell: Cell) -> list[Block]:
    """So that an exported table or figure says which cell it shows."""
    return [replace(one, setting=cell.label) if isinstance(one, Table | Plot) else one for one in blocks]
