"""Finds the peak of an Objective by EM, whose M step is a Newton step and whose iterates are extrapolated."""

from collections import deque
from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.family import expit
from slatelab.clicks.fitting.marginals import Moments
from slatelab.clicks.fitting.objective import Objective, Slope

MAX_ITERATIONS = 200
_TOLERANCE = 0.08  # the step that is left, in standard errors
_PATIENCE = 30  # after this many iterations, what still moves is a direction that the log leaves flat
_MEMORY = 6


class Solution(NamedTuple):
    parameters: np.ndarray
    point: np.ndarray  # by unit: where its evidence is measured
    iterations: int
    converged: bool


class Extrapolation:
    """Anderson's method: the mix of the last few steps that leaves the least still to move."""

    def __init__(self) -> None:
        self.steps: deque[np.ndarray] = deque(maxlen=_MEMORY)
        self.ends: deque[np.ndarray] = deque(maxlen=_MEMORY)

    def next(self, end: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Where to go after a plain step to `end`. `step` is that step in standard errors."""
        if self.steps and step @ step > 4 * (self.steps[-1] @ self.steps[-1]):
            self.steps.clear()
            self.ends.clear()
        self.steps.append(step)
        self.ends.append(end)
        products = np.array([[one @ other for one in self.steps] for other in self.steps])
        products += np.diag(1e-8 * products.diagonal() + 1e-30)
        mix = np.linalg.solve(products, np.ones(len(products)))
        leap = sum(share * past for share, past in zip(mix / mix.sum(), self.ends, strict=True)) - end
        return end + leap / max(1.0, np.abs(leap).max())


def solve(objective: Objective) -> tuple[Solution, Moments]:
    parameters, point, history = objective.first_guess, objective.first_point, Extrapolation()
    reach, last_move = 0.8, 0 * parameters
    for iteration in range(1, MAX_ITERATIONS + 1):
        slope = objective.slope(parameters, point)
        root = _square_root(slope.information)
        step = np.linalg.solve(root, slope.gradient)
        move = np.linalg.solve(root.T, step)
        end, steps = _unit_steps(slope, point) if objective.family.coupled else (move[:0], move[:0])
        tolerance = _TOLERANCE if iteration <= _PATIENCE else 2 * _TOLERANCE
        if step @ step < tolerance**2 and 10 * steps @ steps <= tolerance**2 * len(steps):
            return Solution(parameters, point, iteration, True), slope.expectation.moments
        if np.abs(move).max() > reach:  # too far out for a straight line to hold
            reach *= 0.5 if slope.gradient @ last_move < 0 else 1
            last_move, history = move * reach / np.abs(move).max(), Extrapolation()
            parameters, point = parameters + last_move, slope.expectation.point
            continue
        mixed = history.next(np.concatenate([parameters + move, end]), np.concatenate([step, steps]))
        parameters = mixed[: len(move)]
        point = expit(mixed[len(move) :]) if len(end) else slope.expectation.point
    slope = objective.slope(parameters, point)
    return Solution(parameters, point, MAX_ITERATIONS, False), slope.expectation.moments


def settle(objective: Objective, parameters: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, Slope]:
    """The units' values, and the slope there, once they have followed a change of parameters."""
    history = Extrapolation()
    for _ in range(20):
        slope = objective.slope(parameters, point)
        end, steps = _unit_steps(slope, point)
        if steps @ steps < (1e-2 if objective.family.coupled else len(steps)):
            break
        point = expit(history.next(end, steps))
    return point, slope


def _square_root(information: np.ndarray) -> np.ndarray:
    """R with R R' = information, where rounding may have left that not quite positive."""
    scale = np.sqrt(np.abs(information.diagonal()))
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    return scale[:, None] * (vectors * np.sqrt(np.maximum(np.abs(values), 1e-12))) @ vectors.T


def _unit_steps(slope: Slope, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moved = slope.expectation.point
    end = np.log(moved / (1 - moved))
    return end, (end - np.log(point / (1 - point))) / np.sqrt(slope.expectation.moments.logit_variance)
