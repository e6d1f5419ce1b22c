"""What a policy's setting buys in one metric, and costs in another."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from slatelab.report import numbers
from slatelab.report.blocks import Plot, Section, Table
from slatelab.stats.interval import Interval
from slatelab.study.analysis.findings import Cell, Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ORDER = 12
_SECOND_METRICS = ("clicks", "margin", "cm2", "revenue", "purchases", "gini")


def sections(findings: Findings) -> Iterator[Section]:
    cells, study = findings.cells, findings.study
    if len(cells) < 2 or len(cells[0].settings) != 1:
        return
    [key], metric, metrics = cells[0].settings, cells[0].comparison.metric, cells[0].world.metrics
    varied = [name for name in cells[0].comparison.candidates if key.startswith(f"policies.{name}.")]
    other = next(
        (name for name in (*study.guardrails, *_SECOND_METRICS) if name in metrics.keys() - {metric}), None
    )
    if not (varied and other and cells[0].comparison.has_lift(policy := max(varied, key=len))):
        return
    cells = sorted(
        cells, key=lambda cell: value if isinstance(value := cell.settings[key], int | float) else 0
    )
    setting, values = (
        key.removeprefix(f"policies.{policy}."),
        [numbers.setting(c.settings[key]) for c in cells],
    )
    lifts = {name: _lifts(cells, policy, name) for name in (other, metric)}
    rows = [[value, *map(numbers.lift, pair)] for value, *pair in zip(values, *lifts.values(), strict=True)]
    caption = f"The lifts of {policy} over {study.incumbent} at each {setting}, with 95% intervals."
    plot = Plot(
        "trade-off",
        caption,
        partial(_draw, values, {metrics[name].label: lifts[name] for name in lifts}),
        3.6,
    )
    yield Section(
        f"The trade-off: {other} against {metric}", [plot, Table("trade-off", [setting, *lifts], rows)]
    )


def _lifts(cells: list[Cell], policy: str, metric: str) -> list[Interval]:
    return [cell.comparison.lift(policy, metric=metric) for cell in cells]


def _draw(values: list[str], lifts: dict[str, list[Interval]], figure: "Figure") -> None:
    from slatelab.report import style

    axes, (y, x) = figure.subplots(), (Interval.stacked(found).times(100) for found in lifts.values())
    axes.errorbar(
        x.mean, y.mean, style.whiskers(y), style.whiskers(x), "o-", ms=5, elinewidth=0.8, ecolor=style.GREY
    )
    for value, *point in zip(values, x.mean, y.mean, strict=True):
        axes.annotate(value, tuple(point), xytext=(6, 6), textcoords="offset points")
    for line in axes.axhline, axes.axvline:
        line(0, color=style.GREY, linewidth=1)
    axes.set(**{side: f"lift in {label}, %" for side, label in zip(("ylabel", "xlabel"), lifts, strict=True)})
