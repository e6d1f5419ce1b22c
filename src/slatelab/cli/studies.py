"""`slatelab studies`."""

from typing import Annotated

import typer

from slatelab.study.file.bundled import bundled_studies, bundled_text


def command(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Print this study's file.")] = None,
) -> None:
    """List the bundled studies."""
    if name:
        print(bundled_text(name), end="")
        return
    for study, question in bundled_studies().items():
        print(f"{study:<17}{question}")
