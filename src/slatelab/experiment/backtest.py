"""A back-test on the user's own data: a world fitted to the control forecasts the other arms' clicks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import stdtrit

from slatelab.engine.random import generator
from slatelab.errors import InputError
from slatelab.experiment.lifts import Contrast
from slatelab.logs.log import Log
from slatelab.logs.options import ReadOptions
from slatelab.logs.randomisation import random_pages
from slatelab.stats.interval import Interval
from slatelab.worlds.log.candidates import with_candidates
from slatelab.worlds.log.evidence import Evidence
from slatelab.worlds.log.fitted import FittedLog, Stated

_DRAWS = 40


def backtest(
    log: Log,
    control: np.ndarray,
    contrasts: Mapping[str, Contrast],
    candidates: Path | None,
    columns: Mapping[str, str],
) -> Iterator[tuple[str, Interval]]:
    """Each other arm's lift in clicks, from its slates alone. `control` is a mask of pages."""
    if not log.click[control[log.page_of_row]].any():
        raise InputError(f"backtest: the control of {log.name} has no click to fit")
    # The others' pages count as random ones, since they say nothing of what the control's ranker prefers.
    marked = log.with_columns({"randomised": ~control | _random_pages(log, control)})
    train, others = marked.take(control), marked.take(~control)
    others = replace(
        others, click=0 * others.click, score=None if log.score is None else np.full(others.rows, np.nan)
    )
    train, others, listed = with_candidates(
        train, others, candidates, ReadOptions.checked(columns=dict(columns))
    )
    fitted = FittedLog(evidence := Evidence.of(train, others, listed), "auto", [], Stated())
    order, lifts = np.argsort(~control, kind="stable"), []
    for draw in range(_DRAWS):
        values = fitted.posterior.draw(generator("backtest", draw))
        chances = fitted.posterior.forecast(fitted.pages, values)[0]
        clicks = np.empty(log.pages)
        clicks[order] = np.bincount(evidence.log.page_of_row, chances)
        lifts.append([contrast.lift(clicks).mean for contrast in contrasts.values()])
    reaches = stdtrit(_DRAWS - 1, 0.975) * np.std(lifts, axis=0, ddof=1)
    for name, mean, reach in zip(contrasts, np.mean(lifts, axis=0), reaches, strict=True):
        yield name, Interval(mean, mean - reach, mean + reach)


def _random_pages(log: Log, control: np.ndarray) -> np.ndarray:
    found = np.zeros(log.pages, bool)
    found[control] = random_pages(log.take(control))
    return found
