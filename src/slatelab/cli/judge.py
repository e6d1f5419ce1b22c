"""`slatelab judge`."""

from typing import Annotated

import typer

import slatelab
from slatelab.cli import options


def command(
    items: options.Items,
    personas: Annotated[str, typer.Option(metavar="FILE", help="A table of persona and description.")],
    model: options.ModelName,
    out: options.TableOut,
    text: options.TextColumns = None,
    address: options.Address = None,
    dry_run: options.DryRun = False,
) -> None:
    """Ask a language model how likely each persona is to click each item."""
    table = slatelab.judge(items, personas, model, out, text=text or (), address=address, dry_run=dry_run)
    if table is not None:
        blank = int(table.isna().sum().sum())
        print(
            f"Wrote {len(table):,} items to {out}."
            + f" {blank:,} calls gave no number, and are blank." * bool(blank)
        )
