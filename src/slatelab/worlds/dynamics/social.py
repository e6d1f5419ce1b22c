"""Social influence: an item gains from the recent clicks of others."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.kernels import kernel
from slatelab.settings import Settings
from slatelab.worlds.dynamics.memory import fading

_SMALL = 1 / 32  # below this, four terms of its series give ln(1 - x) to eight places


class Social(NamedTuple):
    strength: float
    left: np.ndarray  # of a click, by its age


@kernel
def update_popularity(social: Social, items: np.ndarray) -> None:
    for number in range(len(items)):
        item = items[number]
        item["buzz"] = (item["buzz"] + item["clicks"]) * social.left[1]
        item["fame"], item["per_buzz"] = math.log(1 + item["buzz"]), 1 / (1 + item["buzz"])


@kernel
def appeal(social: Social, item: np.void) -> float:
    """The utility that others' clicks give this item, for the present visitor."""
    own = item["own_buzz"] * item["per_buzz"]
    if own > _SMALL:
        return social.strength * math.log(max(1 + item["buzz"] - item["own_buzz"], 1.0))
    return social.strength * (item["fame"] - own * (1 + own * (1 / 2 + own * (1 / 3 + own / 4))))


class SocialSettings(Settings):
    """`[world.dynamics.social]`: users like what others have clicked."""

    strength: float = Field(0.2, ge=0, le=100)
    """An item's utility rises by this times ln(1 + recent clicks by others), from the next day on."""
    half_life_days: float = Field(2.0, gt=0)
    """A click counts half as much after this many days."""

    def state(self, days: int) -> Social:
        return Social(self.strength, fading(self.half_life_days, days))

    def assumption(self) -> str:
        return (
            f"An item's utility rises by {self.strength:g} ln(1 + recent clicks by others), where a click "
            f"counts half after {self.half_life_days:g} days."
        )
