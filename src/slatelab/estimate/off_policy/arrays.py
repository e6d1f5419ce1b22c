"""Off-policy evaluation on plain arrays: one action a row, with the caller's own reward model."""

import math

import numpy as np
from numpy.typing import ArrayLike

from slatelab.engine.kernels import compiled, vector_kernel
from slatelab.errors import InputError
from slatelab.estimate.off_policy.evaluation import Evaluation, judge, standard_estimates
from slatelab.estimate.off_policy.importance import Predictions, Rows
from slatelab.stats.statistic import Units

_ROUNDING = 1e-4  # how far a row of probabilities may be from summing to 1


def evaluate_arrays(
    *,
    action: ArrayLike,
    reward: ArrayLike,
    propensity: ArrayLike,
    target: ArrayLike,
    predicted: ArrayLike | None = None,
    user: ArrayLike | None = None,
    clip: float | None = None,
) -> Evaluation:
    """IPS, clipped IPS, SNIPS and, with `predicted`, the direct method and DR.

    `action` (from 0), `reward`, `propensity` and `user` have one value a row. `target` holds each
    action's probability and `predicted` its expected reward, as (rows, actions) or, where all rows are
    alike, (actions,). Fit `predicted` on other rows than these. Neither array is copied.
    """
    actions = _numbers("action", action)
    count = len(actions) if actions.ndim == 1 else 0
    if not count or actions.dtype.kind not in "iu":
        raise InputError("action must hold one whole number for each row, and at least one row")
    rewards, propensities = _column("reward", reward, count), _column("propensity", propensity, count)
    probabilities = _table("target", target, count)
    width = probabilities.shape[1]
    model = np.zeros((1, width)) if predicted is None else _table("predicted", predicted, count)
    if model.shape[1] != width:
        raise InputError(f"predicted has {model.shape[1]} actions and target has {width}; make them agree")
    _require("action", actions, (actions >= 0) & (actions < width), f"from 0 to {width - 1}")
    _require("reward", rewards, np.isfinite(rewards), "a finite number")
    _require(
        "propensity", propensities, (propensities >= 1e-100) & (propensities <= 1), "above 0 and at most 1"
    )
    if clip is not None and not clip > 0:
        raise InputError(f"clip is {clip}; it must be above 0")

    chosen, predictions = np.empty(count), Predictions(np.empty(count), np.empty(count))
    bad = _gather(actions, probabilities, model, chosen, predictions.shown, predictions.target)
    if bad >= 0:
        raise InputError(
            f"row {bad + 1}: target must hold probabilities that sum to 1, and predicted finite numbers"
        )
    rows = Rows(_units(user, count), rewards, chosen / propensities)
    overlap = rows.overlap()
    return judge(
        rows, overlap, standard_estimates(rows, overlap, None if predicted is None else predictions, clip)
    )


@compiled
def _gather(
    action: np.ndarray,
    target: np.ndarray,
    model: np.ndarray,
    chosen: np.ndarray,
    shown: np.ndarray,
    expected: np.ndarray,
) -> int:
    """Read the two wide arrays in one pass. Returns the first impossible row, or -1."""
    for row in range(len(action)):
        probabilities, predicted = target[min(row, len(target) - 1)], model[min(row, len(model) - 1)]
        fault, expected[row] = _expectation(probabilities, predicted)
        if not (fault <= _ROUNDING and math.isfinite(expected[row])):
            return row
        chosen[row], shown[row] = probabilities[action[row]], predicted[action[row]]
    return -1


@vector_kernel
def _expectation(probabilities: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """How far the probabilities are from being a distribution, and the mean of the values under them."""
    total = size = mean = 0.0
    for action in range(len(probabilities)):
        total += probabilities[action]
        size += abs(probabilities[action])
        mean += probabilities[action] * values[action]
    return abs(total - 1) + (size - total), mean


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers, not {array.dtype}")
    return array


def _column(name: str, values: ArrayLike, count: int) -> np.ndarray:
    array = _numbers(name, values).astype(float, copy=False)
    if array.shape != (count,):
        raise InputError(f"{name} has shape {array.shape}; give one value for each of the {count} rows")
    return array


def _table(name: str, values: ArrayLike, count: int) -> np.ndarray:
    array = np.atleast_2d(_numbers(name, values))
    if array.ndim != 2 or len(array) not in (1, count):
        raise InputError(f"{name} has shape {array.shape}; give ({count}, actions) or (actions,)")
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _require(name: str, values: np.ndarray, good: np.ndarray, rule: str) -> None:
    if not good.all():
        row = int(good.argmin())
        raise InputError(f"row {row + 1}: {name} is {values[row]}; it must be {rule}")


def _units(user: ArrayLike | None, count: int) -> Units:
    if user is None:
        return Units("row", None, np.ones(count))
    import pandas as pd

    users = np.asarray(user)
    if users.shape != (count,):
        raise InputError(f"user has shape {users.shape}; give one value for each of the {count} rows")
    codes = pd.factorize(users)[0]
    _require("user", users, codes >= 0, "given")
    return Units.of(np.ones(count, np.int64), codes)
