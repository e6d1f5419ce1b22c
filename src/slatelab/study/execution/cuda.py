"""Workers that play thousands of runs at once on a CUDA card.

Several batches are under way at a time. Each has a host of its own, which in a large study is a process,
so that the Python that sets up and measures runs does not hold the card up.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from queue import LifoQueue
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from slatelab.engine.cuda.stack import ALIGNMENT
from slatelab.engine.kernels import kernel
from slatelab.engine.loop import CLOCK, Run, play
from slatelab.engine.machine import free_memory
from slatelab.errors import InputError, RunError
from slatelab.policies.contract import PolicySettings
from slatelab.study.execution.host import Image, lay_out, measure, sizes
from slatelab.study.execution.paired import Stopped
from slatelab.study.execution.requests import Ledger
from slatelab.study.execution.workers import Played, Threads, Workers, process_pool, through_file
from slatelab.worlds.contract import WorldSettings

BATCH_RUNS = 2048
BATCHES_AT_ONCE = 8
WORTH_PROCESSES = 4096  # runs: fewer do not repay starting them

_USABLE = 0.8  # of free memory; the rest is for the kernels' own stacks, and for runs that are larger
_HOST_COPIES = 4  # the arrays, and their image on its way to the card


def require_card(scheduler: object) -> None:
    if scheduler is not None:
        raise InputError("--device cuda uses this machine's card; leave out either it or --scheduler")
    if not find_spec("numba_cuda"):
        raise InputError('--device cuda needs numba-cuda: pip install ".[cuda]", or use --device cpu')
    from slatelab.engine.cuda import card

    if not card.is_present():
        raise InputError("no CUDA card was found; check that nvidia-smi lists one, or use --device cpu")


def require_support(world: WorldSettings, policies: Mapping[str, PolicySettings]) -> None:
    obstacles = {f"policies.{name}": policy.python_work for name, policy in policies.items()}
    for key, obstacle in ({"world": "has a plug-in" if world.has_plugin else None} | obstacles).items():
        if obstacle:
            raise InputError(f"{key} cannot run on a CUDA card, as it {obstacle}; use --device cpu")


@contextmanager
def card_workers(ledgers: list[Ledger], cores: int) -> Iterator[Workers]:
    require_card(None)
    for ledger in ledgers:
        require_support(ledger.setup.world, {ledger.policy.name: ledger.policy.settings})
    with ExitStack() as stack:
        apart = cores > 1 and max(len(ledger.done) for ledger in ledgers) >= WORTH_PROCESSES
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="slatelab-"))) if apart else None
        pools = (process_pool(1) if apart else ThreadPoolExecutor(1) for _ in range(BATCHES_AT_ONCE))
        yield Card([stack.enter_context(pool) for pool in pools], folder)


class Card(Threads):
    """Each thread sees one batch through, in pieces that fit its share of the memory."""

    def __init__(self, hosts: Sequence[Executor], folder: Path | None) -> None:
        """Where the hosts are processes, a world reaches them through the folder."""
        from slatelab.engine.cuda.card import free_bytes

        super().__init__(len(hosts))
        self.idle: LifoQueue[Executor] = LifoQueue()
        for host in hosts:
            self.idle.put(host)
        self.folder, self.room = (
            folder,
            _USABLE * min(free_bytes(), free_memory() / _HOST_COPIES) / self.count,
        )

    def send(self, value: object) -> object:
        return through_file(value, self.folder) if self.folder else value

    def batch_size(self, left: int, pace: float) -> int:
        return BATCH_RUNS

    def submit(self, *batch: Any) -> Future[Played]:
        return self.executor.submit(self._play_batch, batch[:-1], batch[-1])

    def _play_batch(self, study: Any, runs: list[int]) -> Played:
        """`study` is the world, the policies, the seed and the days."""
        start, pieces, host = time.perf_counter(), [], self.idle.get()
        try:
            with suppress(Stopped):
                size = self._runs_that_fit(*host.submit(partial(sizes, *study), runs[0]).result())
                for piece in (runs[first : first + size] for first in range(0, len(runs), size)):
                    self._heed_stop()
                    results = self._play(
                        host.submit(partial(lay_out, *study), piece).result(), days=study[-1]
                    )
                    pieces.append(host.submit(measure, piece, results).result())
        finally:
            self.idle.put(host)
        records = [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
        return Played(records, (time.perf_counter() - start) / len(runs))

    def _runs_that_fit(self, one: int, further: int) -> int:
        if one > self.room:
            raise InputError(
                f"one run takes {one / 1e9:,.2f} GB, and each of the card's {self.count} batches has "
                f"{self.room / 1e9:,.2f} GB; reduce the world or the policies, or use --device cpu"
            )
        return 1 + int((self.room - one) / further)

    def _play(self, image: Image, days: int) -> np.ndarray:
        from slatelab.engine.cuda.card import Block

        block = Block(image.clocks.start, image.memory)
        steps = [block.prepare(*step) for step in image.steps]
        plays = [block.prepare(play_in_lane, stack) for stack in image.states]
        for until in count(image.visits, image.visits):
            self._heed_stop()
            for step in steps:
                block.run([step], until)
            block.run(plays, until)
            if _all_finished(block.fetch(image.clocks), until, days):
                break
        return block.fetch(image.results)

    def _heed_stop(self) -> None:
        if self.stopping.is_set():
            raise Stopped


@kernel
def play_in_lane(run: Run, until: int, lane: int) -> None:
    play(run, until)


def _all_finished(image: np.ndarray, until: int, days: int) -> bool:
    clocks = image.reshape(-1, ALIGNMENT)[:, : CLOCK.itemsize].view(CLOCK)
    running = clocks[clocks["day"] < days]
    if (running["visit"] < until).any():  # a thread of the card cannot raise; it returns
        raise RunError(f"a run failed on the card at visit {running['visit'].min() + 1}; try --device cpu")
    return not len(running)
