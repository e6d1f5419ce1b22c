"""`slatelab init`."""

from pathlib import Path
from typing import Annotated

import typer

from slatelab.cli import options
from slatelab.cli.reading import Reading, reads_log


@reads_log
def command(
    log: options.LogFiles,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The study file, which must be new.")] = Path(
        "study.toml"
    ),
    candidates: options.CandidateLists = None,
    feature: options.Features = None,
    item_features: options.ItemFeatures = None,
    user_features: options.UserFeatures = None,
    *,
    reading: Reading,
) -> None:
    """Write a commented study file for a click log."""
    from slatelab.study.file.starter import write_study

    tables = {"candidates": candidates, "item_features": item_features, "user_features": user_features}
    written = write_study(log, out, features=feature or None, **tables, **reading)
    print(f"Wrote {written}. Edit it, then give it to `slatelab run`.")
