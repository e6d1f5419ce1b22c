"""Metrics by day, and the verdict's metric against the concentration of the catalogue."""

from collections.abc import Iterator, Sequence
from functools import partial
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from slatelab.report import style
from slatelab.report.blocks import Block, Plot, Section
from slatelab.report.cells import CELLS_DRAWN, by_cell
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.analysis.findings import Cell, Findings

ORDER = 30
_MOST_POINTS = 200
_LABELS = {
    "items": "distinct items shown",
    "total_regret": "regret of the day",
    "clicks_per_user": "clicks per user",
}


def sections(findings: Findings) -> Iterator[Section]:
    if len(findings.cells) <= CELLS_DRAWN:
        yield from by_cell(findings, "Day by day", _blocks)


def _blocks(cell: Cell) -> Sequence[Block]:
    comparison = cell.comparison
    daily, blocks = comparison.samples[comparison.baseline].daily, []
    if comparison.metric in daily:
        caption = "Learning curves: the mean of each day, with its 95% band."
        blocks.append(Plot("learning", caption, partial(_draw_days, comparison, [comparison.metric])))
    if "items" in daily:
        caption = (
            "Catalogue width by day. An item that is not shown earns no clicks, so a policy that stops "
            "showing it never learns that it was wrong."
        )
        blocks.append(Plot("catalogue", caption, partial(_draw_days, comparison, ["items"])))
    if "gini" in comparison.world.metrics and comparison.metric != "gini":
        caption = (
            "A Gini of 0 spreads impressions evenly over the catalogue, and 1 gives them all to one item."
        )
        blocks.append(Plot("gini", caption, partial(draw_against, comparison, "gini", (-0.02, 1.02))))
    metrics = [
        name
        for name in daily
        if name in comparison.world.metrics and name not in (comparison.metric, "regret")
    ]
    others = [name for name in metrics if any(one.daily[name].any() for one in comparison.samples.values())]
    if others:
        blocks.append(Plot("days", "The other metrics by day.", partial(_draw_days, comparison, others), 2.7))
    return blocks


def _draw_days(comparison: Comparison, metrics: list[str], figure: Figure) -> None:
    palette, days = style.colours(comparison.samples, comparison.baseline), comparison.study.days
    starts = np.arange(0, days, -(-days // _MOST_POINTS))  # long runs are drawn in stretches of days
    lengths = np.diff(starts, append=days)
    for axes, metric in zip(style.panels(figure, len(metrics)), metrics, strict=True):
        for name, samples in comparison.samples.items():
            means = np.add.reduceat(samples.daily[metric], starts, axis=1) / lengths
            style.band(axes, starts + (lengths + 1) / 2, comparison.sampling.mean(means), palette[name])
        axes.set(xlabel="day", ylabel=fill(_LABELS.get(metric) or comparison.world.metrics[metric].label, 28))
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    style.legend(figure, palette)


def draw_against(
    comparison: Comparison, metric: str, limits: tuple[float, float | None], figure: Figure
) -> None:
    """Each policy's level of the verdict's metric, against its level of another between these limits."""
    palette, metrics = style.colours(comparison.samples, comparison.baseline), comparison.world.metrics
    axes = figure.add_subplot(xlabel=metrics[metric].label, ylabel=metrics[comparison.metric].label)
    for name, colour in palette.items():
        x, y = comparison.level(name, metric), comparison.level(name)
        axes.errorbar(
            x.mean, y.mean, style.whiskers(y), style.whiskers(x), capsize=3, **style.look(colour, False)
        )
    axes.set_xlim(*limits)
    style.legend(figure, palette)
