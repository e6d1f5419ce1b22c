"""Results by segment, and by whatever else a world groups its visits by."""

from collections.abc import Iterator, Sequence

from slatelab.report import numbers
from slatelab.report.blocks import Block, Section, Table
from slatelab.report.cells import by_cell
from slatelab.study.analysis.findings import Cell, Findings

ORDER = 40
_POLICIES_SHOWN = 4


def sections(findings: Findings) -> Iterator[Section]:
    for section in by_cell(findings, "Who gains and who loses", _blocks):
        section.folded |= len(findings.study.policies) > _POLICIES_SHOWN
        yield section


def _blocks(cell: Cell) -> Sequence[Block]:
    comparison, groups = cell.comparison, cell.world.groups
    if not groups or comparison.metric not in comparison.samples[comparison.baseline].grouped:
        return []
    lifts = {(row.policy, row.dimension, row.group): row for row in comparison.group_lifts}
    levels = {name: comparison.group_levels(name, comparison.metric) for name in comparison.samples}
    label, tables = comparison.world.metrics[comparison.metric].label, []
    for dimension in dict.fromkeys(dimension for dimension, _ in groups):
        rows = []
        for index, group in ((i, name) for i, (kind, name) in enumerate(groups) if kind == dimension):
            for name in comparison.samples:
                row = lifts.get((name, dimension, group))
                lift = numbers.lift(row.lift) if row else numbers.MISSING
                lift = "baseline" if name == comparison.baseline else lift
                level = numbers.level(levels[name].at(index))
                rows.append([group, name, "loses" if row and row.loses else "", level, lift])
        losing = [index for index, row in enumerate(rows) if row[2]]
        caption = "A group loses where its whole interval is worse. Each policy's intervals hold jointly."
        tables.append(Table("groups", [dimension, "policy", "", label, "lift"], rows, caption, 3, losing))
    return tables
