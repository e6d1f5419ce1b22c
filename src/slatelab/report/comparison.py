"""The report of a comparison of policies, and the part of it that fits a terminal."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from slatelab.report import sections as package
from slatelab.report.blocks import Section
from slatelab.report.cells import CELLS_DRAWN
from slatelab.report.sections import assumptions, memo, trade_off
from slatelab.report.sections.results import results_table, tuning_table
from slatelab.study.analysis.findings import Findings

_LEFT_TO_THE_PAGE = ("regret", "attention_gini")


def sections(findings: Findings) -> Iterator[Section]:
    found = (import_module(f"{package.__name__}.{module.name}") for module in iter_modules(package.__path__))
    for module in sorted((m for m in found if hasattr(m, "ORDER")), key=lambda module: module.ORDER):
        yield from module.sections(findings)


def brief(findings: Findings) -> Iterator[Section]:
    yield from assumptions.sections(findings)
    for cell in findings.cells if len(findings.cells) <= CELLS_DRAWN else ():
        others = [metric for metric in cell.world.metrics if metric not in _LEFT_TO_THE_PAGE]
        asked = dict.fromkeys([cell.comparison.metric, *cell.study.guardrails, *cell.study.metrics])
        metrics = list(dict.fromkeys([*asked, *others]))[: 3 + (len(asked) > 3)]
        yield Section(cell.label or "Results", [results_table(cell.comparison, metrics), *tuning_table(cell)])
    yield from trade_off.sections(findings)
    yield next(memo.sections(findings))
