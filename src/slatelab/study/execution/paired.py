"""Plays policies through the stages of a world."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from slatelab.engine.loop import Run, Share
from slatelab.engine.random import root_key
from slatelab.errors import InputError, RunError
from slatelab.policies.contract import PolicySettings
from slatelab.worlds.contract import Measures, Stage, World

ALL_TRAFFIC = (0.0, 1.0)
_PYTHON_STRIDE = 500  # visits that a slow policy serves before it looks for a stop


class NamedPolicy(NamedTuple):
    name: str
    settings: PolicySettings
    share: tuple[float, float] = ALL_TRAFFIC


class Stopped(Exception):
    """The study was stopped while this run was under way."""


def draw_of(world: World, run: int) -> int:
    """Which draw of the world a run meets.

    A posterior draw is run four times, so that run noise can be told from the posterior's spread.
    Sixteen draws take turns, so that a small study still sees enough of them.
    """
    return run // 64 * 16 + run % 16 if world.uncertain else run


def start_run(stage: Stage, policy: NamedPolicy, seed: int, run: int) -> Run:
    share = Share(*policy.share, stage.briefing.users > 0, root_key(seed, run, "share"))
    try:
        built = policy.settings.build_for(stage, share)
    except InputError as error:
        raise InputError(f"policies.{policy.name}: {error}") from error
    state = stage.start(built, root_key(seed, run, "policy", policy.settings.seed))
    return state._replace(share=share, learns=not policy.settings.frozen)


def measure_run(stage: Stage, policy: NamedPolicy, run: Run) -> Measures:
    measures = stage.measure(run)
    measures.details |= policy.settings.details(run.policy)
    return measures


def play_together(
    stage: Stage, policies: Sequence[NamedPolicy], seed: int, run: int, stopped: Callable[[], bool] = bool
) -> list[Measures]:
    """One paired run: each block of visits is prepared once, and served by every policy."""
    states = [start_run(stage, policy, seed, run) for policy in policies]
    for until in stage.blocks():
        for policy, state in zip(policies, states, strict=True):
            stride = _PYTHON_STRIDE if policy.settings.holds_gil else until
            while not state.finished and state.clock[0]["visit"] < until:
                if stopped():
                    raise Stopped
                _advance(policy, state, min(int(state.clock[0]["visit"]) + stride, until), run)
        if all(state.finished for state in states):
            break
    return [measure_run(stage, policy, state) for policy, state in zip(policies, states, strict=True)]


def _advance(policy: NamedPolicy, state: Run, until: int, run: int) -> None:
    try:
        policy.settings.play(state, until)
    except InputError:
        raise
    except Exception as error:
        where = f"visit {state.clock[0]['visit'] + 1} of run {run + 1}"
        raise RunError(f"policy {policy.name!r} failed at {where}: {error}") from error
