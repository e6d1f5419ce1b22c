"""An off-policy evaluation, in the terminal."""

from rich.table import Table
from rich.text import Text

from slatelab.estimate.off_policy.evaluation import NEEDS, Evaluation
from slatelab.report.terminal import plain_console, printable
from slatelab.stats.interval import Interval

_VERDICTS = {
    "target": "The target beats the logger, by {}.",
    "logger": "The logger beats the target, by {}.",
    None: "This log cannot tell the target from the logger, by {}.",
}


def spell(interval: Interval, form: str = ".4g") -> str:
    mean, low, high = interval
    if mean is None:
        return "no value"
    return (
        f"{mean:{form}}"
        if low is None or high is None or low == high
        else f"{mean:{form}} ({low:{form}} to {high:{form}})"
    )


def show(result: Evaluation) -> None:
    console = plain_console()
    console.print(f"{result.pages:,} pages and {result.rows:,} rows. 95% intervals, by {result.unit}.")
    for line in result.assumptions:
        console.print(Text(printable(line), "dim"))
    table = Table(
        "", f"{result.reward} per page", "lift over the logger", "propensity needed", box=None, pad_edge=False
    )
    table.add_row("logger", spell(result.logged))
    for name, estimate in result.estimates.items():
        table.add_row(name, spell(estimate), spell(result.lifts[name], "+.1%"), NEEDS[name])
    console.print("", table, "", sep="\n")
    for name, reason in result.skipped.items():
        console.print(Text(f"No {name}: {reason}.", "dim"))
    console.print(
        f"Overlap {spell(result.overlap, '.2f')}, effective sample size {result.effective_sample_size:,.1f}, "
        f"largest weight {result.largest_weight:,.4g}."
    )
    if result.reliable:
        console.print(Text(_VERDICTS[result.winner].format(result.judge), "bold"))
    else:
        console.print(Text("Not reliable, so there is no winner.", "bold red"))
        for doubt in result.doubts:
            console.print(printable(f"- {doubt}"))
