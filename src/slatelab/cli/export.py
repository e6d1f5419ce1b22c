"""`slatelab export`."""

from pathlib import Path
from typing import Annotated

import typer

from slatelab.cli.options import Changes, Study


def command(
    study: Study,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The log: .parquet, .csv or .csv.gz.")],
    policy: Annotated[str | None, typer.Option(metavar="NAME", help="Whose log to write.")] = None,
    run: Annotated[int, typer.Option(help="Which run, from 1.")] = 1,
    set: Changes = None,
    draws: Annotated[
        int, typer.Option(help="Further slates a visit, where propensities must be estimated.")
    ] = 500,
) -> None:
    """Write one simulated run as a click log, with propensities and true values."""
    from slatelab.study.export import Simulation

    print(f"Wrote {Simulation.of(study, policy, run=run, set=set or (), draws=draws).write(out)}")
