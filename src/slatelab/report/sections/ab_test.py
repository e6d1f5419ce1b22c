"""The plan for the A/B test."""

from collections.abc import Iterator

from slatelab.report import numbers
from slatelab.report.blocks import Block, Section, Table
from slatelab.report.cells import by_cell
from slatelab.study.analysis.findings import Cell, Findings
from slatelab.study.file.settings import AbTest

ORDER = 70
_HEADER = [
    "traffic in each arm",
    "days",
    "visits in each arm",
    "lift it can find",
    "lift it should see",
    "power for that",
]


def sections(findings: Findings) -> Iterator[Section]:
    yield from by_cell(findings, "A/B test plan", _blocks)


def _blocks(cell: Cell) -> list[Block]:
    study = cell.study
    rows = [
        [
            f"{plan.share:.0%}",
            str(plan.days or f"over {study.days}"),
            f"{plan.visits:,.0f}",
            f"{plan.detectable_lift:.1%}",
            numbers.lift(plan.expected_lift),
            f"{plan.power_at_expected:.0%}",
        ]
        for plan in cell.ab_test
    ]
    test = study.ab_test or AbTest()
    caption = (
        f"Days for {test.power:.0%} power at a lift of {study.useful_lift:.1%}, in a two-sided test at 5% of "
        f"{cell.decision.policy} against {study.incumbent}. Each row is from {test.runs} simulated tests, "
        "in which a policy learns from its own share of traffic alone. The other columns are at that day, "
        "or at the last."
    )
    return [Table("ab-test", _HEADER, rows, caption)] if rows else []
