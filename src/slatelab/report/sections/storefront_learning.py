"""How the storefront's bandits learn: how fast, at what regret, and how their uncertainty shrinks."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.optimize import isotonic_regression

from slatelab.policies.neural_linear import RIVALS
from slatelab.report import numbers, style
from slatelab.report.blocks import Block, Plot, Section, Table
from slatelab.report.sections.storefront_common import (
    choosers,
    height,
    in_each_cell,
    panels,
    templates,
    window_edges,
)
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.analysis.findings import Findings

ORDER = 44
_NEARLY = 0.95
_RESAMPLES = 400


def sections(findings: Findings) -> Iterator[Section]:
    yield from in_each_cell(findings, "Learning", _blocks)


def _blocks(comparison: Comparison) -> list[Block]:
    names, samples = choosers(comparison), comparison.samples
    caption = (
        "Cumulative regret against the best template for the visit's segment (and shopping intent), stacked "
        "by the template chosen. A policy that tells a segment's shoppers apart can earn more than that best."
    )
    regret = Plot("regret", caption, partial(_draw_regret, comparison), height(names))
    blocks: list[Block] = [_speed(comparison), regret]
    if unsure := [name for name in names if samples[name].details["covariance_trace"][:, 1:].any()]:
        caption = (
            "The trace of each template's posterior covariance: the median over runs. It falls with use, "
            "to a floor where features repeat each other, as one-hots and a constant do."
        )
        blocks.append(Plot("covariance", caption, partial(_draw_traces, comparison, unsure), height(unsure)))
    return blocks + [_fits(comparison, name) for name in names if "held_out_r2" in samples[name].details]


def visits_to_learn(rewards: np.ndarray, final: float, edges: np.ndarray) -> float:
    """Where a rising curve through the windows' mean rewards comes within 5% of the final reward."""
    curve, goal = isotonic_regression(rewards).x, final - (1 - _NEARLY) * abs(final)
    return float(edges[min(int(np.searchsorted(curve, goal)) + 1, len(curve))])


def _speed(comparison: Comparison) -> Table:
    edges, runs, rows = window_edges(comparison), comparison.runs, []
    resamples = np.random.default_rng(0).multinomial(runs, np.full(runs, 1 / runs), _RESAMPLES) / runs
    for name in choosers(comparison):
        rewards = comparison.samples[name].details["window_reward"]
        final = comparison.values(name, "final_reward")
        visits = f"{visits_to_learn(rewards.mean(axis=0), final.mean(), edges):,.0f}"
        if runs > 1:
            others = [visits_to_learn(weights @ rewards, weights @ final, edges) for weights in resamples]
            visits += " ({:,.0f} to {:,.0f})".format(*np.quantile(others, [0.025, 0.975], method="nearest"))
        regret = comparison.level(name, "regret").times(edges[-1])
        rows.append([name, visits, *map(numbers.level, (comparison.level(name, "final_gmv"), regret))])
    header = ["policy", "visits to 95% of its final reward", "final GMV per visit", "cumulative regret"]
    caption = (
        f"Visits count in steps of {edges[1]:,.0f}, logging included, with a bootstrap interval over runs."
    )
    return Table("learning-speed", header, rows, caption)


def _fits(comparison: Comparison, name: str) -> Table:
    fits = comparison.sampling.mean(comparison.samples[name].details["held_out_r2"])
    models = ["the network, on raw inputs", *(f"ridge, on {features} features" for features in RIVALS)]
    rows = [[model, numbers.level(fits.at(index))] for index, model in enumerate(models)]
    caption = f"How well each model, fitted to the log of {name}, predicts rewards on unseen visits."
    return Table("held-out-fit", ["model", "held-out R²"], rows, caption)


def _colours(names: Sequence[str]) -> dict[str, str]:
    if len(names) <= len(style.PALETTE):
        return style.colours(names)
    return dict(zip(names, map(to_hex, colormaps["turbo"](np.linspace(0, 1, len(names)))), strict=True))


def _draw_regret(comparison: Comparison, figure: Figure) -> None:
    palette = _colours(templates(comparison))
    for name, axes in panels(figure, choosers(comparison), sharey=True):
        regret = comparison.samples[name].details["window_regret"].mean(axis=0).cumsum(axis=0)
        axes.stackplot(
            window_edges(comparison), np.pad(regret, ((1, 0), (0, 0))).T, colors=palette.values(), lw=0
        )
        axes.set(xlabel="visit", ylabel="cumulative regret")
    style.legend(figure, palette)


def _draw_traces(comparison: Comparison, names: list[str], figure: Figure) -> None:
    palette = _colours(templates(comparison))
    for name, axes in panels(figure, names):
        traces = np.median(comparison.samples[name].details["covariance_trace"][:, 1:], axis=0)
        for trace, colour in zip(np.where(traces > 0, traces, np.nan).T, palette.values(), strict=True):
            style.curve(axes, window_edges(comparison)[1:-1], np.log10(trace), colour)
        axes.set(xlabel="visit", ylabel="log10 of the trace")
    style.legend(figure, palette)
