"""The plan for the A/B test."""

from collections.abc import Iterator

from slatelab.report import numbers
from slatelab.report.blocks import Block, Section, Table
from slatelab.report.cells import by_cell
from slatelab.study.analysis.findings import Cell, Findings
from slatelab.study.file.settings import AbTest

ORDER = 25
_SOURCES = {
    "users": "The noise is that of splitting the log's own users at random.",
    "visits": "The noise is that of splitting the log's pages at random. It has no user ids, and "
    "a test that is split by user will be noisier.",
    "simulation": "The noise is the spread over simulated tests in one world.",
}


def sections(findings: Findings) -> Iterator[Section]:
    yield from by_cell(findings, "A/B test plan", _blocks)


def ab_test_line(cell: Cell) -> str:
    """The plan with the most traffic, in plain words."""
    plan, study = max(cell.ab_test, key=lambda plan: plan.share), cell.study
    lines = [f"With {plan.share:.0%} of {plan.visits_per_day:,.0f} visits a day in each arm,"]
    days, sooner = plan.days_at_expected, plan.cuped and plan.cuped.days_at_expected
    if sooner and sooner != days:
        lines.append(
            f"it takes {numbers.days(sooner)} to find the expected lift, if you allow for each user's "
            "earlier behaviour (CUPED: `slatelab readout --before`). Without that,"
        )
        lines.append(f"it takes about {numbers.days(days)}." if days else "there are too few users.")
    elif days:
        lines.append(f"it takes {numbers.days(days)} to find the expected lift.")
    else:
        lines.append("there are too few users to find the expected lift, however long it runs.")
    return " ".join(
        [*lines, f"A plain test of {numbers.days(study.days)} can find a lift of {plan.detectable_lift:.1%}."]
    )


def _blocks(cell: Cell) -> list[Block]:
    if not cell.ab_test:
        return []
    study, first = cell.study, cell.ab_test[0]
    header = [
        "traffic in each arm",
        "lift it should see",
        "days to find that",
        f"days to find {study.useful_lift:.1%}",
        f"lift that {numbers.days(study.days)} can find",
        f"power after {numbers.days(study.days)}",
    ]
    rows = [
        [
            f"{plan.share:.0%}{label}",
            numbers.lift(plan.expected_lift),
            *(f"{days:,}" if days else "never" for days in (reach.days_at_expected, reach.days)),
            f"{reach.detectable_lift:.1%}",
            "" if label else f"{plan.power_at_expected:.0%}",
        ]
        for plan in cell.ab_test
        for label, reach in (("", plan), (", with CUPED", plan.cuped))
        if reach
    ]
    caption = (
        f"For {(study.ab_test or AbTest()).power:.0%} power in a two-sided test at 5% of {first.policy} "
        f"against {study.incumbent}, at {first.visits_per_day:,.0f} visits a day in all. "
        f"{_SOURCES[first.variance_from]} A policy learns from its own share of traffic alone. Where the "
        'same users keep returning, more days add little: "never" means that it takes more users.'
    )
    return [Table("ab-test", header, rows, caption)]
