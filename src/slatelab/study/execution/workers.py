"""Workers play batches of runs. Those of this machine are threads or processes."""

import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from threading import Event, Thread
from typing import Any, NamedTuple

import numpy as np

from slatelab.errors import InputError, RunError
from slatelab.policies.deploy import NamedPolicy
from slatelab.stats.threads import one_thread
from slatelab.study.execution.paired import Stopped, play_together
from slatelab.study.execution.samples import pack, pack_scores
from slatelab.study.file.estimators import EstimatorStudy
from slatelab.worlds.contract import Measures, World

_BATCH_SECONDS = 0.3  # long enough to hide the cost of a task, and short enough to lose nothing that matters
_PATIENCE = 1.0  # seconds for which a stop waits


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

    played: list[list[Measures] | list[np.ndarray]] = []
    pace = np.inf
    with suppress(Stopped):
        for run in runs:
            start = time.perf_counter()
            if scoring is None:
                played.append(play_together(world.stage_of(seed, run, days), policies, stopped))
            else:
                played.append(_scores(world, policies, run, scoring, stopped))
            pace = min(pace, time.perf_counter() - start)
    join = partial(pack, runs[: len(played)]) if scoring is None else np.concatenate
    return Played([join(by_run) for by_run in zip(*played, strict=True)], pace)


def _scores(
    world: World, loggers: list[NamedPolicy], run: int, study: EstimatorStudy, stopped: Callable[[], bool]
) -> list[np.ndarray]:
    from slatelab.study.execution.trial import trial

    if stopped():
        raise Stopped
    studies = (study.model_copy(update={"loggers": {p.name: p.settings}}) for p in loggers)
    return [pack_scores(run, trial(world, one, run)) for one in studies]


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

    def check(self) -> None:
        """Raises RunError if the batches under way will never be played."""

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
        """A thread that is compiling cannot be stopped. It ends by itself, and plays nothing."""
        self.stopping.set()
        closing = Thread(target=self.executor.shutdown, kwargs={"cancel_futures": True}, daemon=True)
        closing.start()
        closing.join(_PATIENCE)


class Processes(Workers):
    def __init__(self, executor: Executor, count: int, folder: Path) -> None:
        super().__init__(executor, count)
        self.folder = folder

    def send(self, value: object) -> object:
        return through_file(value, self.folder)


def through_file(value: object, folder: Path) -> object:
    """A world goes through a file, which each process reads once. So it keeps what its runs derive."""
    if not isinstance(value, World):
        return value
    import cloudpickle

    with NamedTemporaryFile(dir=folder, delete=False) as file:
        cloudpickle.dump(value, file)
    return _Filed(file.name)


class _Filed(NamedTuple):
    path: str

    def __reduce__(self) -> tuple[object, ...]:
        return _read_filed, (self.path,)


@lru_cache(maxsize=1)
def _read_filed(path: str) -> object:
    with open(path, "rb") as file:
        return pickle.load(file)


@contextmanager
def local_workers(count: int, holds_gil: bool) -> Iterator[Workers]:
    if count == 1 or not holds_gil:
        with one_thread() if count > 1 else nullcontext():  # only one thread can set the limit
            yield Threads(count)
        return
    with TemporaryDirectory(prefix="slatelab-") as folder, process_pool(count) as pool:
        yield Processes(pool, count, Path(folder))


@contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count)
    try:
        yield pool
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
