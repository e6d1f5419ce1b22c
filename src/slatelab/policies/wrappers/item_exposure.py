"""Fair exposure where each item is its own group, which needs no linear program.

The exposures that slates can give form a polymatroid's base, on which the greedy choice is best (Edmonds,
1970). Giving them is scheduling on machines of different speeds (Gonzalez and Sahni, 1978).
"""

from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import compiled, kernel

_ROUNDING = 1e-12


class _Schedule(NamedTuple):
    """A lottery over slates. A lane holds one position in each slate; items use up lanes."""

    speeds: np.ndarray  # by position: its share of attention, and 0 for those past the slate
    capacity: np.ndarray  # by lane, falling: its exposure
    position: np.ndarray  # (lanes, slates)
    shares: np.ndarray  # by slate
    placed: np.ndarray  # (slates, positions): items


def fair_lottery(merit: np.ndarray, attention: np.ndarray, due: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slates and their chances, as `decompose` would give them for `fair_positions`."""
    items, slots = len(merit), len(attention)
    speeds = np.zeros(items)
    speeds[:slots] = attention / attention.sum()
    fastest, neediest = np.argsort(-speeds, kind="stable"), np.argsort(-due, kind="stable")
    most = speeds[fastest].cumsum()
    exposure = due / max((due[neediest].cumsum() / most).max(), 1.0)
    _raise_best_first(np.argsort(-merit, kind="stable"), most, exposure, neediest)
    position, shares, placed = (
        np.zeros((items, items), np.int64),
        np.zeros(items),
        np.zeros((items, items), np.int64),
    )
    position[:, 0], shares[0] = fastest, 1.0
    _place(_Schedule(speeds, speeds[fastest], position, shares, placed), neediest, exposure)
    kept = shares > _ROUNDING
    return placed[kept, :slots], shares[kept] / shares[kept].sum()


@compiled
def _raise_best_first(best: np.ndarray, most: np.ndarray, exposure: np.ndarray, order: np.ndarray) -> None:
    """No k items may have more than `most[k - 1]`. `order` stays sorted by falling exposure."""
    for item in best:
        limit, others, count, at = most[0], 0.0, 0, 0
        for place in range(len(order)):
            if order[place] == item:
                at = place
            else:
                others, count = others + exposure[order[place]], count + 1
                limit = min(limit, most[count] - others)
        exposure[item] = max(exposure[item], limit)
        while at and exposure[order[at - 1]] < exposure[item]:
            order[at], order[at - 1], at = order[at - 1], item, at - 1


@compiled
def _place(plan: _Schedule, order: np.ndarray, exposure: np.ndarray) -> None:
    """Each item takes a part of the two lanes around its exposure, and what is left of them becomes one."""
    for done in range(len(order)):
        item, lanes, lane, slates = order[done], len(order) - done, 0, done + 1
        while lane + 2 < lanes and plan.capacity[lane + 1] >= exposure[item]:
            lane += 1
        if lanes > 1:
            _trade(plan, lane, exposure[item], slates, lanes)
            plan.capacity[lane] += plan.capacity[lane + 1] - exposure[item]
            lane, slates = lane + 1, slates + 1
        for slate in range(slates):
            plan.placed[slate, plan.position[lane, slate]] = item
        for later in range(lane, lanes - 1):
            plan.capacity[later] = plan.capacity[later + 1]
            _copy(plan.position[later + 1][:slates], plan.position[later])


@kernel
def _trade(plan: _Schedule, lane: int, wanted: float, slates: int, lanes: int) -> None:
    """The next lane swaps positions with this one until it has the wanted exposure. That splits one slate."""
    upper, lower, lacking = plan.position[lane], plan.position[lane + 1], wanted - plan.capacity[lane + 1]
    for slate in range(slates):
        gain = plan.shares[slate] * (plan.speeds[upper[slate]] - plan.speeds[lower[slate]])
        is_last = gain >= lacking or lacking <= 0 or slate == slates - 1
        if is_last:
            part = min(max(lacking, 0.0) / max(gain, 1e-300), 1.0)
            plan.shares[slates], plan.shares[slate] = (
                (1 - part) * plan.shares[slate],
                part * plan.shares[slate],
            )
            _copy(plan.placed[slate], plan.placed[slates])
            for other in range(lanes):
                plan.position[other, slates] = plan.position[other, slate]
        upper[slate], lower[slate], lacking = lower[slate], upper[slate], lacking - gain
        if is_last:
            break


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]
