"""The documents of the commands that read a log or check a plug-in."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from slatelab.report.blocks import Block, Document, Facts, Headline, Section, Table
from slatelab.report.numbers import span

if TYPE_CHECKING:
    from slatelab.estimate.bias import PositionBias
    from slatelab.estimate.off_policy.evaluation import Evaluation
    from slatelab.logs.audit import Audit

_MOST_POSITIONS = 30
_BEST_ITEMS = 5
_NO_VALUE = "no value"
_VERDICTS = {
    "target": "The target beats the logger, by {}.",
    "logger": "The logger beats the target, by {}.",
    None: "This log cannot tell the target from the logger, by {}.",
}


def by_position(name: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Block]:
    """A table of the first positions, and a note where there are more."""
    table = Table(name, ["position", *header], rows[:_MOST_POSITIONS], text_columns=0)
    return [table, f"--json lists all {len(rows):,} positions."] if len(rows) > _MOST_POSITIONS else [table]


def audit_document(audit: "Audit") -> Document:
    totals = {"pages": audit.pages, "impressions": audit.impressions, "clicks": audit.clicks} | audit.totals
    amounts = {name: value for name, value in totals.items() if isinstance(value, int | float)}
    lines = [", ".join(f"{value:,.2f}".removesuffix(".00") + f" {name}" for name, value in amounts.items())]
    if audit.impressions != audit.served:
        lines.append(
            f"{audit.impressions:,} impressions were seen of {audit.served:,} served. Rates and estimates "
            "count "
            "all that were served, since how far a user scrolls depends on the ranking."
        )
    if "first_time" in totals:
        lines.append(f"From {totals['first_time']} to {totals['last_time']}")
    highest = max(position.click_rate for position in audit.positions) or 1
    rows = [
        [
            str(at),
            f"{shown:,}",
            f"{clicks:,}",
            f"{rate:.2%}",
            f"{low:.2%} to {high:.2%}",
            ("#" * round(16 * rate / highest)).ljust(16),
        ]
        for at, shown, clicks, rate, low, high in audit.positions
    ]
    header = [
        "impressions" if audit.impressions == audit.served else "served",
        "clicks",
        "rate",
        "95% interval",
        "",
    ]
    answers = [
        (answer, f"{question}\n{why[0].upper()}{why[1:]}.") for question, answer, why in audit.questions
    ]
    sections = [
        Section(f"{audit.log.name} ({audit.reading.layout})", lines),
        Section("Read, used and rejected", list(_account(audit))),
        Section("Click rate by position", by_position("positions", header, rows)),
        Section("How the pages were served", list(audit.incumbent.lines())),
        Section(
            "What this log can answer", [Facts(answers, {"yes": "good", "partly": "neutral", "no": "bad"})]
        ),
    ]
    return Document("Audit", sections)


def _account(audit: "Audit") -> Iterator[str]:
    reading = audit.reading
    for unit, ledger in reading.ledgers.items():
        yield f"{unit.capitalize()}: {ledger}"
    for reason, examples in reading.examples.items():
        yield from (f"  {reason.replace('_', ' ')}: {example}" for example in examples)
    names = (ours if ours == theirs else f"{ours}={theirs}" for ours, theirs in reading.columns.items())
    yield f"Columns: {', '.join(names)}"
    if reading.unused:
        unused = ", ".join(reading.unused[:12]) + ", ..." * (len(reading.unused) > 12)
        yield f"Not read: {unused}. To use one, name it as in --column revenue=THEIRS."
    if reading.first_position is not None:
        yield f"The log counts positions from {reading.first_position}."
    yield from reading.notes


def bias_document(result: "PositionBias") -> Document:
    from slatelab.estimate.bias import ASSUMES

    found = zip(result.click_rates(), *(curve.intervals() for curve in result.curves.values()), strict=True)
    rows = [
        [str(position), f"{rate:.2%}", *(span(estimate, ".2f", _NO_VALUE) for estimate in estimates)]
        for position, (rate, *estimates) in enumerate(found, 1)
        if rate is not None
    ]
    curves = by_position("examination", ["clicks", *result.curves], rows)
    curves += [f"{method} assumes that {ASSUMES[method]}." for method in result.curves]
    curves += [f"No {method}: {reason}." for method, reason in result.refused.items()]
    best = result.items().head(_BEST_ITEMS).drop(columns=["coec_low", "coec_high"])
    items = [[f"{c:.3f}" if isinstance(c, float) else str(c) for c in row] for row in best.itertuples(False)]
    table = Table("items", list(best.columns), items, text_columns=1 + ("query" in best))
    sections = [
        Section("Examination over the top position's, with 95% intervals", curves),
        Section(f"The items most surely attractive, under the {result.method} curve", [table]),
    ]
    return Document("Position bias", sections)


def evaluation_document(result: "Evaluation", title: str = "Off-policy estimates") -> Document:
    from slatelab.estimate.off_policy.evaluation import NEEDS

    def lift(name: str) -> str:
        """Over a logger that may earn 0 it is a difference."""
        return span(result.lifts[name], "+.1%", span(result.gains[name], "+.4g", _NO_VALUE))

    rows = [["logger", span(result.logged, ".4g"), "", ""]] + [
        [name, span(estimate, ".4g", _NO_VALUE), lift(name), NEEDS[name]]
        for name, estimate in result.estimates.items()
    ]
    verdict = Headline(_VERDICTS[result.winner].format(result.judge))
    blocks: list[Block] = [
        f"{result.pages:,} pages and {result.rows:,} rows. 95% intervals, by {result.unit}.",
        *result.assumptions,
        Table(
            "estimates", ["", f"{result.reward} per page", "lift over the logger", "propensity needed"], rows
        ),
        *(f"No {name}: {reason}." for name, reason in result.skipped.items()),
        f"Overlap {span(result.overlap, '.2f')}, effective sample size {result.effective_sample_size:,.1f}, "
        f"largest weight {result.largest_weight:,.4g}.",
        verdict if result.reliable else Headline("Not reliable, so there is no winner.", "bad"),
        *(f"- {warning}" for warning in result.warnings),
    ]
    return Document("Off-policy evaluation", [Section(title, blocks)])


def check_document(plugin: str, passed: Sequence[str], findings: Mapping[str, str], path: str) -> Document:
    lines = [("ok", topic) for topic in passed] + [
        ("FAILED", f"{t}: {found}") for t, found in findings.items()
    ]
    return Document("Check", [Section(plugin, [Facts(lines, {"FAILED": "bad"}), path])])
