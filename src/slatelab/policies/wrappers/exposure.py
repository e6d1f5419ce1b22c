"""Fairness of exposure: a linear program, and slates that realise it (Singh and Joachims, 2018)."""

import numpy as np

from slatelab.errors import RunError

_ROUNDING = 1e-7


def fair_positions(
    merit: np.ndarray, attention: np.ndarray, group: np.ndarray, due: np.ndarray
) -> np.ndarray:
    """(items, slots): each item's chance of each position, for the most expected clicks.

    Group g gets at least the share `due[g]` of all attention. Where no slates can give that, every group
    gets the same fraction of its due, the largest that is possible.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import csc_array

    items, slots, groups = len(merit), len(attention), len(due)
    attention = attention / attention.sum()
    item, slot = np.divmod(cell := np.arange(items * slots), slots)
    # The rows: each slot is filled, each item is shown once at most, and each group has its exposure.
    # The last variable is the fraction of their due that the groups get.
    rows = np.concatenate(
        [slot, slots + item, slots + items + group[item], slots + items + np.arange(groups)]
    )
    columns = np.concatenate([cell, cell, cell, np.full(groups, len(cell))])
    matrix = csc_array((np.concatenate([np.ones(2 * len(cell)), attention[slot], -due]), (rows, columns)))
    low = np.concatenate([np.ones(slots), np.zeros(items + groups)])
    high = np.concatenate([np.ones(slots + items), np.full(groups, np.inf)])
    gains = np.append(np.outer(merit / merit.max(), attention), 1e4)
    solution = milp(
        -gains,
        constraints=LinearConstraint(matrix, low, high),
        bounds=Bounds(0, 1),
        options={"presolve": False},
    )
    if not solution.success:
        raise RunError(f"the linear program for fair exposure failed: {solution.message}")
    return solution.x[:-1].reshape(items, slots)


def decompose(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slates (terms, slots), and the weights that mix them to `positions` (Birkhoff and von Neumann)."""
    from scipy.optimize import linear_sum_assignment

    items, slots = positions.shape
    # Further positions, which nobody sees, make the matrix square. The items' slack fills them in turn.
    filled = np.append(0, np.cumsum(1 - positions.sum(axis=1)))
    unseen = np.diff((filled[:, None] - np.arange(items - slots)).clip(0, 1), axis=0)
    left, every = np.hstack([positions, unseen]).T.copy(), np.arange(items)
    slates: list[np.ndarray] = []
    weights: list[float] = []
    while True:
        order = linear_sum_assignment(np.where(left > _ROUNDING, left, -items), maximize=True)[1]
        if (weight := left[every, order].min()) <= _ROUNDING:
            return np.array(slates), np.array(weights) / sum(weights)
        left[every, order] -= weight
        slates.append(order[:slots])
        weights.append(weight)
