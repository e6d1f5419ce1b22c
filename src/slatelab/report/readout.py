"""The document of a test's readout."""

from slatelab.experiment.forecasts import Forecast
from slatelab.experiment.readout import Readout
from slatelab.report import numbers
from slatelab.report.blocks import Block, Document, Facts, Headline, Section, Table, Tone
from slatelab.stats.interval import Interval

_AGREES = {True: "yes", False: "no", None: ""}
_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "unchecked": "neutral"}
_BACKTEST = (
    "A world was fitted to the control's pages, and then saw each other arm's slates without their clicks. "
    "It cannot see what that arm knew of a visitor, unless the candidates hold it as a feature."
)


def readout_document(result: Readout) -> Document:
    ratio = result.sample_ratio
    facts = [("Sample ratio", ratio.message), *(("Note", note) for note in result.notes)]
    lifts = [[name, *map(_lift, found.values())] for name, found in result.lifts.items()]
    metrics, keys = list(next(iter(result.lifts.values()))), list(result.arms[result.control])
    levels = [
        [name, *(f"{value:.4g}" if key in metrics else f"{value:,}" for key, value in found.items())]
        for name, found in result.arms.items()
    ]
    sections = [
        Section("Verdict", [_headline(result), Facts(facts, {"Sample ratio": _TONES[ratio.status]})]),
        Section(
            f"Lifts per page over {result.control}, with 95% intervals by {result.unit}",
            [Table("lifts", ["arm", *metrics], lifts)],
        ),
        Section(
            "The arms",
            [Table("arms", ["arm", *(key + " per page" * (key in metrics) for key in keys)], levels)],
        ),
    ]
    if result.forecasts:
        sections.append(Section("The study's forecast", [_beside("forecasts", result.forecasts)]))
    backtest: list[Block] = [_beside("backtest", result.backtest), _BACKTEST]
    hint: list[Block] = [
        "Add --backtest to see whether a world fitted to the control forecasts the other arms."
    ]
    sections.append(Section("Back-test of the simulator", backtest if result.backtest else hint))
    return Document("Readout", sections)


def _headline(result: Readout) -> Headline:
    if result.sample_ratio.status == "fail":
        return Headline(
            "No winner: the arms do not have the shares that they should, which can fake a lift.", "bad"
        )
    lifts = {name: found[result.metric] for name, found in result.lifts.items()}
    best = (
        result.winner
        if result.winner in lifts
        else max(lifts, key=lambda name: -2 if lifts[name].mean is None else lifts[name].mean)
    )
    gain = f"{_lift(lifts[best])} {result.metric} per page"
    if result.winner is None:
        return Headline(f"No winner: the best arm, {best}, gives {gain} against {result.control}.")
    if result.winner == result.control:
        return Headline(f"{result.control} wins: the best other arm, {best}, gives {gain}.", "bad")
    close = [name for name, lift in lifts.items() if name != best and (lift.high or 0) > lifts[best].mean]
    but = f" {numbers.listing(close)} may be as good." if close else ""
    return Headline(f"{best} wins: {gain} against {result.control}.{but}", "good")


def _beside(name: str, forecasts: list[Forecast]) -> Table:
    rows = [[f.arm, f.metric, _lift(f.forecast), _lift(f.outcome), _AGREES[f.agrees]] for f in forecasts]
    caption = "They agree where they differ by no more than their two errors allow."
    return Table(name, ["arm", "metric", "forecast", "outcome", "agree"], rows, caption, 2)


def _lift(lift: Interval) -> str:
    return numbers.lift(Interval.stacked([lift]).at(0))
