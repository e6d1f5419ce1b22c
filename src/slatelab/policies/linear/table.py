"""Compiled passes of a linear policy over rows of arrays."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Page, Reals, Visit, plain_visit
from slatelab.engine.kernels import compiled
from slatelab.engine.random import Key, child
from slatelab.policies.linear.bandit import choose, reinforce, see, unit_of_width
from slatelab.policies.linear.policy import Linear
from slatelab.policies.linear.ridge import mean, variance


class KnownRewards(NamedTuple):
    """A world of one day whose visits are rows, with the reward of every arm given."""

    contexts: np.ndarray  # (rounds, features)
    rewards: np.ndarray  # (rounds, arms)
    arms: np.ndarray  # int32: 0, 1, 2, ...
    chosen: np.ndarray  # (rounds,), filled in

    def open_day(self, day: int) -> Day:
        return Day(day, len(self.contexts), self.arms[:0], self.arms[:0])

    def arrive(self, number: int, day: int, turn: int) -> Visit:
        return plain_visit(number, day, 0, 1, self.arms, self.contexts[turn])

    def respond(self, visit: Visit, page: Page, outcomes: Reals) -> int:
        self.chosen[visit.number] = page.slate[0]
        page.rewards[0] = self.rewards[visit.number, page.slate[0]]
        return 1

    def prepare(self, visit: int) -> int:
        return len(self.contexts)


@compiled
def select_rows(policy: Linear, contexts: np.ndarray, key: Key, first: int, chosen: np.ndarray) -> None:
    """Fill `chosen` (rows, draws) with independent choices, numbered from `first`."""
    for row in range(len(contexts)):
        see(policy.bandit, contexts[row], policy.columns)
        for draw in range(chosen.shape[1]):
            number = first + row * chosen.shape[1] + draw
            chosen[row, draw] = choose(policy.bandit, policy.arms, child(key, number))


@compiled
def update_rows(policy: Linear, contexts: np.ndarray, arms: np.ndarray, rewards: np.ndarray) -> None:
    for row in range(len(contexts)):
        see(policy.bandit, contexts[row], policy.columns)
        reinforce(policy.bandit, arms[row], rewards[row])


@compiled
def predict_rows(policy: Linear, contexts: np.ndarray, means: np.ndarray, errors: np.ndarray) -> None:
    bandit = policy.bandit
    for row in range(len(contexts)):
        see(bandit, contexts[row], policy.columns)
        for arm in policy.arms:
            means[row, arm] = mean(bandit.ridge, arm)
            errors[row, arm] = unit_of_width(bandit) * math.sqrt(variance(bandit.ridge, arm))
