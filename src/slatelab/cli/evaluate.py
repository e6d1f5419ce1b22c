"""`slatelab evaluate`."""

from typing import Annotated

import typer

from slatelab.cli import options
from slatelab.cli.output import present
from slatelab.cli.reading import Reading, reads_log
from slatelab.errors import InputError


@reads_log
def command(
    log: options.LogFiles,
    target: Annotated[
        str,
        typer.Option(
            metavar="uniform|FILE", help="A table of scores or probabilities, or a policy in a TOML file."
        ),
    ] = "uniform",
    policy: Annotated[str | None, typer.Option(metavar="NAME", help="Which policy of a study file.")] = None,
    train: Annotated[
        float | None,
        typer.Option(help="The first share of the log, from which a policy learns. [default: 0.5]"),
    ] = None,
    replay: Annotated[bool, typer.Option("--replay", help="Score the policy while it learns.")] = False,
    reward: options.Reward = None,
    top: Annotated[int | None, typer.Option(help="Count this many first positions only.")] = None,
    propensities: options.Propensities = None,
    candidates: options.Candidates = None,
    clip: options.Clip = None,
    examination: Annotated[
        str | None, typer.Option(metavar="1,0.6,...", help="The position-based estimator's curve.")
    ] = None,
    context: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A further column for the reward model; * matches any text."),
    ] = None,
    feature: options.Features = None,
    item_features: options.ItemFeatures = None,
    user_features: options.UserFeatures = None,
    trusted_feature: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="A feature that looks like an outcome, but was known beforehand."
        ),
    ] = None,
    *,
    reading: Reading,
    as_json: options.Json = False,
) -> None:
    """Estimate what another policy would have earned on a log's traffic."""
    from slatelab.estimate.off_policy.evaluate import evaluate
    from slatelab.report.commands import evaluation_document

    try:
        curve = None if examination is None else [float(value) for value in examination.split(",")]
    except ValueError:
        raise InputError(
            f"--examination {examination}: give numbers with commas between, such as 1,0.6,0.4"
        ) from None
    choices = {"reward": reward, "propensities": propensities, "candidates": candidates, "clip": clip}
    scoring = {"policy": policy, "train": train, "replay": replay, "top": top, "examination": curve}
    features = {"features": feature, "item_features": item_features, "user_features": user_features}
    result = evaluate(
        log,
        target,
        context=context,
        trusted_features=trusted_feature,
        **features,
        **choices,
        **scoring,
        **reading,
    )
    present(result.to_dict(), lambda: evaluation_document(result), as_json)
