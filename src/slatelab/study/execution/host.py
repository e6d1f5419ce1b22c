"""The host's work on a batch for a CUDA card: it sets up and measures each run, as for the CPU."""

from collections.abc import Sequence
from threading import local
from typing import NamedTuple

import numpy as np

from slatelab.engine.cuda.stack import Layout, Stack
from slatelab.engine.driver import Driver
from slatelab.engine.marks import Function
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.study.execution.paired import measures_of
from slatelab.study.execution.samples import pack
from slatelab.worlds.contract import Preparation, World, WorldStage

_kept = local()  # a host's batch, from `lay_out` until `measure`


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
        self.pairings, self.preparations = pairings, [pairing.preparation for pairing in pairings]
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


class Image(NamedTuple):
    """All that the card needs of a batch."""

    memory: np.ndarray  # bytes, from the start of `clocks` to the block's end
    clocks: slice
    results: slice
    steps: list[tuple[Function, Stack, int]]  # as in `Preparation`, like the next
    visits: int
    states: list[Stack]  # by policy


def sizes(world: World, policies: list[NamedPolicy], seed: int, days: int, run: int) -> tuple[int, int]:
    """The bytes of a batch of one run, and of each further run."""
    pairings = [Pairing.of(world, policies, seed, days, number) for number in (run, run + 1)]
    one = Batch(pairings[:1]).layout.size
    return one, Batch(pairings).layout.size - one


def lay_out(world: World, policies: list[NamedPolicy], seed: int, days: int, runs: list[int]) -> Image:
    _kept.batch = batch = Batch([Pairing.of(world, policies, seed, days, run) for run in runs])
    layout, first, preparing = batch.layout, batch.preparations[0], [p.state for p in batch.preparations]
    return Image(
        layout.read(slice(batch.clocks.start, layout.size)),
        batch.clocks,
        batch.results,
        [(step, layout.stack(preparing), lanes) for step, lanes in first.steps],
        first.visits,
        [layout.stack(states) for states in batch.states],
    )


def measure(runs: list[int], results: np.ndarray) -> list[np.ndarray]:
    """Each policy's records, given the bytes that came back for this thread's last batch."""
    batch: Batch = vars(_kept).pop("batch")
    batch.layout.write(batch.results, results)
    return [
        pack(runs, [measures_of(p.stage, p.drivers[index]) for p in batch.pairings])
        for index in range(len(batch.states))
    ]
