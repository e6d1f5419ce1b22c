"""The click chain model: reading on after a click depends on the item's attraction (Guo et al., 2009)."""

import numpy as np

from slatelab.clicks.chain import Chain
from slatelab.clicks.contract import ClickSettings
from slatelab.clicks.fitting.chains import ChainFamily
from slatelab.clicks.fitting.pages import Pages
from slatelab.settings import Assumption, Probability


class ClickChainSettings(ClickSettings):
    """Users read from the top. After a click, the item's attraction blends two chances of going on."""

    after_skip: Probability = 0.9
    """The chance of reading on after a skip."""
    after_dull: Probability = 0.6
    """The chance of reading on after a click on an item of attraction 0."""
    after_keen: Probability = 0.3
    """The chance of reading on after a click on an item of attraction 1."""

    def state(self, slots: int, candidates: int, rng: np.random.Generator) -> Chain:
        return Chain.of(slots, self.after_skip, self.after_dull, self.after_keen)

    def assumption(self) -> Assumption:
        return Assumption(
            f"Users read from the top. They go on with probability {self.after_skip:g} after a skip, and "
            f"from {self.after_dull:g} to {self.after_keen:g} after a click, as the item's attraction rises."
        )

    @staticmethod
    def family(pages: Pages) -> ChainFamily:
        names = ["after_skip", "after_dull", "after_keen"]
        return ChainFamily(pages, names, lambda values: Chain.of(pages.slots, *values))


SETTINGS = ClickChainSettings
