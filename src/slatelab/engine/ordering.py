"""Kernels on short lists: the best few of many values, and searches."""

import math

import numpy as np

from slatelab.engine.kernels import kernel


@kernel
def put_best_first(items: np.ndarray, values: np.ndarray, size: int, slate: np.ndarray) -> float:
    """Fill the slate with the best of the first `size` items, whose values are continuous and not kept.

    An item whose value is -inf is passed over. Returns the lowest value on the slate.
    """
    last, floor, filled = len(slate) - 1, -math.inf, 0
    for index in range(size):
        item, value = items[index], values[index]
        if value > floor:
            place, filled = min(filled, last), filled + 1
            while place > 0 and values[place - 1] < value:
                slate[place], values[place] = slate[place - 1], values[place - 1]
                place -= 1
            slate[place], values[place] = item, value
            if filled > last:
                floor = values[last]
    return floor


@kernel
def count_below(ordered: np.ndarray, value: int) -> int:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@kernel
def holds(slate: np.ndarray, filled: int, item: int) -> bool:
    """Whether the item is in the first `filled` slots."""
    found = False
    for slot in range(filled):
        found |= slate[slot] == item
    return found
