"""CascadeKL-UCB (Kveton, Szepesvári, Wen and Ashkan, 2015, Algorithm 1)."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Reals, Visit, wake
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.random import Key
from slatelab.policies.bandits.indexed import UNSEEN
from slatelab.policies.bandits.observations import BanditSettings, Observations, take_in
from slatelab.policies.contract import Deployment
from slatelab.policies.top import Top, show_top, top_propensities

_SOLVED = np.dtype([("level", "f8"), ("index", "f8"), ("slope", "f8")])
_TOLERANCE = 1e-3  # of a step, beside the room around it. Halley's method leaves about its cube


class KlBounds(NamedTuple):
    """An index is concave in the level, so its last tangent bounds it. Only the slate's are solved anew."""

    seen: Observations
    solved: np.ndarray  # _SOLVED records, by candidate; a level of 0 marks one that is out of date
    top: Top

    def wake(self, day: Day) -> None:
        wake(self.seen, day)
        for candidate in day.arrived:
            self.solved[candidate]["level"] = 0.0

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        _all_indices(self, visit, out)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        level, is_exact = _level(self.seen.rounds[visit.query]), False
        for candidate in visit.candidates:
            if not self.solved[np.uint32(candidate)]["level"]:
                _solve(self, candidate, level)
        while not is_exact:
            for place in range(len(visit.candidates)):
                last = self.solved[np.uint32(visit.candidates[place])]
                self.top.scores[place] = last["index"] + last["slope"] * (level - last["level"])
            show_top(self.top, self.top.scores, visit, slate, key)
            is_exact = True
            for candidate in slate:
                if self.solved[np.uint32(candidate)]["level"] != level:
                    _solve(self, candidate, level)
                    is_exact = False

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        _all_indices(self, visit, self.top.scores)
        return top_propensities(self.top.scores, visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        for slot in range(take_in(self.seen, visit, slate, rewards)):
            self.solved[np.uint32(slate[slot])]["level"] = 0.0


@kernel
def _level(visit: float) -> float:
    """ln t + 3 ln ln t, which the first two visits take at 3."""
    logarithm = math.log(max(visit, 3.0))
    return logarithm + 3 * math.log(logarithm)


@kernel
def _all_indices(policy: KlBounds, visit: Visit, out: Reals) -> None:
    level = _level(policy.seen.rounds[visit.query])
    for place in range(len(visit.candidates)):
        _solve(policy, visit.candidates[place], level)
        out[place] = policy.solved[visit.candidates[place]]["index"]


@cold_kernel
def _solve(policy: KlBounds, candidate: int, level: float) -> None:
    item, solved = policy.seen.items[np.uint32(candidate)], policy.solved[np.uint32(candidate)]
    mean, index, slope = item["mean"], UNSEEN, 0.0
    if item["examined"]:
        index = kl_bound(min(mean, 1.0), level * item["per_examined"])
        slope = index * (1 - index) / max(index - mean, 1e-300) * item["per_examined"]
    solved["level"], solved["index"], solved["slope"] = level, index, slope * (1 + 1e-6)


@kernel
def kl_bound(mean: float, divergence: float) -> float:
    """The highest chance whose Bernoulli distribution lies within this Kullback-Leibler divergence."""
    if mean <= 0 or mean >= 1:
        return 1 - (1 - mean) * math.exp(-divergence)
    rest = 1 - mean
    bound = mean + math.sqrt(2 * mean * rest * divergence) + 2 / 3 * max(rest - mean, 0.0) * divergence
    if divergence > 0.1 * rest:  # the series fails, and this lies just above the answer
        bound = min(bound, 1 - rest * math.exp((mean * math.log(mean) - divergence) / rest))
    for _ in range(30):
        room = 1 - bound
        if room < 1e-12:
            break
        excess = mean * math.log(mean / bound) + rest * math.log(rest / room) - divergence
        slope, bend = (bound - mean) / (bound * room), mean / (bound * bound) + rest / (room * room)
        step = excess / max(slope - excess * bend / (2 * slope), slope / 2)
        bound = min(bound - step, 1 - room / 10)
        if abs(step) < _TOLERANCE * min(bound - mean, room):
            break
    return bound


class CascadeKlUcbSettings(BanditSettings):
    """The top items by the highest q with observations x KL(mean, q) <= ln t + 3 ln ln t, at visit t."""

    exact = True

    def ranker(self, stage: Deployment) -> KlBounds:
        briefing = stage.briefing
        return KlBounds(
            self.observations(briefing), np.zeros(briefing.candidates, _SOLVED), Top.over(briefing)
        )


SETTINGS = CascadeKlUcbSettings
