"""The dependent click model: after a click, reading on depends on the position (Guo et al., 2009)."""

import numpy as np

from slatelab.clicks.chain import Chain
from slatelab.clicks.contract import ClickSettings, by_position
from slatelab.clicks.fitting.chains import ChainFamily
from slatelab.clicks.fitting.pages import Pages, bands
from slatelab.settings import Assumption, Probability


class DependentSettings(ClickSettings):
    """Users read from the top, and can stop only after a click."""

    after_click: Probability | list[Probability] = 0.5
    """The chance of reading on after a click: one number, or one for each position."""

    def state(self, slots: int, candidates: int, rng: np.random.Generator) -> Chain:
        return Chain.of(slots, skip=1.0, dull=by_position("after_click", self.after_click, slots))

    def assumption(self) -> Assumption:
        return Assumption(
            f"Users read from the top, and go on after a click with probability {self.after_click}."
        )

    @staticmethod
    def family(pages: Pages) -> ChainFamily:
        band, first = bands(pages.slots, exact=24)
        names = [f"after_click_{position + 1}" for position in first]
        return ChainFamily(pages, names, lambda values: Chain.of(pages.slots, skip=1.0, dull=values[band]))


SETTINGS = DependentSettings
