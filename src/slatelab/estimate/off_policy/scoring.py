"""Runs every estimator that a log can serve on one target."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from slatelab.errors import InputError
from slatelab.estimate.off_policy import slates
from slatelab.estimate.off_policy.evaluation import NEEDS, Evaluation, judge, standard_estimates
from slatelab.estimate.off_policy.importance import Predictions, Rows
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.estimate.off_policy.options import EvaluateOptions, LogOptions
from slatelab.estimate.off_policy.reward_model import cross_fit
from slatelab.estimate.off_policy.target import Target
from slatelab.estimate.position.examination import Curve, Unidentified, soundest
from slatelab.logs.confounding import KNEW, foretells, knowledge
from slatelab.stats.statistic import Statistic, Units


def score_target(
    logger: LoggingPolicy,
    target: Target,
    options: EvaluateOptions,
    wanted: Collection[str] = NEEDS,
    curve: Callable[[], Curve] | None = None,
    checked: bool = True,
) -> Evaluation:
    """Estimators that are not `wanted` may be left out. `curve` lets several targets share one harvest.

    Unless `checked`, a model that the log contradicts keeps its row, so that a study can measure its error.
    """
    log, top = logger.log, options.top or logger.slots
    reward, units = options.rewards(log), log.units()
    rows, counted = counted_rows(logger, reward, target.chance, top)
    predictions, confounded = None, None
    if "dm" in wanted or "dr" in wanted:
        shown, expected, pull, guessed = cross_fit(target, reward, units, np.arange(logger.slots) < top)
        assert pull is not None
        predictions = Predictions(shown[counted], expected[counted], pull[counted], guessed)
        if checked and "dm" in wanted and not logger.is_uniform:
            confounded = (KNEW if foretells(log, reward - shown) else None) if log.context else knowledge(log)
    overlap = rows.overlap()
    estimates = standard_estimates(rows, overlap, predictions, options.clip)
    result = judge(
        rows, overlap, estimates | ({"item_position": estimates["ips"]} if logger.has_slates else {})
    )
    if confounded and result.supported:
        result = result.without("dm", confounded)
    by_page: dict[str, Callable[[], Statistic]] = {
        "position_based": lambda: slates.position_based(
            logger, target, reward, units, curve() if curve else _curve(logger, options), top
        ),
        "pseudo_inverse": lambda: slates.pseudo_inverse(logger, target, reward, units, top),
    }
    if not result.supported:  # the position-based estimator needs less, and checks its own support
        del by_page["pseudo_inverse"]
    for name in (name for name in by_page if name in wanted and logger.has_slates):
        try:
            result = result.with_estimate(name, by_page[name](), rows.logged())
        except Unidentified as reason:
            result = result.without(name, str(reason))
    if not checked:
        return result
    result = _without_outliers(result)
    # A logger that chose its items leaves the model guessing at the others, and only DR bounds that error.
    return result if logger.is_uniform or "dm" not in result.estimates else result.spanning("dm", "dr")


def _without_outliers(result: Evaluation) -> Evaluation:
    """DR rests on the propensities alone. An estimator that clearly differs has assumed something false."""
    if result.reliable and (sound := result.estimates.get("dr")):
        for name in ("dm", "position_based", "pseudo_inverse"):
            ours = result.estimates.get(name, sound)
            if None not in (*ours, *sound) and max(ours.low - sound.high, sound.low - ours.high) > 0.01 * abs(
                sound.mean
            ):
                result = result.without(
                    name, "its interval lies outside DR's, so the log contradicts its model"
                )
    return result


def objection(logger: LoggingPolicy, options: LogOptions) -> str | None:
    """Why no estimate can rest on these propensities, as a clause."""
    if options.propensities == "auto" and logger.source == "estimated" and (cause := knowledge(logger.log)):
        return (
            f"the log has no propensities, and its frequencies cannot stand in, since {cause}. "
            "Log them, or mark some random pages"
        )
    return logger.contradiction


def counted_rows(
    logger: LoggingPolicy, reward: np.ndarray, propensity: np.ndarray, top: int
) -> tuple[Rows, np.ndarray | slice]:
    """The rows in the first `top` positions, with their weights, and which they are."""
    log, weight = logger.log, propensity / logger.propensity
    if top >= logger.slots:
        return Rows(log.units(), reward, weight), slice(None)
    counted = log.position < top
    if not counted.any():
        raise InputError(f"{log.name} has no row at position {top} or above")
    lengths = np.bincount(log.page_of_row[counted], minlength=log.pages)
    # A lone row lower down is no page without clicks.
    pages = slice(None) if logger.has_slates else lengths > 0
    units = Units.of(lengths[pages], None if log.user is None else log.user[pages])
    return Rows(units, reward[counted], weight[counted]), counted


def described(
    result: Evaluation, logger: LoggingPolicy, options: EvaluateOptions, notes: list[str]
) -> Evaluation:
    """The result with what it assumes."""
    if cause := objection(logger, options):
        result = result.withheld(f"{cause[0].upper()}{cause[1:]}.")
    elif options.propensities == "auto" and logger.source == "estimated":
        result = result.withheld(
            "The log has no propensities. If the logger knew only the query, ask for estimated propensities; "
            "if it served at random, for uniform ones."
        )
    counted = [f"Only the first {options.top} positions count."] if options.top else []
    return replace(
        result,
        reward=options.reward_name(logger.log),
        propensities=logger.source,
        assumptions=[*logger.assumptions(), *counted, *notes],
    )


def _curve(logger: LoggingPolicy, options: EvaluateOptions) -> Curve:
    slots, given = logger.slots, options.examination
    if given is None:
        return soundest(logger.log)
    if len(given) < slots:
        raise InputError(
            f"examination has {len(given)} values; give one for each of the log's {slots} positions"
        )
    return Curve(np.array(given[:slots]), np.zeros((slots, slots)), logger.log.pages)
