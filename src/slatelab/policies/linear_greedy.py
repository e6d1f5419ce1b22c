"""Epsilon-greedy over items, or over the storefront's templates."""

from slatelab.policies.linear.settings import FlatBandit, Greedy
from slatelab.settings import Probability


class LinearGreedySettings(FlatBandit, Greedy):
    """Shows what has the highest predicted reward, or with chance epsilon a random slate."""

    epsilon: Probability = 0.05
    """The chance of a uniformly random choice."""


SETTINGS = LinearGreedySettings
