"""The report of a study about estimators."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from slatelab.report.blocks import Facts, Plot, Section, Table
from slatelab.report.cells import CELLS_DRAWN
from slatelab.report.numbers import MISSING, level, listing
from slatelab.stats.interval import Interval
from slatelab.study.analysis.estimators import Cell
from slatelab.study.execution.trial import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RECORD = ("gave a value", "bias", "spread", "95% interval covers")
_OVER_RUNS = "Bias, spread (the sd of the error) and coverage are over the runs that gave a value."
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


def _assumptions(cells: list[Cell]) -> Section:
    study, world = cells[0].study, cells[0].world
    lines = [("Fitted" if line.fitted else "Assumed", line.text) for line in world.assumptions()]
    if study.targets:
        lines.append(
            (
                "Targets",
                f"Each learns from the first {study.train:.0%} of a log. The rest scores it, frozen.",
            )
        )
    if "regression_em" in study.estimators:
        lines.append(
            (
                "Features",
                f"regression_em sees logit(true attraction), with noise of sd {study.feature_noise:g}.",
            )
        )
    for key in cells[0].settings:
        lines.append(
            ("Varied", f"{key} takes {', '.join(dict.fromkeys(str(cell.settings[key]) for cell in cells))}.")
        )
    lines.append(
        (
            "Runs",
            f"{study.runs:,} logs from each of {listing(list(study.loggers))}. Intervals are 95%.",
        )
    )
    return Section("Assumptions", [Facts(lines)])


def _attraction(cell: Cell) -> Iterator[Section]:
    if found := cell.attraction:
        columns = ("correlation", "correlation_among_viewers", "mean_error", "rms_error")
        rows = [
            [
                r["logger"],
                r["estimator"].removeprefix("attraction_"),
                f"{r['items'].mean:,.0f}",
                *(level(r[c]) for c in columns),
            ]
            for r in found
        ]
        header = (
            "logger",
            "estimator",
            "items shown",
            "correlation",
            "among viewers",
            "mean error",
            "RMS error",
        )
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
        plot = Plot(
            "examination",
            "The mean estimate, with its interval. The dashed line is the truth.",
            partial(_draw_curves, found),
            height=4.4,
        )
        yield Section("Position bias", [plot, table])


def _value(cell: Cell) -> Iterator[Section]:
    found = cell.value
    for logger, source in dict.fromkeys((row["logger"], row["propensities"]) for row in found):
        own = [row for row in found if (row["logger"], row["propensities"]) == (logger, source)]
        title = f"Logged by {logger}, with {'known' if source == 'logged' else source} propensities"
        caption = "Beside each target is the log's effective share: the less, the further from the logger."
        yield Section(
            title,
            [
                Plot("value", caption, partial(_draw_values, own), height=3.3),
                Facts(list(_findings(own, cell.study.runs))),
            ],
        )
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
        covers = f"coverage at worst {_share(least['coverage'])}, for {least['target']}"
        yield estimator, f"{bias}; spread {min(spreads):.2g} to {max(spreads):.2g}; {covers}."


def _record(row: Row) -> list[str]:
    return [
        f"{row['answered'].mean:.0%}",
        level(row["bias"]),
        _spread(row["spread"]),
        _share(row["coverage"]),
    ]


def _spread(spread: Interval) -> str:
    return (
        f"{spread.mean:.2g} ({spread.low:.2g} to {spread.high:.2g})"
        if math.isfinite(spread.mean)
        else MISSING
    )


def _share(share: Interval) -> str:
    return f"{share.mean:.0%} ({share.low:.0%} to {share.high:.0%})" if math.isfinite(share.mean) else MISSING


def _stack(intervals: list[Interval]) -> Interval:
    return Interval(*np.array(intervals, float).T)


def _draw_curves(rows: list[Row], figure: "Figure") -> None:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from slatelab.report.style import band, colours, legend

    loggers, palette = (
        list(dict.fromkeys(row["logger"] for row in rows)),
        colours(dict.fromkeys(r["estimator"] for r in rows)),
    )
    panels: Any = figure.subplots(2, len(loggers), sharex=True, sharey="row", squeeze=False)
    for (above, below), logger in zip(panels.T, loggers, strict=True):
        for row in (row for row in rows if row["logger"] == logger):
            positions, truth = (
                np.array([point[key] for point in row["curve"]]) for key in ("position", "truth")
            )
            curve, colour = _stack([point["estimate"] for point in row["curve"]]), palette[row["estimator"]]
            band(above, positions, curve, colour)
            band(
                below,
                positions,
                Interval(*(part / np.where(truth, truth, np.nan) - 1 for part in curve)),
                colour,
            )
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
    panels: Any = figure.subplots(1, len(_PANELS))
    for axes, (measure, label) in zip(panels, _PANELS.items(), strict=True):
        for index, (estimator, colour) in enumerate(palette.items()):
            points = _stack([row[measure] for row in rows if row["estimator"] == estimator])
            places = np.arange(len(targets)) + 0.5 * ((index + 0.5) / len(palette) - 0.5)
            axes.errorbar(places, points.mean, whiskers(points), color=colour, marker="o", ms=3, linewidth=1)
        axes.set_xticks(
            range(len(targets)),
            [f"{name} ({share:.0%})" for name, share in targets.items()],
            rotation=35,
            ha="right",
        )
        axes.set(title=label, xlim=(-0.5, len(targets) - 0.5))
    panels[0].axhline(0, color="k", linestyle="--", linewidth=1)
    panels[1].set_ylim(bottom=0)
    panels[2].axhline(0.95, color="k", linestyle="--", linewidth=1)
    panels[2].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend(figure, palette)
