"""What the estimators are trying to find, as the simulator knows it."""

from typing import Any, NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Page, Visit, arrive, select
from slatelab.engine.kernels import compiled
from slatelab.engine.loop import Run, play, visit_is_due
from slatelab.engine.random import Key, root_key
from slatelab.errors import InputError
from slatelab.policies.random import Uniform
from slatelab.worlds.contract import Stage
from slatelab.worlds.slates import EXPECTED_CLICKS, attract

RESTOCKED = "world: estimators are studied on a fixed catalogue; turn off turnover and suppliers"
_REPEATS = 4
_MOST_ATTRACTIONS = 5_000_000  # that are worked out for the true means


class _OnDay(NamedTuple):
    """A policy for which time has stopped."""

    inner: Any
    day: int

    def select(self, visit: Visit, slate: np.ndarray, key: Key) -> None:
        v = visit
        select(
            self.inner,
            Visit(v.number, self.day, v.user, v.query, v.group, v.slots, v.candidates, v.features),
            slate,
            key,
        )


class _Watch(NamedTuple):
    """A policy that notes whether the catalogue ever changes."""

    inner: Any
    restocked: np.ndarray

    def wake(self, day: Day) -> None:
        self.restocked[0] |= len(day.arrived) + len(day.gone) > 0

    def select(self, visit: Visit, slate: np.ndarray, key: Key) -> None:
        select(self.inner, visit, slate, key)


def true_value(stage: Stage, policy: Any, day: int, key: Key, skipped: int) -> float:
    """A frozen policy's expected clicks per visit, after the first `skipped` visits of the run.

    The visits are served several times over, so that the policy's own draws add little noise.
    """
    clicks = visits = 0.0
    for repeat in range(_REPEATS):
        run = stage.start(_Watch(_OnDay(policy, day), np.zeros(1, np.bool_)), root_key(int(key), repeat))
        for until in stage.blocks():
            if run.clock[0]["visit"] < skipped <= until:
                play(run, skipped)
                run.outcomes[:], run.visits[:] = 0, 0
            play(run, until)
            if run.finished:
                break
        if run.policy.restocked[0]:
            raise InputError(RESTOCKED)
        clicks, visits = clicks + run.outcomes[..., EXPECTED_CLICKS].sum(), visits + run.visits.sum()
    return float(clicks / max(visits, 1))


def true_attraction(stage: Stage, key: Key) -> np.ndarray:
    """By candidate: its mean attraction over the first day's visits. NaN if none of them offers it."""
    total, count = np.zeros((2, stage.briefing.candidates))
    _sum_attraction(stage.start(Uniform.over(stage.briefing), key), total, count)
    return total / np.where(count > 0, count, np.nan)


@compiled
def _sum_attraction(run: Run, total: np.ndarray, count: np.ndarray) -> None:
    whole, clock, done = run.page, run.clock[0], 0
    page = Page(whole.slate[:1], whole.rewards[:1], whole.attraction[:1], whole.attention[:1])
    for turn in range(clock["turns"] if visit_is_due(run) else 0):
        visit = arrive(run.world, turn, clock["day"], turn)
        for candidate in visit.candidates:
            page.slate[0] = candidate
            attract(run.world, visit, page)
            total[candidate] += page.attraction[0]
            count[candidate] += 1
        done += len(visit.candidates)
        if done > _MOST_ATTRACTIONS and turn >= 400:
            break
