"""The user model."""

from collections.abc import Iterator

from slatelab.report import numbers
from slatelab.report.blocks import Facts, Section
from slatelab.report.cells import assumed, assumed_by
from slatelab.study.analysis.findings import Findings

ORDER = 45
_CHECKS = {"pass": "Reproduced.", "too_little_data": "Too little data to check.", "fail": "Missed."}


def sections(findings: Findings) -> Iterator[Section]:
    first, study = findings.cells[0], findings.study
    lines = assumed(findings.cells)
    lines += [
        ("Assumed", f"For {name}: {line}") for name in study.policies for line in assumed_by(first, name)
    ]
    draws = first.comparison.sampling.draws
    worlds = "" if draws is None else f", in {draws.max() + 1:,} worlds drawn from the fit's posterior"
    lines.append(
        ("Runs", f"{first.comparison.runs:,} paired runs of {numbers.days(study.days)} each{worlds}.")
    )
    if check := first.world.calibration:
        lines.append(("Held-out period", f"{_CHECKS[check.status]} {check.message}"))
    if (cost := first.world.random_pages) is not None:
        lines.append(
            (
                "Random pages",
                f"They changed the log's clicks by {numbers.lift(cost)}. The lifts leave them out.",
            )
        )
    lines += [("Note", note) for note in first.world.notes]
    lines += [
        ("Note", f"{name}: {note}") for name, policy in study.policies.items() for note in policy.notes()
    ]
    yield Section("Assumptions", [Facts(lines)])
