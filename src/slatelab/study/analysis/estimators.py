"""Runs a study about estimators, and sums up its runs."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtri

from slatelab.errors import InputError
from slatelab.stats.interval import UNKNOWN, Interval
from slatelab.stats.sampling import Sampling
from slatelab.study.analysis.summary import CellResult
from slatelab.study.execution.runner import Runner
from slatelab.study.execution.trial import Row
from slatelab.study.file.estimators import EstimatorStudy
from slatelab.study.file.plan import Variant
from slatelab.worlds.contract import Need


@dataclass
class Cell(CellResult):
    study: EstimatorStudy
    runs: dict[str, pd.DataFrame]  # tidy tables: value, examination and attraction, where asked for

    def summary(self) -> dict[str, object]:
        return {"value": self.value, "examination": self.examination, "attraction": self.attraction}

    def columns(self) -> Iterator[tuple[str, Mapping[str, object]]]:
        """Every run's estimates beside the truth."""
        return ((name, dict(runs)) for name, runs in self.runs.items())

    @cached_property
    def value(self) -> list[Row]:
        """Each estimator's record for each logger, kind of propensity and target."""
        return [
            names
            | _record(runs.estimate - runs.truth, _covers(runs))
            | {
                "truth": _mean(runs.truth),
                "reliable": _share(runs.reliable),
                "effective_share": _mean(runs.effective_share),
                "refusal": runs.refusal.max() or None,
            }
            for names, runs in self._groups("value", "logger", "propensities", "target", "estimator")
        ]

    @cached_property
    def examination(self) -> list[Row]:
        """Each estimator's record for each logger, over the positions from 2, and its mean curve."""
        rows = []
        for names, runs in self._groups("examination", "logger", "estimator"):
            by_run = runs.assign(error=runs.estimate - runs.truth, covers=_covers(runs)).groupby("run")
            curve = [
                {"position": position, "truth": at.truth.mean(), "estimate": _mean(at.estimate)}
                for position, at in runs.groupby("position")
            ]
            rows.append(names | _record(by_run.error.mean(), by_run.covers.mean()) | {"curve": curve})
        return rows

    @cached_property
    def attraction(self) -> list[Row]:
        return [
            names | {column: _mean(runs[column]) for column in runs.columns.drop(["run", *names])}
            for names, runs in self._groups("attraction", "logger", "estimator")
        ]

    def _groups(self, table: str, *keys: str) -> Iterator[tuple[Row, pd.DataFrame]]:
        for values, runs in self.runs[table].groupby(list(keys), sort=False) if table in self.runs else ():
            yield dict(zip(keys, values, strict=True)), runs


def run_estimators(variants: list[Variant[EstimatorStudy]], runner: Runner) -> list[Cell]:
    worlds = [runner.world(variant.study.world) for variant in variants]
    for variant, world in zip(variants, worlds, strict=True):
        study = variant.study
        provided = (stage := world.stage_of(study.seed, 0, study.days)).provides()
        variant.require(provided, study.loggers, "loggers.")
        if stage.restocks:
            raise InputError(
                "world: estimators are studied on a fixed catalogue; turn off turnover and suppliers"
            )
        variant.require(provided - {Need.OWN_PAGES}, study.targets, "targets.")
    records = iter(runner.records([one for v in variants for one in v.requests(v.study.runs)], "runs"))
    cells = []
    for variant, world in zip(variants, worlds, strict=True):
        loggers, rows = variant.study.loggers, defaultdict[str, list[Row]](list)
        for run in zip(*(next(records)["tables"] for _ in loggers), strict=True):
            for logger, tables in zip(loggers, run, strict=True):
                for name, own in json.loads(tables).items():
                    rows[name] += [row | {"logger": logger} for row in own]  # stored under any name
        frames = {name: pd.DataFrame(own) for name, own in rows.items() if own}
        cells.append(Cell(variant.changes, variant.study, world, frames))
    return cells


def _covers(runs: pd.DataFrame) -> pd.Series:
    return ((runs.low <= runs.truth) & (runs.truth <= runs.high)).astype(float).where(runs.estimate.notna())


def _record(error: pd.Series, covers: pd.Series) -> Row:
    """Bias, spread and coverage are over the runs in which the estimator gave a value."""
    given, spread = error.dropna(), UNKNOWN
    if len(given) > 1:
        spread = Interval(
            given.std(), *given.std() * np.sqrt((len(given) - 1) / chdtri(len(given) - 1, [0.025, 0.975]))
        )
    return {
        "answered": _share(error.notna()),
        "bias": _mean(given),
        "spread": spread,
        "coverage": _share(covers),
    }


def _mean(values: pd.Series) -> Interval:
    known = values.dropna().to_numpy(float)
    return Interval(*map(float, Sampling().mean(known))) if len(known) else UNKNOWN


def _share(shares: pd.Series) -> Interval:
    """A run counts as one trial, even where it holds a share of several."""
    return Interval.of_share(float(shares.sum()), int(shares.count()))
