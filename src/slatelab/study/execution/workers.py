"""Workers play batches of runs. Those of this machine are threads or processes."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import Event
from typing import Any, NamedTuple, TypeVar

import numpy as np

from slatelab.errors import InputError, RunError
from slatelab.study.execution.paired import NamedPolicy, Stopped, draw_of, play_together
from slatelab.study.execution.samples import pack
from slatelab.worlds.contract import World

T = TypeVar("T")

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
    stopped: Callable[[], bool] = bool,
) -> Played:
    played, pace = [], np.inf
    with suppress(Stopped):
        for run in runs:
            start = time.perf_counter()
            stage = world.stage(seed, run, draw_of(world, run), days)
            played.append(play_together(stage, policies, seed, run, stopped))
            pace = min(pace, time.perf_counter() - start)
    return Played([pack(runs[: len(played)], measures) for measures in zip(*played, strict=True)], pace)


class Workers:
    """Any executor."""

    def __init__(self, executor: Executor, count: int) -> None:
        self.executor, self.count = executor, count

    def send(self, value: Any) -> Any:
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
        return super().submit(*batch, self.stopping.is_set)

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


def remote_workers(scheduler: Any) -> AbstractContextManager[Workers]:
    try:
        from slatelab.study.execution.cluster import cluster_workers
    except ImportError as error:
        raise InputError('a scheduler needs Dask: pip install ".[cluster]"') from error
    return cluster_workers(scheduler)


def result_of(future: Future[T]) -> T:
    """Raises InputError or RunError, whatever went wrong in the worker."""
    try:
        return future.result()
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(f"a run failed: {type(error).__name__}: {error}") from error
