"""The part of a report that fits a terminal."""

from collections.abc import Iterator

from slatelab.report.blocks import Section
from slatelab.report.cells import CELLS_DRAWN
from slatelab.report.sections import assumptions, memo
from slatelab.report.sections.results import results_table
from slatelab.study.analysis.findings import Findings

_LEFT_TO_THE_PAGE = ("regret", "attention_gini")


def brief(findings: Findings) -> Iterator[Section]:
    yield from assumptions.sections(findings)
    for cell in findings.cells if len(findings.cells) <= CELLS_DRAWN else ():
        comparison = cell.comparison
        others = [metric for metric in comparison.world.metrics if metric not in _LEFT_TO_THE_PAGE]
        metrics = list(dict.fromkeys([comparison.metric, *comparison.study.guardrails, *others]))[:3]
        yield Section(cell.label or "Results", [results_table(comparison, metrics)])
    yield next(memo.sections(findings))
    if findings.reused:
        yield Section("Resumed", [f"{findings.reused:,} runs of a policy came from the output folder."])
