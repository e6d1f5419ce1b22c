"""Workers that play thousands of runs at once on a CUDA card.

The host sets up and measures each run as it does for the CPU. Several batches are under way at a time,
so the card plays some while the host works on another.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from itertools import count
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from slatelab.engine.cuda.stack import ALIGNMENT, Layout
from slatelab.engine.driver import Driver
from slatelab.engine.kernels import kernel
from slatelab.engine.loop import CLOCK, Run, play
from slatelab.engine.machine import free_memory
from slatelab.errors import InputError, RunError
from slatelab.policies.contract import PolicySettings
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.study.execution.paired import Stopped, measures_of
from slatelab.study.execution.requests import Ledger
from slatelab.study.execution.samples import pack
from slatelab.study.execution.workers import Played, Threads, Workers
from slatelab.worlds.contract import Preparation, World, WorldSettings, WorldStage

BATCH_RUNS = 2048
BATCHES_AT_ONCE = 8

_USABLE = 0.8  # of free memory; the rest is for the kernels' own stacks, and for runs that are larger
_HOST_COPIES = 2  # the arrays, and their image on its way to the card
_WORTH_THREADS = 0.002  # seconds: a quicker set-up is mostly Python, and threads would fight for the GIL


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
    with ThreadPoolExecutor(cores) as helpers:
        yield Card(helpers)


class Pairing(NamedTuple):
    """One run's stage, and each policy's start on it."""

    stage: WorldStage
    preparation: Preparation
    drivers: list[Driver]

    @staticmethod
    def of(world: World, policies: list[NamedPolicy], seed: int, days: int, run: int) -> "Pairing":
        stage = world.stage_of(seed, run, days)
        return Pairing(stage, stage.preparation(), [deploy(stage, p) for p in policies])


class Batch:
    """Pairings in one layout: scratch, which stays on the card, then what comes back, then all else."""

    def __init__(self, pairings: Sequence[Pairing]) -> None:
        self.preparations = [pairing.preparation for pairing in pairings]
        by_run = ([driver.run for driver in pairing.drivers] for pairing in pairings)
        self.states = list(zip(*by_run, strict=True))  # by policy, then run
        self.layout = layout = Layout()
        layout.place([preparation.scratch for preparation in self.preparations])
        self.clocks = layout.place([state.tally.clock for states in self.states for state in states])
        layout.place([preparation.results for preparation in self.preparations])
        for states in self.states:
            layout.place([p.stage.results(state) for p, state in zip(pairings, states, strict=True)])
        self.results = slice(self.clocks.start, layout.size)
        for states in ([preparation.state for preparation in self.preparations], *self.states):
            layout.place(states)


class Card(Threads):
    """Each thread sees one batch through, in pieces that fit its share of the memory."""

    def __init__(self, helpers: ThreadPoolExecutor) -> None:
        from slatelab.engine.cuda.card import free_bytes

        super().__init__(BATCHES_AT_ONCE)
        self.helpers = helpers
        self.room = _USABLE * min(free_bytes(), free_memory() / _HOST_COPIES) / self.count
        self.host = Lock()  # taking turns, the first batch reaches the card before the others are set up

    def batch_size(self, left: int, pace: float) -> int:
        return BATCH_RUNS

    def submit(self, *batch: Any) -> Future[Played]:
        return self.executor.submit(self._play_batch, *batch)

    def _play_batch(
        self, world: World, policies: list[NamedPolicy], seed: int, days: int, runs: list[int]
    ) -> Played:
        start, pieces, set_up = time.perf_counter(), [], partial(Pairing.of, world, policies, seed, days)
        with suppress(Stopped):
            with self._turn():
                size, spread = self._plan(set_up, runs[0])
            for first in range(0, len(runs), size):
                pieces.append(self._play(policies, runs[first : first + size], partial(spread, set_up)))
        records = [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
        return Played(records, (time.perf_counter() - start) / len(runs))

    def _plan(self, set_up: Callable[[int], Pairing], run: int) -> tuple[int, Callable[..., Any]]:
        """How many runs fit at once, and the `map` that sets them up soonest, judged from two runs."""
        first, start = set_up(run), time.perf_counter()
        second, seconds = set_up(run + 1), time.perf_counter() - start
        one, two = Batch([first]).layout.size, Batch([first, second]).layout.size
        if one > self.room:
            raise InputError(
                f"one run takes {one / 1e9:,.2f} GB, and each of the card's {self.count} batches has "
                f"{self.room / 1e9:,.2f} GB; reduce the world or the policies, or use --device cpu"
            )
        return 1 + int((self.room - one) / (two - one)), self.helpers.map if seconds > _WORTH_THREADS else map

    def _play(
        self, policies: list[NamedPolicy], runs: list[int], set_up: Callable[[list[int]], Iterator[Pairing]]
    ) -> list[np.ndarray]:
        from slatelab.engine.cuda.card import Block

        with self._turn():
            pairings = list(set_up(runs))
            batch = Batch(pairings)
            layout, block, preparation = batch.layout, Block(batch.layout), batch.preparations[0]
            block.send(slice(batch.clocks.start, layout.size))
            preparing = [p.state for p in batch.preparations]
            steps = [block.prepare(step, layout.stack(preparing), lanes) for step, lanes in preparation.steps]
            plays = [block.prepare(play_in_lane, layout.stack(states)) for states in batch.states]
        for until in count(preparation.visits, preparation.visits):
            self._heed_stop()
            for step in steps:
                block.run([step], until)
            block.run(plays, until)
            if _all_finished(block.peek(batch.clocks), until, days=len(batch.states[0][0].tally.visits)):
                break
        with self.host:
            block.fetch(batch.results)
            return [
                pack(runs, [measures_of(p.stage, p.drivers[index]) for p in pairings])
                for index in range(len(policies))
            ]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self.host:
            self._heed_stop()
            yield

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
