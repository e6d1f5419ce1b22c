"""The storefront's final reward: over a grid of two settings, and from run to run."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from slatelab.report import numbers, style
from slatelab.report.blocks import Plot, Section
from slatelab.report.sections.storefront_common import choosers, height, panels
from slatelab.study.analysis.findings import Cell, Findings

ORDER = 22
_METRIC, _LABEL = "final_reward", "final reward per visit"
_MOST_BOXES = 60


def sections(findings: Findings) -> Iterator[Section]:
    cells = findings.cells
    names = [
        name for name in choosers(cells[0].comparison) if all(name in choosers(c.comparison) for c in cells)
    ]
    runs = {name: [cell.comparison.values(name, _METRIC) for cell in cells] for name in names}
    varying = [name for name in names if any(not np.array_equal(one, runs[name][0]) for one in runs[name])]
    boxes = {name: runs[name][0] for name in names if name not in varying}
    for name in varying:
        boxes |= {
            f"{name}: {', '.join(_values(cell))}": one for cell, one in zip(cells, runs[name], strict=True)
        }
    blocks = []
    if varying and len(cells[0].settings) == 2:
        caption = "The mean reward of the final part of a run, with its 95% interval."
        size = height(varying, 0.9 + 0.45 * len({_values(cell)[0] for cell in cells}))
        blocks.append(Plot("final-grid", caption, partial(_draw_grid, cells, varying), size))
    if 0 < len(boxes) <= _MOST_BOXES:
        caption = "The final reward of single runs: the median, the middle half, the usual range and strays."
        caption += f" The numbers are {numbers.listing(list(cells[0].settings))}." if varying else ""
        blocks.append(Plot("final-runs", caption, partial(_draw_boxes, boxes), 0.9 + 0.22 * len(boxes)))
    if blocks:
        yield Section("Where runs end up", blocks)


def _values(cell: Cell) -> list[str]:
    return [numbers.setting(value) for value in cell.settings.values()]


def _draw_grid(cells: list[Cell], names: list[str], figure: Figure) -> None:
    rows, columns = (list(dict.fromkeys(side)) for side in zip(*map(_values, cells), strict=True))
    means = [cell.comparison.level(name, _METRIC).mean for name in names for cell in cells]
    for name, axes in panels(figure, names):
        grid = np.full((len(rows), len(columns)), np.nan)
        for cell in cells:
            level, (row, column) = cell.comparison.level(name, _METRIC), _values(cell)
            y, x = rows.index(row), columns.index(column)
            grid[y, x], dark = level.mean, level.mean > 0.4 * min(means) + 0.6 * max(means)
            text = numbers.level(level).replace(" ±", "\n±")
            axes.text(x, y, text, ha="center", va="center", size=8, color="white" if dark else "black")
        image = axes.imshow(
            grid, "Blues", aspect="auto", interpolation="none", vmin=min(means), vmax=max(means)
        )
        axes.set_xticks(range(len(columns)), columns)
        axes.set_yticks(range(len(rows)), rows)
        axes.set(**dict(zip(("ylabel", "xlabel"), cells[0].settings, strict=True)))
        axes.grid(False)
    figure.colorbar(image, ax=figure.axes, label=_LABEL, aspect=30)


def _draw_boxes(boxes: dict[str, np.ndarray], figure: Figure) -> None:
    axes = figure.subplots()
    axes.boxplot(
        list(boxes.values()),
        orientation="horizontal",
        tick_labels=list(boxes),
        widths=0.6,
        medianprops={"color": style.PALETTE[0], "linewidth": 2},
        flierprops={"markersize": 3},
    )
    axes.invert_yaxis()
    axes.set_xlabel(_LABEL)
