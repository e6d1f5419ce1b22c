"""`slatelab learn`."""

from pathlib import Path
from typing import Annotated

import typer

from slatelab.cli import options
from slatelab.cli.output import present
from slatelab.cli.reading import Reading, reads_log


@reads_log
def command(
    log: options.LogFiles,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write the policy's probabilities.")],
    holdout: Annotated[
        float | None, typer.Option(help="The last share of the log, which scores the policy. [default: 0.25]")
    ] = None,
    caution: Annotated[
        float | None, typer.Option(help="Standard errors taken off the objective. By default it is tuned.")
    ] = None,
    reward: options.Reward = None,
    propensities: options.Propensities = None,
    candidates: options.Candidates = None,
    clip: options.Clip = None,
    *,
    reading: Reading,
    as_json: options.Json = False,
) -> None:
    """Learn a policy from a log (POEM), for `evaluate` to score or a study to run."""
    from slatelab.estimate.outputs import OF_LEARN, check_output
    from slatelab.estimate.poem import learn
    from slatelab.report.commands import evaluation_document

    lists = None if candidates in ("auto", "query", "page") else candidates
    check_output(out, OF_LEARN, [log, lists, reading.get("events")])
    choices = {"reward": reward, "propensities": propensities, "candidates": candidates, "clip": clip}
    learned = learn(log, holdout=holdout, caution=caution, **choices, **reading)
    learned.save(out)
    data = {"format": 1, "path": str(out), "caution": learned.caution, "held_out": learned.held_out.to_dict()}
    title = f"Wrote {out}, learned with a caution of {learned.caution:g}. On the held-out pages:"
    present(data, lambda: evaluation_document(learned.held_out, title), as_json)
