"""Thompson's propensities by importance sampling, which needs few draws even for a rare item.

Given the other items' draws, an item takes a position if its own falls in a gap between two of them.
The gap's width times the item's density at a random point of it estimates that chance. Where that could
exceed 1, the item's own draw decides. The shown slate's draws count among the others, and that makes the
inverse of each estimate unbiased (Midzuno, 1951; Murthy, 1957).
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Ids, Policy, Reals, Visit, select
from slatelab.engine.kernels import kernel
from slatelab.engine.ordering import holds
from slatelab.engine.random import Key, child, uniform
from slatelab.policies.items.sampler import Sampler, draw_at, draw_under, set_normaliser

_SAVING = 5  # it needs this many times fewer draws than counting does
_ENOUGH = 0.02  # of an item's chances over the draws, without the largest
_PATIENCE = 1000  # the longest wait for that, over the usual number of draws


class Chances(NamedTuple):
    served: Sampler
    twin: Sampler  # makes the further draws
    key: Key
    draws: int
    top: Ids  # scratch: a slate and its runner-up,
    values: Reals  # and their draws; 0 where there is no runner-up
    sums: Reals  # scratch, by slot, like the next
    largest: Reals

    @staticmethod
    def of(served: Sampler, twin: Sampler, key: Key, draws: int, slots: int) -> "Chances":
        top = np.zeros(slots + 1, np.int32)
        return Chances(served, twin, key, -(-draws // _SAVING), top, *np.zeros((3, slots + 1)))

    def estimate(self, policy: Policy, visit: Visit, slate: Ids, out: Reals) -> None:
        """Follows the `select` that chose this slate."""
        key, top = child(self.key, visit.number), self.top[: min(len(slate) + 1, len(visit.candidates))]
        for slot in range(len(slate)):
            top[slot], self.values[slot] = slate[slot], draw_at(self.served, slot)
            out[slot] = self.sums[slot] = self.largest[slot] = 0.0
        self.values[len(slate)] = _runner_up(self, visit, slate, child(key, 0))
        taken, missing = 0, len(slate)
        while missing:
            if taken:
                select(self.twin, visit, top, child(key, 2 * taken))
                for slot in range(len(top)):
                    self.values[slot] = draw_at(self.twin, slot)
            for slot in range(len(slate)):
                if not out[slot]:
                    chance = _chance(
                        self, slate[slot], slot, child(child(key, 2 * taken + 1), slot), not taken
                    )
                    out[slot] = _add(self, slot, chance, taken)
                    missing -= out[slot] > 0
            taken += 1


@kernel
def _add(chances: Chances, slot: int, chance: float, taken: int) -> float:
    """The estimate, or 0 while it rests on one draw. The draw that ends a wait would bias it."""
    before = chances.sums[slot]
    chances.sums[slot], chances.largest[slot] = before + chance, max(chances.largest[slot], chance)
    enough = chances.sums[slot] - chances.largest[slot] >= _ENOUGH or taken == _PATIENCE * chances.draws
    if taken < chances.draws or not enough:
        return 0.0
    mean = before / taken if taken > chances.draws else chances.sums[slot] / (taken + 1)
    return max(mean, 1e-300)


@kernel
def _runner_up(chances: Chances, visit: Visit, slate: Ids, key: Key) -> float:
    """The best draw of the items that the slate left out, given that it did."""
    last, best = chances.values[len(slate) - 1], 0.0
    for item in visit.candidates:
        if not holds(slate, len(slate), item):
            best = max(best, draw_under(chances.twin, item, (1 - last) / last, child(key, item)))
    return best / (1 + best)


@kernel
def _chance(chances: Chances, item: int, slot: int, key: Key, shown: bool) -> float:
    arm, values = chances.twin.arms[item], chances.values
    high = values[slot - 1 + holds(chances.top, slot, item)] if slot else 1.0
    low = values[slot + holds(chances.top, slot + 1, item)]
    set_normaliser(arm)
    mode = (arm["a"] - 1) / max(arm["a"] + arm["b"] - 2, 1e-300)
    if (high - low) * _density(arm, min(max(mode, low), high)) > 1:
        return 1.0 if chances.top[slot] == item else 0.0
    return (high - low) * _density(arm, values[slot] if shown else low + uniform(key) * (high - low))


@kernel
def _density(arm: np.void, x: float) -> float:
    log_height = (arm["a"] - 1) * math.log(max(x, 1e-300)) + (arm["b"] - 1) * math.log(max(1 - x, 1e-300))
    return arm["factor"] * math.exp(log_height + arm["exponent"])
