"""`slatelab bias`."""

from pathlib import Path
from typing import Annotated

import typer

from slatelab.cli import options
from slatelab.cli.output import present
from slatelab.cli.reading import Reading, reads_log


@reads_log
def command(
    log: options.LogFiles,
    features: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of item_id and features, for regression-EM.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write each item's attraction here.")
    ] = None,
    clip: Annotated[
        float | None, typer.Option(help="The most that a click counts for in IPS. [default: 100]")
    ] = None,
    *,
    reading: Reading,
    as_json: options.Json = False,
) -> None:
    """Estimate how often each position is examined, and each item's attraction without that bias."""
    from slatelab.estimate.bias import position_bias
    from slatelab.estimate.outputs import OF_BIAS, check_output, write_table
    from slatelab.report.commands import bias_document

    if out:
        check_output(out, OF_BIAS, [log, features, reading.get("events")])
    result = position_bias(log, features, clip=clip, **reading)
    if out:
        write_table(result.items(), out, OF_BIAS)
    present(result.to_dict(), lambda: bias_document(result), as_json)
