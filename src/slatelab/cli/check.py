"""`slatelab check`."""

from dataclasses import asdict
from typing import Annotated

import typer

from slatelab.cli.options import Json
from slatelab.cli.output import output_diverted, present


def command(
    plugin: Annotated[
        str, typer.Argument(metavar="FILE.py:CLASS", help="A policy, click model or user model.")
    ],
    study: Annotated[
        str | None,
        typer.Option(
            "--study", metavar="STUDY", help="Test it in this study's world. [default: a small feed]"
        ),
    ] = None,
    set: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A key of the plug-in, or world.KEY.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Look for mistakes in a plug-in. Exits with 1 if it finds any."""
    from slatelab.checker.check import check
    from slatelab.report.commands import check_document

    with output_diverted():
        result = check(plugin, study=study, set=set or ())
    document = check_document(result.plugin, result.passed, result.findings, result.path)
    present({"ok": result.ok, **asdict(result)}, lambda: document, as_json)
    raise typer.Exit(0 if result.ok else 1)
