"""`slatelab embed`."""

from typing import Annotated

import typer

import slatelab
from slatelab.cli import options


def command(
    items: options.Items,
    model: options.ModelName,
    out: options.TableOut,
    dimensions: Annotated[int, typer.Option(metavar="N", help="The principal components to keep.")] = 16,
    text: options.TextColumns = None,
    address: options.Address = None,
    dry_run: options.DryRun = False,
) -> None:
    """Turn the items' texts into features, with an embedding model."""
    table = slatelab.embed(
        items, model, out, dimensions=dimensions, text=text or (), address=address, dry_run=dry_run
    )
    if table is not None:
        print(f"Wrote {len(table):,} items to {out}.")
