"""Runs a study about estimators, and sums up its runs."""

from collections.abc import Iterator
from concurrent.futures import as_completed
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from slatelab.errors import InputError
from slatelab.stats.interval import UNKNOWN, Interval
from slatelab.stats.sampling import Sampling
from slatelab.study.analysis.summary import FORMAT, jsonable
from slatelab.study.execution.machine import free_memory, usable_cores
from slatelab.study.execution.runner import Runner
from slatelab.study.execution.trial import Row, trial
from slatelab.study.execution.workers import Workers, local_workers, remote_workers, result_of
from slatelab.study.file.estimators import EstimatorStudy
from slatelab.study.file.text import StudyText
from slatelab.worlds.contract import World

_RUNS_PER_PROCESS = 8  # fewer do not repay starting one


@dataclass
class Cell:
    """All that was found for one combination of `[vary]` values."""

    settings: dict[str, Any]
    study: EstimatorStudy
    world: World
    runs: dict[str, pd.DataFrame]  # tidy tables: value, examination and attraction, where asked for

    @property
    def label(self) -> str:
        return ", ".join(f"{key} = {value}" for key, value in self.settings.items())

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


def run_estimators(plans: list[tuple[dict[str, Any], EstimatorStudy]], runner: Runner) -> list[Cell]:
    """`plans` holds each cell's `[vary]` values and its study."""
    if runner.device != "cpu":
        raise InputError("a study about estimators runs on the CPU; leave out --device")
    worlds, total = [runner.world(study.world) for _, study in plans], sum(study.runs for _, study in plans)
    with _open_workers(runner, [study for _, study in plans], total) as workers:
        try:
            futures = [
                [workers.executor.submit(trial, world, study, run) for run in range(study.runs)]
                for world, (_, study) in zip(map(workers.send, worlds), plans, strict=True)
            ]
            for done, future in enumerate(as_completed([future for cell in futures for future in cell]), 1):
                result_of(future)
                runner.progress("runs", done, total)
        finally:
            workers.stop()
    cells = []
    for (settings, study), world, finished in zip(plans, worlds, futures, strict=True):
        trials = [future.result() for future in finished]
        tables = {name: pd.DataFrame([row for rows in trials for row in rows[name]]) for name in trials[0]}
        cells.append(Cell(settings, study, world, {name: rows for name, rows in tables.items() if len(rows)}))
    return cells


def summary(text: StudyText, cells: list[Cell]) -> dict[str, Any]:
    found = [
        {
            "settings": c.settings,
            "value": c.value,
            "examination": c.examination,
            "attraction": c.attraction,
        }
        for c in cells
    ]
    return jsonable({"format": FORMAT, "study": text.name, "hash": text.hash, "cells": found})


def tables(cells: list[Cell]) -> dict[str, pd.DataFrame]:
    """Every run's estimates beside the truth."""
    parts: dict[str, list[pd.DataFrame]] = {}
    for number, cell in enumerate(cells, 1):
        labels = {"cell": number} | {
            key: v if isinstance(v, int | float) else str(v) for key, v in cell.settings.items()
        }
        for name, runs in cell.runs.items():
            parts.setdefault(name, []).append(pd.concat([pd.DataFrame(labels, runs.index), runs], axis=1))
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}


def _open_workers(
    runner: Runner, studies: list[EstimatorStudy], runs: int
) -> AbstractContextManager[Workers]:
    if runner.scheduler is not None:
        return remote_workers(runner.scheduler)
    room = free_memory() // max(max(study.world.footprint(2) for study in studies), 2**29)
    return local_workers(
        max(1, min(runner.workers or min(usable_cores(), runs // _RUNS_PER_PROCESS), room)), True
    )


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
