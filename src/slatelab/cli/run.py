"""`slatelab run`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

import slatelab
from slatelab.cli.options import Changes, Json, Study
from slatelab.cli.output import output_diverted, present
from slatelab.report.blocks import WIDTH, checked_width


def command(
    study: Study,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: results/STUDY]")] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="[default: one for each core]")] = None,
    set: Changes = None,
    device: Annotated[str, typer.Option(metavar="cpu|cuda")] = "cpu",
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    export: Annotated[
        bool, typer.Option("--export", help="Also write CSV, LaTeX, SVG and PDF files.")
    ] = False,
    width: Annotated[
        float | None, typer.Option(metavar="INCHES", help="Export, with figures this wide. [default: 7.2]")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Play every run again, and reuse none.")] = False,
    as_json: Json = False,
) -> None:
    """Run a study, print its verdict and write its report."""
    inches = checked_width(WIDTH if width is None else width)
    out = out or Path("results") / Path(study).stem
    try:
        with output_diverted() if as_json else nullcontext():
            result = slatelab.run(
                study,
                out=out,
                set=set or (),
                workers=workers,
                device=device,
                scheduler=scheduler,
                fresh=fresh,
            )
    except KeyboardInterrupt:
        print(f"Stopped. Finished runs are kept in {out}, and the same command resumes.", file=sys.stderr)
        raise
    if export or width:
        result.export(out / "export", inches)
    present(result.summary, lambda: result.document(brief=True), as_json)
    if not as_json:
        print(f"\nReport: {(out / 'report.html').resolve()}")
