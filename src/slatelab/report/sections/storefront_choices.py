"""Which templates the storefront's bandits chose: for whom, when, and under which objective."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from scipy.special import entr

from slatelab.policies.hierarchical import HierarchicalSettings
from slatelab.report import numbers
from slatelab.report.blocks import Block, Plot, Section, Table
from slatelab.report.sections.storefront_common import (
    choosers,
    height,
    in_each_cell,
    panels,
    share,
    templates,
    window_edges,
)
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.analysis.findings import Findings
from slatelab.worlds.storefront.settings import StorefrontSettings

ORDER = 42


def sections(findings: Findings) -> Iterator[Section]:
    yield from in_each_cell(findings, "Templates chosen", _blocks)


def _blocks(comparison: Comparison) -> list[Block]:
    names, world = choosers(comparison), comparison.study.world
    dimensions = ["segment"]
    if isinstance(world, StorefrontSettings) and (world.query_templates or world.shopping_intent):
        dimensions = list(dict.fromkeys(dimension for dimension, _ in comparison.world.groups))
    size = height(names, 0.7 + 0.17 * len(templates(comparison)))
    caption = "Each template's share of the visits as a run goes on, averaged over runs."
    return [
        *(_by_group(comparison, dimension) for dimension in dimensions),
        _shares(comparison),
        Plot("template-shares", caption, partial(_draw_shares, comparison), size),
        *(
            _by_objective(comparison, name, policy)
            for name, policy in comparison.study.policies.items()
            if name in names and isinstance(policy, HierarchicalSettings)
        ),
    ]


def _by_group(comparison: Comparison, dimension: str) -> Table:
    rows = []
    for index, (kind, group) in enumerate(comparison.world.groups):
        for name in choosers(comparison) if kind == dimension else ():
            counts = comparison.samples[name].details["final_choices"][:, index]
            if not counts.any():
                continue
            shares = share(comparison, counts)
            favourite = int(shares.mean.argmax())
            agreeing = (counts.argmax(axis=1) == favourite) & counts.any(axis=1)
            spread = entr(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).sum(axis=1)
            rows.append(
                [
                    group,
                    name,
                    ("" if shares.mean[favourite] > 0.5 else "a mix, led by ")
                    + templates(comparison)[favourite],
                    numbers.level(shares.at(favourite).times(100)),
                    f"{agreeing.sum()} of {comparison.runs}",
                    numbers.level(comparison.sampling.mean(spread)),
                    numbers.level(comparison.group_levels(name, "gmv").at(index)),
                ]
            )
    header = [
        dimension,
        "policy",
        "ends up with",
        "its share, %",
        "runs that agree",
        "spread, nats",
        "GMV per visit",
    ]
    caption = (
        f"The template that each {dimension} is shown most in the final part of a run. The spread is the "
        "entropy of the templates shown then: 0 for a single one. "
        "GMV (gross merchandise value) is over the whole run."
    )
    return Table("final-templates", header, rows, caption, text_columns=3)


def _overall(comparison: Comparison, name: str) -> np.ndarray:
    return comparison.samples[name].details["window_choices"].sum(axis=1)


def _shares(comparison: Comparison) -> Table:
    shares = {name: share(comparison, _overall(comparison, name)).times(100) for name in choosers(comparison)}
    rows = [
        [template, *(numbers.level(column.at(index)) for column in shares.values())]
        for index, template in enumerate(templates(comparison))
    ]
    return Table("template-shares", ["template", *shares], rows, "Each template's share of all visits, in %.")


def _by_objective(comparison: Comparison, name: str, policy: HierarchicalSettings) -> Table:
    counts, members, rows = _overall(comparison, name), policy.members(templates(comparison)), []
    upper = share(comparison, np.column_stack([counts[:, chosen].sum(axis=1) for chosen in members.values()]))
    for index, (objective, chosen) in enumerate(members.items()):
        lower = share(comparison, counts[:, chosen])
        for place, template in enumerate(chosen):
            shares = (numbers.level(part.times(100)) for part in (upper.at(index), lower.at(place)))
            rows.append([objective, templates(comparison)[template], *shares])
    header = ["objective", "template", "objective's share, %", "template's share of it, %"]
    return Table("objectives", header, rows, f"The choices of {name} at both of its levels.", text_columns=2)


def _draw_shares(comparison: Comparison, figure: Figure) -> None:
    names = templates(comparison)
    for name, axes in panels(figure, choosers(comparison), sharey=True):
        shares = share(comparison, comparison.samples[name].details["window_choices"]).mean
        extent = (0, window_edges(comparison)[-1], len(names) - 0.5, -0.5)
        image = axes.imshow(
            100 * shares.T, "Blues", aspect="auto", interpolation="none", extent=extent, vmin=0, vmax=100
        )
        axes.set_yticks(range(len(names)), names)
        axes.set_xlabel("visit")
        axes.grid(False)
    figure.colorbar(image, ax=figure.axes, label="share of visits, %", aspect=30)
