"""`slatelab readout`."""

from pathlib import Path
from typing import Annotated

import typer

import slatelab
from slatelab.cli import options
from slatelab.cli.output import present
from slatelab.cli.reading import Reading, pairs, reads_log
from slatelab.errors import InputError


@reads_log
def command(
    log: options.LogFiles,
    control: Annotated[str, typer.Option(metavar="ARM", help="The arm over which lifts are counted.")],
    metric: Annotated[
        str,
        typer.Option(metavar="NAME", help="What decides the winner: clicks, purchases, revenue or margin."),
    ] = "clicks",
    against: Annotated[
        Path | None,
        typer.Option(metavar="RESULT_FOLDER", help="Set this study's forecast beside the outcome."),
    ] = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(metavar="ARM=POLICY", help="That study's policy for an arm of another name."),
    ] = None,
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="ARM=SHARE", help="An arm's intended share; give one for each."),
    ] = None,
    by_page: Annotated[
        bool, typer.Option("--by-page", help="The test was split by page, so the log needs no user ids.")
    ] = False,
    before: Annotated[
        str | None,
        typer.Option(metavar="LOG", help="A log from before the test, to narrow the intervals (CUPED)."),
    ] = None,
    backtest: Annotated[
        bool,
        typer.Option("--backtest", help="Fit a world to the control, and forecast the other arms' clicks."),
    ] = False,
    candidates: options.CandidateLists = None,
    item_features: options.ItemFeatures = None,
    user_features: options.UserFeatures = None,
    *,
    reading: Reading,
    as_json: options.Json = False,
) -> None:
    """Read a real A/B test from its log: each arm's lift, and the checks."""
    from slatelab.report.readout import readout_document

    given = pairs("--split", split or [], "control=90")
    try:
        shares = {arm: float(share.removesuffix("%")) for arm, share in given.items()}
    except ValueError:
        raise InputError("--split: give each share as a number, as in --split control=90") from None
    result = slatelab.readout(
        log,
        control,
        metric=metric,
        against=against,
        policies=pairs("--policy", policy or [], "B=new_model"),
        split=shares or None,
        by_page=by_page,
        before=before,
        backtest=backtest,
        candidates=candidates,
        item_features=item_features,
        user_features=user_features,
        **reading,
    )
    present(result.to_dict(), lambda: readout_document(result), as_json)
