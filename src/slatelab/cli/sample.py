"""`slatelab sample`."""

from pathlib import Path
from typing import Annotated

import typer

from slatelab.api.sample import PAGES, sample


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER")],
    pages: Annotated[int, typer.Option(metavar="N", help="Of the log.")] = PAGES,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides the marketplace.")] = 1,
) -> None:
    """Write a made-up marketplace's log, and the other files of the tutorial."""
    print("Wrote", *sample(folder, pages, seed), sep="\n  ")
