"""Each item's exact propensity at each position, when slates are drawn by weight without replacement.

Such a slate is the finishing order of a race in which an item arrives after an exponential time at
the rate of its weight. An item takes position k if it arrives when just k others have, so its propensity
is one integral over time. The trapezoid rule on a stretched clock gives it to about 1e-9.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import compiled, kernel

_DAWN = -3.2  # where the stretched clock starts: a time of 1e-12
_NEGLIGIBLE = 1e-12


class _Sweep(NamedTuple):
    """What is known of the items on one side of each item, at one time. Both are (items + 1, slots + 1)."""

    arrived: np.ndarray  # the chance that this many of them have arrived
    payoff: np.ndarray  # the gain from one of them arriving now, given how many other items have arrived


class _Race(NamedTuple):
    starts: np.ndarray  # the items of each race
    weight: np.ndarray  # positive; they sum to 1 in each race
    gain: np.ndarray  # (items, slots): what an item at a position is worth; no rows if no gradient is wanted
    step: float
    waiting: np.ndarray  # by item of one race: the chance that it has not arrived
    density: np.ndarray  # likewise: the chance that it arrives in this step
    before: _Sweep
    after: _Sweep


def position_propensities(
    starts: np.ndarray, weight: np.ndarray, slots: int, roughness: float = 1.0
) -> np.ndarray:
    """(items, slots). Each run of items from `starts` is a race of its own, with weights that sum to 1."""
    if slots == 1:
        return weight[:, None]
    propensities = np.zeros((len(weight), slots))
    _integrate(_race(starts, weight, propensities[:0], roughness), propensities, np.zeros(0))
    return propensities


def gain_gradient(
    starts: np.ndarray, weight: np.ndarray, gain: np.ndarray, roughness: float = 1.0
) -> np.ndarray:
    """The gradient of `(gain * position_propensities).sum()` with respect to the log weights."""
    if gain.shape[1] == 1:
        race = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        return weight * (gain[:, 0] - np.bincount(race, weight * gain[:, 0])[race])
    gradient = np.zeros(len(weight))
    _integrate(_race(starts, weight, gain, roughness), np.zeros_like(gain[:0]), gradient)
    return gradient


def _race(starts: np.ndarray, weight: np.ndarray, gain: np.ndarray, roughness: float) -> _Race:
    longest, slots = int(np.diff(starts).max(initial=0)), gain.shape[1]
    before, after = (_Sweep(*np.zeros((2, longest + 1, slots + 1))) for _ in range(2))
    step = roughness * min(0.3, 0.7 / math.sqrt(slots))
    return _Race(
        starts.astype(np.int64), weight, gain, step, np.zeros(longest), np.zeros(longest), before, after
    )


@compiled
def _integrate(race: _Race, propensities: np.ndarray, gradient: np.ndarray) -> None:
    for number in range(len(race.starts) - 1):
        first, last = race.starts[number], race.starts[number + 1]
        weight, gain, count = race.weight[first:last], race.gain[first:last], last - first
        slots = min(race.gain.shape[1], count)
        clock, unfilled = _DAWN, 1.0
        while unfilled > _NEGLIGIBLE and clock < 700:
            time, stretch = math.exp(clock - math.exp(-clock)), race.step * (1 + math.exp(-clock))
            for item in range(count):
                race.waiting[item] = math.exp(-weight[item] * time)
                race.density[item] = weight[item] * time * race.waiting[item] * stretch
            _sweep(race, race.before, gain, count, slots, False)
            _sweep(race, race.after, gain, count, slots, True)
            for item in range(count):
                others_before, others_after = race.before.arrived[item], race.after.arrived[count - 1 - item]
                if len(gradient):
                    hurry = weight[item] * time
                    own = _worth(gain[item], others_before, others_after, slots)
                    crowding = _shift(race.before.payoff[item], others_after, slots) + _shift(
                        race.after.payoff[count - 1 - item], others_before, slots
                    )
                    gradient[first + item] += race.density[item] * ((1 - hurry) * own + crowding / stretch)
                else:
                    for slot in range(slots):
                        propensities[first + item, slot] += race.density[item] * _together(
                            others_before, others_after, slot
                        )
            unfilled = 0.0
            for slot in range(slots):
                unfilled += race.before.arrived[count, slot]
            clock += race.step


@kernel
def _sweep(race: _Race, sweep: _Sweep, gain: np.ndarray, count: int, slots: int, backwards: bool) -> None:
    """Take in the items one at a time, from one end."""
    arrived, payoff = sweep
    arrived[0, 0] = 1.0
    for taken in range(count):
        item = count - 1 - taken if backwards else taken
        waiting = race.waiting[item]
        arrived[taken + 1, 0] = waiting * arrived[taken, 0]
        for k in range(1, slots):
            arrived[taken + 1, k] = waiting * arrived[taken, k] + (1 - waiting) * arrived[taken, k - 1]
        if len(gain):
            payoff[taken + 1, slots] = 0.0
            for others in range(slots):
                own = 0.0
                for k in range(slots - others):
                    own += gain[item, others + k] * arrived[taken, k]
                earlier = waiting * payoff[taken, others] + (1 - waiting) * payoff[taken, others + 1]
                payoff[taken + 1, others] = earlier + race.density[item] * own


@kernel
def _together(left: np.ndarray, right: np.ndarray, count: int) -> float:
    """The chance that two independent counts sum to `count`."""
    chance = 0.0
    for k in range(count + 1):
        chance += left[k] * right[count - k]
    return chance


@kernel
def _worth(gain: np.ndarray, left: np.ndarray, right: np.ndarray, slots: int) -> float:
    """What an item gains by arriving now."""
    worth = 0.0
    for slot in range(slots):
        worth += gain[slot] * _together(left, right, slot)
    return worth


@kernel
def _shift(payoff: np.ndarray, arrived: np.ndarray, slots: int) -> float:
    """What one side gains when one more item has arrived ahead of it."""
    change = 0.0
    for k in range(slots):
        change += arrived[k] * (payoff[k + 1] - payoff[k])
    return change
