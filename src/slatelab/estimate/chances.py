"""A running policy's chance of showing each item of a slate where it stands: its propensities."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from slatelab.engine.contract import Visit, select
from slatelab.engine.kernels import cold_kernel, hook
from slatelab.engine.random import Key, child
from slatelab.estimate.off_policy.target import drawn
from slatelab.policies.items.leaders import Leaders
from slatelab.policies.items.sweep import Sweep
from slatelab.policies.random import Uniform
from slatelab.policies.scan import Scan, score
from slatelab.policies.scores import Frozen, Urn
from slatelab.policies.template import Static
from slatelab.policies.wrappers.sometimes import SometimesRandom
from slatelab.worlds.dynamics.delay import Delayed

_PATIENCE = 200  # a rare item is waited for this many times the usual number of draws


@hook
def chances(policy: Any, visit: Visit, slate: np.ndarray, out: np.ndarray) -> bool:
    """Write the exact chance of each item at its position, or return False. A policy may define this."""
    return False


@singledispatch
def exact(policy: Any, slots: int) -> Any:
    """What answers `chances` for this policy. It shares the policy's arrays, so it follows its learning."""
    return policy if hasattr(policy, "chances") else _Unknown(0)


class _Unknown(NamedTuple):
    nothing: int


class _Even(NamedTuple):
    nothing: int

    def chances(self, visit: Visit, slate: np.ndarray, out: np.ndarray) -> bool:
        for slot in range(len(slate)):
            out[slot] = 1 / len(visit.candidates)
        return True


class _Certain(NamedTuple):
    choice: int

    def chances(self, visit: Visit, slate: np.ndarray, out: np.ndarray) -> bool:
        out[0] = slate[0] == self.choice
        return True


class _Mixed(NamedTuple):
    inner: Any
    share: np.ndarray  # of random slates, by day

    def chances(self, visit: Visit, slate: np.ndarray, out: np.ndarray) -> bool:
        share = self.share[visit.day]
        if share < 1 and not chances(self.inner, visit, slate, out):
            return False
        for slot in range(len(slate)):
            out[slot] = share / len(visit.candidates) + (1 - share) * out[slot]
        return True


class _Ranked(NamedTuple):
    """The top of scores that involve no draw. Items that tie share their positions evenly."""

    scorer: Any
    scores: np.ndarray  # scratch, by candidate of the visit

    def chances(self, visit: Visit, slate: np.ndarray, out: np.ndarray) -> bool:
        scores, no_key = self.scores[: len(visit.candidates)], np.uint64(0)
        for index in range(len(scores)):
            scores[index] = score(self.scorer, visit, visit.candidates[index], no_key)
        for slot in range(len(slate)):
            own, above, tied = score(self.scorer, visit, slate[slot], no_key), 0, 0
            for index in range(len(scores)):
                above += scores[index] > own
                tied += scores[index] == own
            out[slot] = (above <= slot < above + tied) / tied
        return True


class _Tabled(NamedTuple):
    """Draws by fixed weights, whose chances are worked out once."""

    profile: np.ndarray
    table: np.ndarray
    restocked: np.ndarray

    def chances(self, visit: Visit, slate: np.ndarray, out: np.ndarray) -> bool:
        for slot in range(len(slate)):
            out[slot] = self.table[self.profile[slate[slot]], slot]
        return not self.restocked[0]


@exact.register
def _(policy: Urn, slots: int) -> Any:
    query = np.repeat(np.arange(len(policy.starts) - 1), np.diff(policy.starts))
    return _Tabled(*drawn(query, policy.weights, slots), policy.restocked)


@exact.register
def _(policy: Delayed, slots: int) -> Any:
    return exact(policy.learner, slots)


@exact.register
def _(policy: Frozen, slots: int) -> Any:
    return exact(policy.inner, slots)


@exact.register
def _(policy: Uniform, slots: int) -> Any:
    return _Even(0)


@exact.register
def _(policy: Static, slots: int) -> Any:
    return _Certain(policy.template)


@exact.register
def _(policy: SometimesRandom, slots: int) -> Any:
    return _Mixed(exact(policy.inner, slots), policy.chance)


@exact.register
def _(policy: Leaders | Sweep, slots: int) -> Any:
    return _Ranked(policy, np.zeros(int(np.diff(policy.counts.starts).max())))


@exact.register
def _(policy: Scan, slots: int) -> Any:
    return exact(policy.scorer, slots)


def is_always_exact(known: Any) -> bool:
    """Whether what `exact` returned is sure to answer, so that no sampling need be compiled."""
    return (
        is_always_exact(known.inner)
        if isinstance(known, _Mixed)
        else isinstance(known, _Even | _Certain | _Ranked)
    )


@hook
def guess(sampler: Any, policy: Any, visit: Visit, slate: np.ndarray, out: np.ndarray) -> None:
    """Write an estimate of each item's chance at its position."""


class NoSampler(NamedTuple):
    nothing: int = 0


class Sampler(NamedTuple):
    """Estimates chances from further slates. No estimate is 0.

    The shown slate counts as one draw, and an item that `draws` more never repeat is waited for.
    That makes the inverse of each estimate, which is what weights use, unbiased.
    """

    key: Key
    draws: int
    other: np.ndarray  # scratch, by slot

    def guess(self, policy: Any, visit: Visit, slate: np.ndarray, out: np.ndarray) -> None:
        _sample(self, policy, visit, slate, out)


@cold_kernel
def _sample(sampler: Sampler, policy: Any, visit: Visit, slate: np.ndarray, out: np.ndarray) -> None:
    key, other, draws = child(sampler.key, visit.number), sampler.other[: len(slate)], sampler.draws
    for slot in range(len(slate)):
        out[slot] = 0.0
    taken, missing = 0, len(slate)
    while taken < draws or missing:
        select(policy, visit, other, child(key, taken))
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
