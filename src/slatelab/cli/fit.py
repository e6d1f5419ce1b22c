"""`slatelab fit`."""

from pathlib import Path
from typing import Annotated

import typer

import slatelab
from slatelab.cli import options
from slatelab.cli.output import present
from slatelab.cli.reading import Reading, reads_log


@reads_log
def command(
    log: options.LogFiles,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="pbm, trust, cascade, dcm, dbn, ubm, ccm or auto.")
    ] = "pbm",
    test: Annotated[str | None, typer.Option(metavar="LOG", help="Score the fit on this log.")] = None,
    holdout: Annotated[
        str,
        typer.Option(
            metavar="SHARE|DATE",
            help="Without --test, score it on this last share of pages, or from this date on.",
        ),
    ] = "0.2",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.svg", help="Plot the examination curve: .svg, .pdf or .png.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE.npz", help="Save the fitted world, for a study's world.path.")
    ] = None,
    feature: options.Features = None,
    item_features: options.ItemFeatures = None,
    user_features: options.UserFeatures = None,
    *,
    reading: Reading,
    as_json: options.Json = False,
) -> None:
    """Fit a click model to a log, and score it on held-out pages."""
    from slatelab.report.fit import fit_document

    features = {"features": feature or (), "item_features": item_features, "user_features": user_features}
    result = slatelab.fit(log, model, test, holdout, out=out, save=save, **features, **reading)
    present(result.to_dict(), lambda: fit_document(result), as_json)
