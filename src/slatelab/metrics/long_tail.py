"""The long tail's share of what is shown (Abdollahpouri, Burke and Mobasher, 2019)."""

import numpy as np
from pydantic import Field

from slatelab.metrics.shown import ByPopularity
from slatelab.worlds.contract import Metric


class LongTailSettings(ByPopularity):
    """The share of impressions that go to items outside the head."""

    head: float = Field(0.2, gt=0, lt=1)
    """The head is this share of the items, the most popular. Ties share its last places."""

    meaning = Metric("long-tail share of what is shown")

    def values(self, popularity: np.ndarray) -> np.ndarray:
        _, level, tied = np.unique(popularity, return_inverse=True, return_counts=True)
        room = len(popularity) - np.ceil(self.head * len(popularity) - 1e-9) - (np.cumsum(tied) - tied)
        return (room / tied).clip(0, 1)[level]


SETTINGS = LongTailSettings
