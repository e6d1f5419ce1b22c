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
    *,
    reading: Reading,
) -> None:
    """Write a commented study file for a click log."""
    from slatelab.study.file.starter import write_study

    print(f"Wrote {write_study(log, out, **reading)}. Edit it, then give it to `slatelab run`.")
