"""The user model, which every report opens with."""

from collections.abc import Iterator

from slatelab.report.blocks import Facts, Section
from slatelab.study.analysis.findings import Findings

ORDER = 0


def sections(findings: Findings) -> Iterator[Section]:
    first, study = findings.cells[0], findings.study
    world = first.comparison.world
    lines = [("Fitted" if line.fitted else "Assumed", line.text) for line in world.assumptions()]
    for key in first.settings:
        values = dict.fromkeys(str(cell.settings[key]) for cell in findings.cells)
        lines.append(("Varied", f"{key} takes {', '.join(values)}. The lines above are for the first."))
    draws = first.comparison.sampling.draws
    worlds = "" if draws is None else f", in {draws.max() + 1:,} worlds drawn from the fit's posterior"
    lines.append(("Runs", f"{first.comparison.runs:,} paired runs of {study.days:,} days each{worlds}."))
    lines += [("Note", note) for note in world.notes]
    lines += [
        ("Note", f"{name}: {note}") for name, policy in study.policies.items() for note in policy.notes()
    ]
    yield Section("Assumptions", [Facts(lines)])
