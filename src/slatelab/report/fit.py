"""A fitted click model, as a document and as a figure."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from slatelab.clicks.fit import Fit
from slatelab.files import check_suffix
from slatelab.report.blocks import Document, Facts, Headline, Plot, Section, Table
from slatelab.report.commands import by_position
from slatelab.stats.interval import Interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_MARK = "drawn by slatelab"


def fit_document(fit: Fit) -> Document:
    scores = {fit.model: (fit.log_likelihood, fit.perplexity), **fit.baselines}
    rows = [
        [name, f"{likelihood:.4f}", f"{perplexity:.4f}"] for name, (likelihood, perplexity) in scores.items()
    ]
    unit = "page" if fit.train.impressions is None else "impression"
    facts = [
        ("Pages", f"{fit.train.pages:,} fitted, {fit.held_out.pages:,} held out"),
        (f"Clicks per {unit}", f"{fit.predicted_clicks:.4g} predicted, {fit.observed_clicks:.4g} observed"),
    ]
    if named := fit.posterior.named:
        facts.append(("Parameters", ", ".join(f"{name} {value:.3f}" for name, value in named.items())))
    curve = [
        [str(position), f"{mean:.3f}", f"{low:.3f} to {high:.3f}"]
        for position, (mean, low, high) in enumerate(
            zip(fit.examination, *fit.examination_interval, strict=True), 1
        )
        if not np.isnan(mean)
    ]
    table = Table("scores", ["model", "log-likelihood", "perplexity"], rows, marked=[0])
    blocks = by_position("examination", ["examination", "95% interval"], curve) if curve else []
    blocks += [examination_plot(fit), *map(Headline, fit.notes)]
    sections = [
        Section(f"The {fit.model} model on {fit.train.name}", [Facts(facts), table]),
        Section("Examination, over that of the top position", blocks),
    ]
    return Document("Click model", sections)


def examination_plot(fit: Fit) -> Plot:
    def draw(figure: "Figure") -> None:
        from matplotlib.ticker import MaxNLocator

        from slatelab.report.style import GREY, PALETTE, band

        axes, pages = figure.subplots(), fit.split.train
        clicks, shown = pages.by_position.by_cell(pages.slots)
        logged = np.flatnonzero(shown)
        clicks, shown = clicks[logged], shown[logged]
        if not fit.objection:
            curve = Interval(fit.examination, *fit.examination_interval).at(logged)
            band(axes, logged + 1, curve, PALETTE[0], marked=True)
            axes.lines[-1].set_label(f"examination under {fit.model}, with its 95% interval")
        if clicks[0]:
            axes.plot(logged + 1, clicks / shown * shown[0] / clicks[0], "--", color=GREY, label="click rate")
        axes.set(xlabel="position", ylabel="over that of the top position", ylim=(0, None))
        axes.set_title("Position and item cannot be told apart" if fit.objection else "")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()

    return Plot("examination", "Examination by position", draw)


def check_figure_name(path: Path) -> None:
    check_suffix(path, ".svg", ".pdf", ".png")


def write_figure(fit: Fit, path: Path) -> None:
    from slatelab.report.style import save

    check_figure_name(path)
    save(examination_plot(fit), path, FIGURE_MARK)
