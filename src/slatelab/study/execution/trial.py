"""One run of a study about estimators: each logger writes a log, and each estimator reads it."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from scipy.special import logit

from slatelab.engine.random import generator
from slatelab.estimate.bias import fit_curves
from slatelab.estimate.off_policy.frozen import frozen_target
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.estimate.off_policy.options import EvaluateOptions
from slatelab.estimate.off_policy.scoring import score_target
from slatelab.estimate.off_policy.target import find
from slatelab.estimate.position.attraction import attraction
from slatelab.estimate.position.examination import Unidentified, by_click_rate, harvested
from slatelab.logs.log import DAY, Pairs
from slatelab.policies.deploy import NamedPolicy
from slatelab.stats.interval import Interval
from slatelab.study.export import DRAWS, SimulatedLog, Simulation
from slatelab.study.file.estimators import OF_ATTRACTION, OF_EXAMINATION, OF_VALUE, EstimatorStudy
from slatelab.worlds.contract import Stage, World
from slatelab.worlds.slates.stage import SlateStage

Row = dict[str, Any]


def trial(world: World, study: EstimatorStudy, run: int) -> dict[str, list[Row]]:
    """This run's rows of each tidy table."""
    stage = world.stage_of(study.seed, run, study.days)
    assert isinstance(stage, SlateStage)
    draws = DRAWS if study.targets and "logged" in study.propensities else 0
    tables: dict[str, list[Row]] = {"value": [], "examination": [], "attraction": []}
    for name, logger in study.loggers.items():
        log = Simulation(stage, NamedPolicy(name, logger, table="loggers."), draws).log()
        starts, offered = stage.briefing.starts, (stage.briefing.query_of, stage.briefing.tables.item)
        pairs = log.pairs()
        candidate = find(offered, (pairs.query, pairs.item))
        found = {
            "value": _values(
                stage, study, log, Pairs(*offered, candidate[pairs.of_row].astype(np.int32), starts)
            )
        }
        if study.asked(OF_EXAMINATION + OF_ATTRACTION):
            appeal = stage.survey.mean_attraction[candidate]
            attention = np.bincount(log.position, log.truth["true_examination"]) / np.bincount(log.position)
            noise = generator(study.seed, run, "features").normal(0, study.feature_noise, starts[-1])[
                candidate
            ]
            found["examination"] = _curves(study, log, attention, logit(appeal.clip(1e-6, 1 - 1e-6)) + noise)
            found["attraction"] = _attractions(study, log, attention, appeal)
        for table, rows in found.items():
            tables[table] += [{"run": run + 1, "logger": name} | row for row in rows]
    return tables


def _values(stage: Stage, study: EstimatorStudy, log: SimulatedLog, pairs: Pairs) -> Iterator[Row]:
    if not study.targets:
        return
    options, wanted = EvaluateOptions(reward="click", clip=study.clip), study.asked(OF_VALUE)
    wholes = [LoggingPolicy.of(log, "auto", source, pairs) for source in dict.fromkeys(study.propensities)]
    parts = [whole.split(1 - study.train) for whole in wholes]
    earlier, later = parts[0]
    curve = cache(lambda: harvested(later.log))
    for name, settings in study.targets.items():
        policy, cut = NamedPolicy(name, settings, table="targets."), earlier.log.pages
        last_day = int(np.ptp(earlier.log.time // DAY)) if earlier.log.time is not None else 0
        target, truth = frozen_target(stage, policy, wholes[0], cut, last_day, with_truth=True)
        for _, logger in parts:
            result = score_target(logger, target, options, wanted, curve, checked=False)
            facts = {
                "truth": truth,
                "reliable": result.reliable,
                "effective_share": result.effective_sample_size / result.rows,
            }
            for estimator in wanted:
                estimate = result.estimates.get(estimator, Interval())
                lack = "it needs pages of several items" if result.supported else "the target is unsupported"
                refusal = result.skipped.get(estimator, lack) if estimate.mean is None else ""
                names = {"propensities": logger.source, "target": name, "estimator": estimator}
                yield names | _parts(estimate) | facts | {"refusal": refusal}


def _curves(
    study: EstimatorStudy, log: SimulatedLog, attention: np.ndarray, feature: np.ndarray
) -> Iterator[Row]:
    wanted = study.asked(OF_EXAMINATION)
    curves = fit_curves(
        log, {"feature": feature}, tuple(name for name in wanted if name != "click_rate"), checked=False
    )[0]
    if "click_rate" in wanted:
        with suppress(Unidentified):
            curves["click_rate"] = by_click_rate(log)
    for estimator in wanted:
        estimates = curves[estimator].intervals() if estimator in curves else [Interval()] * len(attention)
        for position in range(1, len(attention)):
            truth = attention[position] / attention[0]
            yield (
                {"estimator": estimator, "position": position + 1}
                | _parts(estimates[position])
                | {"truth": truth}
            )


def _attractions(
    study: EstimatorStudy, log: SimulatedLog, attention: np.ndarray, truth: np.ndarray
) -> Iterator[Row]:
    """`truth` is by pair, over all users. The few who saw an item may have liked it more, or less."""
    found = attraction(log, attention, study.clip or np.sqrt(log.rows))
    viewers = np.bincount(log.pairs().of_row, log.truth["true_attraction"]) / found.impressions
    for estimator in study.asked(OF_ATTRACTION):
        estimate = found._asdict()[estimator.removeprefix("attraction_")]
        known = np.isfinite(estimate + truth)
        error = (estimate - truth)[known] if known.any() else np.array([np.nan])
        yield {
            "estimator": estimator,
            "items": int(known.sum()),
            "correlation": _correlation(estimate[known], truth[known]),
            "correlation_among_viewers": _correlation(estimate[known], viewers[known]),
            "mean_error": error.mean(),
            "rms_error": np.sqrt((error**2).mean()),
        }


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    return np.corrcoef(x, y)[0, 1] if len(x) > 1 and x.std() * y.std() > 0 else np.nan


def _parts(estimate: Interval) -> Row:
    return dict(zip(("estimate", "low", "high"), np.array(estimate, float), strict=True))
