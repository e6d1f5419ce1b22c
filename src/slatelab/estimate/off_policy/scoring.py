"""Runs every estimator that a log can serve on one target."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from slatelab.errors import InputError
from slatelab.estimate.off_policy import slates
from slatelab.estimate.off_policy.evaluation import NEEDS, Evaluation, judge, standard_estimates
from slatelab.estimate.off_policy.importance import Predictions, Rows
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.estimate.off_policy.options import EvaluateOptions
from slatelab.estimate.off_policy.reward_model import cross_fit
from slatelab.estimate.off_policy.target import Target
from slatelab.estimate.position.examination import Curve, Unidentified, harvested
from slatelab.stats.statistic import Statistic, Units


def score_target(
    logger: LoggingPolicy,
    target: Target,
    options: EvaluateOptions,
    wanted: Collection[str] = NEEDS,
    curve: Callable[[], Curve] | None = None,
) -> Evaluation:
    """Estimators that are not `wanted` may be left out. `curve` lets several targets share one harvest."""
    log, top = logger.log, options.top or logger.slots
    reward, units = options.rewards(log), Units.of(np.diff(log.starts), log.user)
    rows, counted = counted_rows(logger, reward, target.chance, top)
    predictions = None
    if "dm" in wanted or "dr" in wanted:
        shown, expected, pull, guessed = cross_fit(target, reward, units, np.arange(logger.slots) < top)
        assert pull is not None
        predictions = Predictions(shown[counted], expected[counted], pull[counted], guessed)
    overlap = rows.overlap()
    estimates = standard_estimates(rows, overlap, predictions, options.clip)
    if not logger.has_slates:
        return judge(rows, overlap, estimates)

    result = judge(rows, overlap, estimates | {"item_position": estimates["ips"]})
    by_page: dict[str, Callable[[], Statistic]] = {
        "position_based": lambda: slates.position_based(
            logger, target, reward, units, curve() if curve else _curve(logger, options), top
        ),
        "pseudo_inverse": lambda: slates.pseudo_inverse(logger, target, reward, units, top),
    }
    if not result.supported:  # the position-based estimator needs less, and checks its own support
        del by_page["pseudo_inverse"]
    for name in (name for name in by_page if name in wanted):
        try:
            estimate = by_page[name]()
        except Unidentified as reason:
            result.skipped[name] = str(reason)
        else:
            result.estimates[name] = estimate.interval()
            result.lifts[name] = estimate.lift_over(rows.logged())
    return result


def counted_rows(
    logger: LoggingPolicy, reward: np.ndarray, propensity: np.ndarray, top: int
) -> tuple[Rows, np.ndarray | slice]:
    """The rows in the first `top` positions, with their weights, and which they are."""
    log, weight = logger.log, propensity / logger.propensity
    if top >= logger.slots:
        return Rows(Units.of(np.diff(log.starts), log.user), reward, weight), slice(None)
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
    warnings = list(result.warnings)
    if options.propensities == "auto" and logger.source == "estimated":
        warnings.append(
            "The log has no propensities. If the logger knew only the query, ask for estimated propensities; "
            "if it served at random, for uniform ones."
        )
    counted = [f"Only the first {options.top} positions count."] if options.top else []
    return replace(
        result,
        warnings=warnings,
        reward=options.reward_name(logger.log),
        propensities=logger.source,
        assumptions=[*logger.assumptions(), *counted, *notes],
    )


def _curve(logger: LoggingPolicy, options: EvaluateOptions) -> Curve:
    slots, given = logger.slots, options.examination
    if given is None:
        return harvested(logger.log)
    if len(given) < slots:
        raise InputError(
            f"examination has {len(given)} values; give one for each of the log's {slots} positions"
        )
    return Curve(np.array(given[:slots]), np.zeros((slots, slots)), logger.log.pages)
