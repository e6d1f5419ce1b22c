"""The position-based model: each position is examined independently, with its own probability."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.clicks.contract import ClickSettings, by_position
from slatelab.clicks.fitting.family import Family
from slatelab.clicks.fitting.pages import Pages, bands
from slatelab.clicks.fitting.tables import ExaminationFamily, curve_prior
from slatelab.clicks.state import ClickModel
from slatelab.engine.contract import Page
from slatelab.engine.kernels import inlined
from slatelab.engine.random import Key, child, uniform
from slatelab.settings import Assumption, Probability


@inlined
class PositionBased(NamedTuple):
    examination: np.ndarray  # by position

    def browse(self, page: Page, key: Key) -> None:
        for slot in range(len(page.slate)):
            page.rewards[slot] = uniform(child(key, slot)) < self.examination[slot] * page.attraction[slot]

    def attend(self, page: Page) -> None:
        for slot in range(len(page.slate)):
            page.attention[slot] = self.examination[slot]


def power_curve(slots: int, steepness: float) -> np.ndarray:
    """p^-steepness for positions p from 1."""
    return np.arange(1.0, slots + 1) ** -steepness


class PositionBasedSettings(ClickSettings):
    """Each position is examined independently."""

    steepness: float = Field(1.0, ge=0)
    """Position p is examined with probability p^-steepness."""
    examination: list[Probability] | None = None
    """One probability for each position, in place of `steepness`."""

    def state(self, slots: int, candidates: int, rng: np.random.Generator) -> ClickModel:
        return PositionBased(self.curve(slots))

    def curve(self, slots: int) -> np.ndarray:
        if self.examination is None:
            return power_curve(slots, self.steepness)
        return by_position("examination", self.examination, slots)

    def assumption(self) -> Assumption:
        curve = f"p^-{self.steepness:g}" if self.examination is None else str(self.examination)
        return Assumption(f"Position p is examined with probability {curve}, whatever else is on the page.")

    @staticmethod
    def family(pages: Pages) -> Family:
        band, first = bands(pages.slots, exact=100)
        counts = (
            pages.by_position if len(first) == pages.slots else pages.count(band[pages.position], len(first))
        )
        return ExaminationFamily(
            counts, *curve_prior(first), lambda examination: PositionBased(examination[band])
        )


SETTINGS = PositionBasedSettings
