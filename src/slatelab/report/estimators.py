"""The report of a study about estimators."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from slatelab.report.blocks import Facts, Plot, Section, Table
from slatelab.report.cells import CELLS_DRAWN, assumed
from slatelab.report.numbers import level, listing, span
from slatelab.stats.interval import Interval
from slatelab.study.analysis.estimators import Cell
from slatelab.study.execution.trial import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RECORD = ("gave a value", "bias", "spread", "95% interval covers")
_OVER_RUNS = "Bias, spread (the sd of the error) and coverage are over the runs that gave a value."
_ATTRACTION = {
    "correlation": "correlation",
    "correlation_among_viewers": "among viewers",
    "mean_error": "mean error",
    "rms_error": "RMS error",
}
_PANELS = {"bias": "bias, clicks per visit", "spread": "spread, clicks per visit", "coverage": "coverage"}


def sections(cells: list[Cell]) -> list[Section]:
    found = [_assumptions(cells)]
    for cell in cells:
        for section in (*_attraction(cell), *_examination(cell), *_value(cell)):
            section.title += f" ({cell.label})" if cell.label else ""
            if len(cells) > CELLS_DRAWN:
                section.blocks, section.folded = [b for b in section.blocks if not isinstance(b, Plot)], True
            found.append(section)
    return found


def brief(cells: list[Cell]) -> list[Section]:
    return [section for section in sections(cells) if not section.folded]


def _assumptions(cells: list[Cell]) -> Section:
    study, lines = cells[0].study, assumed(cells)
    if study.targets:
        split = f"Each learns from the first {study.train:.0%} of a log. The rest scores it, frozen."
        lines.append(("Targets", split))
    if "regression_em" in study.estimators:
        feature = f"regression_em sees logit(true attraction), with noise of sd {study.feature_noise:g}."
        lines.append(("Features", feature))
    runs = f"{study.runs:,} logs from each of {listing(list(study.loggers))}. Intervals are 95%."
    return Section("Assumptions", [Facts([*lines, ("Runs", runs)])])


def _attraction(cell: Cell) -> Iterator[Section]:
    if found := cell.attraction:
        rows = [
            [r["logger"], r["estimator"].removeprefix("attraction_"), f"{r['items'].mean:,.0f}"]
            + [level(r[column]) for column in _ATTRACTION]
            for r in found
        ]
        header = ("logger", "estimator", "items shown", *_ATTRACTION.values())
        caption = (
            "By raw click rate, IPS, and clicks over expected examinations (coec), given the true curve. "
            "The truth is an item's mean attraction over all users or, among viewers, over those who saw it."
        )
        yield Section("Item attraction", [Table("attraction", header, rows, caption, text_columns=2)])


def _examination(cell: Cell) -> Iterator[Section]:
    if found := cell.examination:
        rows = [[row["logger"], row["estimator"], *_record(row)] for row in found]
        caption = f"Examination over position 1's, averaged over the other positions. {_OVER_RUNS}"
        table = Table("examination", ("logger", "estimator", *_RECORD), rows, caption, text_columns=2)
        caption = "The mean estimate, with its interval. The dashed line is the truth."
        plot = Plot("examination", caption, partial(_draw_curves, found), height=4.4)
        yield Section("Position bias", [plot, table])


def _value(cell: Cell) -> Iterator[Section]:
    found = cell.value
    for logger, source in dict.fromkeys((row["logger"], row["propensities"]) for row in found):
        own = [row for row in found if (row["logger"], row["propensities"]) == (logger, source)]
        title = f"Logged by {logger}, with {'known' if source == 'logged' else source} propensities"
        caption = "Beside each target is the log's effective share: the less, the further from the logger."
        plot = Plot("value", caption, partial(_draw_values, own), height=3.3)
        yield Section(title, [plot, Facts(list(_findings(own, cell.study.runs)))])
        rows = [[row["target"], row["estimator"], level(row["truth"]), *_record(row)] for row in own]
        table = Table(
            "value", ("target", "estimator", "truth", *_RECORD), rows, f"Clicks per visit. {_OVER_RUNS}", 2
        )
        yield Section(f"{title}: all figures", [table], folded=True)


def _findings(rows: list[Row], runs: int) -> Iterator[tuple[str, str]]:
    """A line on each estimator. A bias is named only beyond intervals that hold for all rows together."""
    from scipy.special import stdtrit

    for estimator in dict.fromkeys(row["estimator"] for row in rows):
        own = [row for row in rows if row["estimator"] == estimator and math.isfinite(row["spread"].mean)]
        if not own:
            reasons = (row["refusal"] for row in rows if row["estimator"] == estimator and row["refusal"])
            yield estimator, f"Not judged: {next(reasons, 'there are too few runs')}."
            continue
        freedom = max(round(runs * min(row["answered"].mean for row in own)) - 1, 1)
        wider = stdtrit(freedom, 1 - 0.025 / len(rows)) / stdtrit(freedom, 0.975)
        worst = max(
            own, key=lambda row: abs(row["bias"].mean) / max(row["bias"].high - row["bias"].mean, 1e-300)
        )
        biased = abs(worst["bias"].mean) > wider * (worst["bias"].high - worst["bias"].mean)
        bias = f"Biased: {level(worst['bias'])} for {worst['target']}" if biased else "No bias found"
        spreads, least = [row["spread"].mean for row in own], min(own, key=lambda row: row["coverage"].mean)
        covers = f"coverage at worst {span(least['coverage'], '.0%')}, for {least['target']}"
        yield estimator, f"{bias}; spread {min(spreads):.2g} to {max(spreads):.2g}; {covers}."


def _record(row: Row) -> list[str]:
    spread, coverage = span(row["spread"], ".2g"), span(row["coverage"], ".0%")
    return [f"{row['answered'].mean:.0%}", level(row["bias"]), spread, coverage]


def _draw_curves(rows: list[Row], figure: "Figure") -> None:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from slatelab.report.style import band, colours, legend

    loggers = list(dict.fromkeys(row["logger"] for row in rows))
    palette = colours(dict.fromkeys(row["estimator"] for row in rows))
    panels = figure.subplots(2, len(loggers), sharex=True, sharey="row", squeeze=False)
    for (above, below), logger in zip(panels.T, loggers, strict=True):
        for row in (row for row in rows if row["logger"] == logger):
            positions, truth = np.array([(point["position"], point["truth"]) for point in row["curve"]]).T
            curve = Interval.stacked([point["estimate"] for point in row["curve"]])
            error = Interval(*(part / np.where(truth, truth, np.nan) - 1 for part in curve))
            band(above, positions, curve, palette[row["estimator"]])
            band(below, positions, error, palette[row["estimator"]])
        above.plot(positions, truth, "k--", linewidth=1)
        above.set_title(logger)
        below.axhline(0, color="k", linestyle="--", linewidth=1)
        below.set_xlabel("position")
        below.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0, 0].set(ylabel="examination", ylim=(0, None))
    panels[1, 0].set_ylabel("error over the truth")
    panels[1, 0].yaxis.set_major_formatter(PercentFormatter(1))
    legend(figure, palette)


def _draw_values(rows: list[Row], figure: "Figure") -> None:
    from matplotlib.ticker import PercentFormatter

    from slatelab.report.style import colours, legend, whiskers

    palette = colours(dict.fromkeys(row["estimator"] for row in rows))
    targets = {row["target"]: row["effective_share"].mean for row in rows}
    ticks = [f"{name} ({share:.0%})" for name, share in targets.items()]
    panels = figure.subplots(1, len(_PANELS), squeeze=False)[0]
    for axes, (measure, label) in zip(panels, _PANELS.items(), strict=True):
        for index, (estimator, colour) in enumerate(palette.items()):
            points = Interval.stacked([row[measure] for row in rows if row["estimator"] == estimator])
            places = np.arange(len(targets)) + 0.5 * ((index + 0.5) / len(palette) - 0.5)
            axes.errorbar(places, points.mean, whiskers(points), color=colour, marker="o", ms=3, linewidth=1)
        axes.set_xticks(range(len(targets)), ticks, rotation=35, ha="right")
        axes.set(title=label, xlim=(-0.5, len(targets) - 0.5))
    panels[0].axhline(0, color="k", linestyle="--", linewidth=1)
    panels[1].set_ylim(bottom=0)
    panels[2].axhline(0.95, color="k", linestyle="--", linewidth=1)
    panels[2].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend(figure, palette)
