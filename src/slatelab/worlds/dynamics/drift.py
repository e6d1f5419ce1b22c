"""Drift: tastes and quality follow autoregressions that keep their variance, and clicks pull on tastes."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, normal
from slatelab.errors import InputError
from slatelab.settings import Probability, Settings
from slatelab.worlds.attraction import Traits
from slatelab.worlds.dynamics.catalogue import Catalogue

_WITHDRAWN = -1000.0  # the logit offset that leaves no attraction


class Drift(NamedTuple):
    first: Traits  # as the run began
    users: np.ndarray  # (seats, dimensions): today's vectors
    quality: np.ndarray  # today's, by candidate
    gain: np.ndarray  # by candidate: the utility that it has gained since the run began
    user_kept: float  # the correlation of one day with the next
    item_kept: float
    pull: float


@kernel
def drift_user(drift: Drift, seat: int, kept: float, key: Key) -> None:
    """With nothing kept, this draws a new user."""
    vector, fresh = drift.users[seat], math.sqrt(1 - kept * kept)
    for dimension in range(len(vector)):
        vector[dimension] = kept * vector[dimension] + fresh * normal(child(key, dimension))


@kernel
def drift_items(drift: Drift, catalogue: Catalogue, day: int, key: Key) -> None:
    """An item that is new today keeps nothing of the last one's quality."""
    first = drift.first
    usual = first.spread * math.sqrt(1 - drift.item_kept * drift.item_kept)
    for query in range(len(first.centre)):
        centre = first.centre[query]
        for candidate in range(catalogue.starts[query], catalogue.starts[query + 1]):
            is_new = catalogue.items[catalogue.item_of[candidate]]["born"] == day
            kept, fresh = (0.0, first.spread) if is_new else (drift.item_kept, usual)
            if kept < 1:
                noise = fresh * normal(child(key, candidate))
                drift.quality[candidate] = centre + kept * (drift.quality[candidate] - centre) + noise
            gain = drift.quality[candidate] - first.quality[candidate]
            drift.gain[candidate] = gain if catalogue.on_sale[candidate] else _WITHDRAWN


@kernel
def pull_user(drift: Drift, seat: int, candidate: int) -> None:
    vector = drift.users[seat]
    for dimension in range(len(vector)):
        vector[dimension] += drift.pull * (drift.first.items[candidate, dimension] - vector[dimension])


class DriftSettings(Settings):
    """`[world.dynamics.drift]`: tastes and quality change from day to day."""

    user_rate: Probability = 0.02
    """A user's vector correlates with yesterday's by 1 - user_rate. Where users have no vectors, as in a log
    world, it is each query's taste for its items that drifts."""
    item_rate: Probability = 0.02
    """An item's quality correlates with yesterday's by 1 - item_rate."""
    pull: Probability = 0.0
    """A click moves the user's vector this share of the way to the item's."""

    def state(self, first: Traits, seats: int) -> Drift:
        users, dimensions = first.users.shape
        if self.pull and not dimensions:
            raise InputError(
                "world.dynamics.drift.pull moves user vectors, and this world has none; remove it"
            )
        vectors = np.zeros((seats, dimensions))
        vectors[:users] = first.users
        user_kept, item_kept = 1 - self.user_rate, 1 - self.item_rate
        kept = (user_kept, item_kept) if dimensions else (1.0, user_kept * item_kept)
        return Drift(first, vectors, first.quality.copy(), np.zeros(len(first.quality)), *kept, self.pull)

    def assumption(self) -> str:
        pull = f" A click moves the user {self.pull:.1%} of the way to the item." if self.pull else ""
        return (
            f"From one day to the next, tastes correlate by {1 - self.user_rate:g} and item quality by "
            f"{1 - self.item_rate:g}. Both keep their variance.{pull}"
        )
