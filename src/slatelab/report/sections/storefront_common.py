"""What the storefront's sections share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from slatelab.report.blocks import Block, Section
from slatelab.report.cells import CELLS_DRAWN, by_cell
from slatelab.stats.interval import Interval
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.analysis.findings import Findings


@runtime_checkable
class _HasTemplates(Protocol):
    templates: tuple[str, ...]


def templates(comparison: Comparison) -> tuple[str, ...]:
    """Their names; none in another kind of world."""
    return comparison.world.templates if isinstance(comparison.world, _HasTemplates) else ()


def choosers(comparison: Comparison) -> list[str]:
    """The policies that showed more than one template."""
    return [
        name
        for name, samples in comparison.samples.items()
        if templates(comparison) and np.count_nonzero(samples.details["window_choices"].sum(axis=(0, 1))) > 1
    ]


def in_each_cell(
    findings: Findings, title: str, blocks: Callable[[Comparison], list[Block]]
) -> Iterator[Section]:
    if len(findings.cells) <= CELLS_DRAWN:
        yield from by_cell(
            findings, title, lambda cell: blocks(cell.comparison) if choosers(cell.comparison) else []
        )


def window_edges(comparison: Comparison) -> np.ndarray:
    """The visits at which the windows start and end."""
    choices = comparison.samples[comparison.baseline].details["window_choices"]
    return np.cumsum([0, *choices[0].sum(axis=1)])


def share(comparison: Comparison, counts: np.ndarray) -> Interval:
    """Each entry's part of the total over the last axis."""
    return comparison.sampling.ratio(
        counts, np.broadcast_to(counts.sum(axis=-1, keepdims=True), counts.shape)
    )


def panels(figure: Figure, names: Sequence[str], sharey: bool = False) -> Iterator[tuple[str, Axes]]:
    """A titled panel for each name, two abreast."""
    grid = figure.subplots((len(names) + 1) // 2, min(len(names), 2), squeeze=False, sharey=sharey).ravel()
    for axes in grid[len(names) :]:
        axes.remove()
    for name, axes in zip(names, grid, strict=False):
        axes.set_title(name)
        axes.locator_params("x", nbins=5)
        yield name, axes


def height(names: Sequence[str], panel: float = 2.2) -> float:
    """In inches, of a figure of such panels."""
    return 0.8 + panel * ((len(names) + 1) // 2)
