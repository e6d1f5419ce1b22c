"""Workers play batches of runs. Those of this machine are threads or processes."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from slatelab.errors import InputError, RunError
from slatelab.study.execution.paired import NamedPolicy, Stopped, draw_of, play_together
from slatelab.study.execution.samples import pack, pack_scores
from slatelab.study.file.estimators import EstimatorStudy
from slatelab.worlds.contract import World

_BATCH_SECONDS = 0.3  # long enough to hide the cost of a task, and short enough to lose nothing that matters


class Played(NamedTuple):
    records: list[np.ndarray]  # by policy; empty if no run was finished
    pace: float  # seconds for a run


def play_batch(
    world: World,
    policies: list[NamedPolicy],
    seed: int,
    days: int,
    runs: list[int],
    scoring: EstimatorStudy | None = None,
    stopped: Callable[[], bool] = bool,
) -> Played:
    """With `scoring`, each policy's log is scored by that study's estimators, in place of being measured."""

    def records_of(run: int) -> list[np.ndarray]:
        if scoring is None:
            stage = world.stage(seed, run, draw_of(world, run), days)
            return [pack([run], [one]) for one in play_together(stage, policies, seed, run, stopped)]
        from slatelab.study.execution.trial import trial

        if stopped():
            raise Stopped
        studies = (scoring.model_copy(update={"loggers": {p.name: p.settings}}) for p in policies)
        return [pack_scores(run, trial(world, study, run)) for study in studies]

    played, pace = [], np.inf
    with suppress(Stopped):
        for run in runs:
            start = time.perf_counter()
            played.append(records_of(run))
            pace = min(pace, time.perf_counter() - start)
    return Played([np.concatenate(records) for records in zip(*played, strict=True)], pace)


class Workers:
    """Any executor."""

    def __init__(self, executor: Executor, count: int) -> None:
        self.executor, self.count = executor, count

    def send(self, value: object) -> object:
        """What to pass to `submit` in place of a value that many batches need."""
        return value

    def batch_size(self, left: int, pace: float) -> int:
        """Batches shrink toward the end, so that the workers finish together."""
        return 1 + int(min(_BATCH_SECONDS / pace, left / (2 * self.count)))

    def submit(self, *batch: Any) -> Future[Played]:
        """Takes the arguments of `play_batch`."""
        return self.executor.submit(play_batch, *batch)

    def stop(self) -> None:
        """Ask the batches under way to return what they have. Those that do are done when this returns."""


class Threads(Workers):
    """Compiled runs release the GIL."""

    def __init__(self, count: int) -> None:
        super().__init__(ThreadPoolExecutor(count), count)
        self.stopping = Event()

    def submit(self, *batch: Any) -> Future[Played]:
        return self.executor.submit(partial(play_batch, stopped=self.stopping.is_set), *batch)

    def stop(self) -> None:
        self.stopping.set()
        self.executor.shutdown(cancel_futures=True)


@contextmanager
def local_workers(count: int, holds_gil: bool) -> Iterator[Workers]:
    if count == 1 or not holds_gil:
        yield Threads(count)
        return
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count)
    try:
        yield Workers(pool, count)
    finally:
        pool.shutdown(kill_workers=True)


def result_of(future: Future[Played]) -> Played:
    """Raises InputError or RunError, whatever went wrong in the worker."""
    try:
        return future.result()
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(f"a run failed: {type(error).__name__}: {error}") from error
