"""Lifts and levels."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from slatelab.plugins.settings import PluginSettings
from slatelab.policies.contract import PolicySettings
from slatelab.policies.wrappers.settings import RankerSettings
from slatelab.report import numbers
from slatelab.report.blocks import Block, Facts, Plot, Section, Table
from slatelab.report.cells import by_cell
from slatelab.settings import OF_FORMER_KIND
from slatelab.study.analysis.comparison import Comparison, GuardrailCheck
from slatelab.study.analysis.findings import Cell, Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ORDER = 20
_COLUMNS = 5  # metrics that fit beside the lifts


def sections(findings: Findings) -> Iterator[Section]:
    yield from by_cell(findings, "Results", partial(_blocks, drawn=len(findings.cells) == 1))
    yield Section("The policies", [Facts(list(_policies(findings)))])


def _policies(findings: Findings) -> Iterator[tuple[str, str]]:
    """What each does, and the keys that the study gave it."""
    for name in findings.study.policies:
        written = findings.text.table["policies"].get(name, {})
        keys = ", ".join(f"{key} = {value}" for key, value in written.items() if key != OF_FORMER_KIND)
        yield name, f"{_summary([cell.study.policies[name] for cell in findings.cells])} ({keys})"


def _summary(variants: Sequence[PolicySettings]) -> str:
    """Only the first sentence of a kind's description is sure to hold under a wrapper."""
    own = variants[0].plugin.about if isinstance(variants[0], PluginSettings) else ""
    summary, *_ = (own or type(variants[0]).__doc__ or "").split("\n")
    wrapped = [policy for policy in variants if isinstance(policy, RankerSettings) and policy.is_wrapped]
    if wrapped:
        summary = "".join(summary.partition(". ")[:2]).rstrip()
    if any(policy.epsilon for policy in wrapped) and "epsilon" not in summary:
        summary += " With chance epsilon, it ranks at random."
    return summary.replace("`", "")


def results_table(comparison: Comparison, metrics: Sequence[str]) -> Table:
    rows = []
    for name, policy in comparison.study.policies.items():
        lift = "baseline" if name == comparison.baseline else numbers.lift(comparison.lift(name))
        levels = [numbers.level(comparison.level(name, metric)) for metric in metrics]
        rows.append([f"{name} (oracle)" if policy.oracle else name, lift, *levels])
    header = ["policy", f"lift in {comparison.metric}", *(comparison.world.metrics[m].label for m in metrics)]
    caption = "Means over runs, with 95% intervals. The lifts' intervals hold jointly."
    if comparison.world.unsound:
        caption = "Means over runs in a fitted world that cannot be trusted, so no lift is given."
    elif comparison.world.uncertain:
        caption += " They span what the log leaves unknown, so more runs do not close them."
    marked = [index for index, name in enumerate(comparison.samples) if name == comparison.winner]
    return Table("results", header, rows, caption, marked=marked)


def _blocks(cell: Cell, drawn: bool) -> list[Block]:
    comparison = cell.comparison
    metrics = list(dict.fromkeys([comparison.metric, *comparison.world.metrics]))
    blocks: list[Block] = [results_table(comparison, metrics[:_COLUMNS])]
    for first in range(_COLUMNS, len(metrics), _COLUMNS + 2):
        table = results_table(comparison, metrics[first : first + _COLUMNS + 2])
        header, *rows = ([row[0], *row[2:]] for row in [table.header, *table.rows])
        blocks.append(Table("more-results", header, rows, marked=table.marked))
    if drawn and comparison.candidates and not comparison.world.unsound:
        height = 0.9 + 0.3 * len(comparison.candidates)
        blocks.insert(
            0, Plot("lifts", "Lifts, with joint 95% intervals.", partial(_draw_lifts, comparison), height)
        )
    if comparison.guardrails:
        rows = [
            [c.policy, f"{c.metric} {c.rule} {c.bound:g}", c.status, _guardrail_value(c)]
            for c in comparison.guardrails
        ]
        blocks.append(Table("guardrails", ["policy", "guardrail", "status", "value"], rows, "", 3))
    return [*blocks, *tuning_table(cell)]


def tuning_table(cell: Cell) -> list[Table]:
    if not cell.tuned:
        return []
    chosen = {
        tuned.policy: ", ".join(f"{key.rpartition('.')[2]} = {value}" for key, value in tuned.chosen.items())
        for tuned in cell.tuned
    }
    rows = [[name, chosen.get(name, "not tuned") or "as written"] for name in cell.study.policies]
    budget = f"{cell.tuned[0].trials} trials of {cell.tuned[0].runs} runs"
    caption = f"Each tuned policy had {budget}, on other runs than those reported."
    return [Table("tuning", ["policy", "settings chosen"], rows, caption, 2)]


def _guardrail_value(check: GuardrailCheck) -> str:
    return numbers.lift(check.value) if "lift" in check.rule else numbers.level(check.value)


def _draw_lifts(comparison: Comparison, figure: "Figure") -> None:
    from slatelab.report import style

    axes, palette = figure.subplots(), style.colours(comparison.samples, comparison.baseline)
    for row, name in enumerate(comparison.candidates):
        lift = comparison.lift(name).times(100)
        axes.errorbar(lift.mean, row, xerr=style.whiskers(lift), fmt="o", color=palette[name], capsize=3)
    axes.axvline(0, color=style.GREY, linewidth=1)
    axes.set_yticks(range(len(comparison.candidates)), comparison.candidates)
    label = comparison.world.metrics[comparison.metric].label
    axes.set(ylim=(len(comparison.candidates) - 0.4, -0.6), xlabel=f"{label}, % over {comparison.baseline}")
