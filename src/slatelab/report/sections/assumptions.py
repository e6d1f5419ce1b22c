"""The user model, which every report opens with."""

from collections.abc import Iterator

from slatelab.report.blocks import Facts, Section
from slatelab.report.cells import assumed
from slatelab.study.analysis.findings import Findings

ORDER = 0


def sections(findings: Findings) -> Iterator[Section]:
    first, study = findings.cells[0], findings.study
    lines = assumed(findings.cells)
    draws = first.comparison.sampling.draws
    worlds = "" if draws is None else f", in {draws.max() + 1:,} worlds drawn from the fit's posterior"
    lines.append(("Runs", f"{first.comparison.runs:,} paired runs of {study.days:,} days each{worlds}."))
    lines += [("Note", note) for note in first.world.notes]
    lines += [
        ("Note", f"{name}: {note}") for name, policy in study.policies.items() for note in policy.notes()
    ]
    yield Section("Assumptions", [Facts(lines)])
