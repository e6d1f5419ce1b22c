"""Results across the values of one varied key."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from slatelab.report import style
from slatelab.report.blocks import Plot, Section
from slatelab.stats.interval import Interval
from slatelab.study.analysis.findings import Findings

ORDER = 15


def sections(findings: Findings) -> Iterator[Section]:
    keys = list(findings.cells[0].settings)
    alike = {(*cell.comparison.samples, cell.comparison.metric) for cell in findings.cells}
    if len(findings.cells) > 1 and len(alike) == 1 and (len(keys) == 1 or len(findings.cells) <= 16):
        plot = Plot(
            "sweep", "Each cell's levels and lifts, with 95% intervals.", partial(_draw, findings), 3.6
        )
        yield Section(f"Across {', '.join(keys)}", [plot])


def _draw(findings: Findings, figure: Figure) -> None:
    comparisons = [cell.comparison for cell in findings.cells]
    first, settings = comparisons[0], [list(cell.settings.values()) for cell in findings.cells]
    numeric = all(len(values) == 1 and type(values[0]) in (int, float) for values in settings)
    x = np.array([values[0] for values in settings] if numeric else range(len(settings)), float)
    order, palette = np.argsort(x), style.colours(first.samples, first.baseline)
    has_lifts = first.candidates and not all(comparison.world.unsound for comparison in comparisons)
    panels = style.panels(figure, 2 if has_lifts else 1)
    shifts = np.linspace(-0.25, 0.25, len(palette)) * (not numeric and len(palette) > 1)
    for shift, (name, colour) in zip(shifts, palette.items(), strict=True):
        curves = (
            [comparison.level(name) for comparison in comparisons],
            [c.lift(name).times(100) for c in comparisons],
        )
        for axes, curve in zip(panels, curves, strict=False):
            points = Interval.stacked(curve).at(order)
            look = style.look(colour, line=numeric)
            axes.errorbar(x[order] + shift, points.mean, style.whiskers(points), capsize=3, ms=4, **look)
    style.from_zero(panels[0])
    labels = first.world.metrics[first.metric].label, f"lift over {first.baseline}, %"
    for axes, label in zip(panels, labels, strict=False):
        axes.set(xlabel=", ".join(findings.cells[0].settings), ylabel=label)
        if not numeric:
            axes.set_xticks(x, [", ".join(map(str, values)) for values in settings], rotation=35, ha="right")
        elif 0 < 100 * x.min() <= x.max():
            axes.set_xscale("log")
        elif all(type(values[0]) is int for values in settings):
            axes.locator_params("x", integer=True)
    style.legend(figure, palette)
