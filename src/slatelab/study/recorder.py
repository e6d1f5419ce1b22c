"""Writes down a run's pages with their propensities, a block at a time."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import (
    Day,
    Ids,
    Policy,
    Reals,
    Visit,
    propensities,
    select,
    update,
    wake,
    with_memo,
)
from slatelab.engine.driver import link
from slatelab.engine.kernels import hook
from slatelab.engine.random import Key, child, root_key
from slatelab.engine.tables import Columns
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.policies.items.chances import Chances
from slatelab.policies.items.sampler import Sampler
from slatelab.policies.recording import Pages, Recorder
from slatelab.policies.wrappers.twin import Twinned
from slatelab.worlds.contract import Stage

_STEP_SECONDS = 0.2
_PATIENCE = 200  # a rare item is waited for this many times the usual number of draws


@hook
def estimate(estimator: "Counting | Chances", policy: Policy, visit: Visit, slate: Ids, out: Reals) -> None:
    """Write each shown item's estimated chance of standing where it does."""
    raise NotImplementedError


class Counting(NamedTuple):
    """Estimates propensities from further slates. No estimate is 0.

    The shown slate counts as one draw, and an item that `draws` more never repeat is waited for.
    That makes the inverse of each estimate, which is what weights use, unbiased.
    """

    key: Key
    draws: int
    other: Ids  # scratch, by slot
    memo: Reals  # scratch

    def estimate(self, policy: Policy, visit: Visit, slate: Ids, out: Reals) -> None:
        key, other, draws = child(self.key, visit.number), self.other[: len(slate)], self.draws
        for slot in range(len(slate)):
            out[slot] = 0.0
        taken, missing = 0, len(slate)
        while taken < draws or missing:
            select(policy, with_memo(visit, self.memo, False), other, child(key, taken))
            taken += 1
            for slot in range(len(slate)):
                if other[slot] == slate[slot] or taken == _PATIENCE * draws:
                    missing -= out[slot] == 0
                    if taken <= draws:
                        out[slot] += 1 + (out[slot] == 0)
                    elif out[slot] == 0:
                        out[slot] = (draws + 1) / taken
        for slot in range(len(slate)):
            out[slot] /= draws + 1


class WithPropensities(NamedTuple):
    """Asks for each slate's propensities as it is chosen, before the clicks change what an oracle sees."""

    inner: Policy
    estimator: Counting | Chances
    used: np.ndarray  # the recorder's count of visits
    estimated: np.ndarray  # by visit
    propensity: np.ndarray  # (visits, slots)

    def wake(self, day: Day) -> None:
        wake(self.inner, day)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        index = self.used[0]
        out = self.propensity[index][: len(slate)]
        select(self.inner, visit, slate, key)
        self.estimated[index] = not propensities(self.inner, visit, slate, out)
        if self.estimated[index] and self.estimator.draws:
            estimate(self.estimator, self.inner, visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        update(self.inner, visit, slate, rewards)


def record(stage: Stage, policy: NamedPolicy, draws: int) -> Iterator[Columns]:
    """Plays a run to its end, and yields a row for each impression. With 0 `draws`, nothing is estimated."""
    driver, briefing = deploy(stage, policy, draws), stage.briefing
    run, pages = driver.run, Pages.empty(briefing)
    recorder, (size, slots) = Recorder.of(pages, run.tally.clock, stage.earned(run.world)), pages.slate.shape
    key = root_key(*briefing.stream, "propensities")
    estimator: Counting | Chances = Counting(key, draws, np.zeros(slots, np.int32), run.memo.copy())
    match run.policy:
        case Twinned(Sampler() as served, Sampler() as twin):
            estimator = Chances.of(served, twin, key, draws, slots)
    chosen = {"estimated": np.zeros(size, np.bool_), "propensity": np.zeros((size, slots))}
    run = run._replace(
        policy=WithPropensities(run.policy, estimator, pages.used, **chosen),
        observer=recorder,
    )
    link([driver := replace(driver, run=run)], with_propensities=True)
    stride = 1
    while not driver.finished:
        end = min(driver.visit + size, driver.source.prepare(driver.visit))
        while not driver.finished and driver.visit < end:  # in short steps, so that Ctrl-C is heeded
            start, first = time.perf_counter(), driver.visit
            driver.step(min(end, first + stride))
            pace = (time.perf_counter() - start) / max(driver.visit - first, 1)
            stride = min(4 * stride, size, 1 + int(_STEP_SECONDS / max(pace, 1e-9)))
        if pages.used[0]:
            yield recorder.drain(stage.money, offered=pages.visits["offered"], **chosen)
