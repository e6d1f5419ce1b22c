"""Average recommendation popularity (Abdollahpouri, Burke and Mobasher, 2019)."""

import numpy as np

from slatelab.metrics.shown import ByPopularity
from slatelab.worlds.contract import Metric


class PopularitySettings(ByPopularity):
    """The mean popularity of the items shown."""

    meaning = Metric("mean popularity of what is shown", higher_is_better=False)

    def values(self, popularity: np.ndarray) -> np.ndarray:
        return popularity


SETTINGS = PopularitySettings
