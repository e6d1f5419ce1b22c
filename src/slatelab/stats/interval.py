"""An estimate with its interval."""

import math
from typing import Any, NamedTuple

import numpy as np

_NORMAL_QUANTILE = 1.959963984540054  # at 97.5%


class Interval(NamedTuple):
    """Numbers, or arrays of them. A part that the data cannot give is NaN, or None where made by `of`."""

    mean: Any = None
    low: Any = None
    high: Any = None

    @staticmethod
    def of(*parts: float | None) -> "Interval":
        """As a user's result holds it: Python's own numbers, and None for what is not finite."""
        return Interval(*(float(p) if p is not None and math.isfinite(p) else None for p in parts))

    @staticmethod
    def of_share(successes: float, trials: float) -> "Interval":
        """Wilson's 95% interval. A trial may be a success in part."""
        if not trials:
            return UNKNOWN
        share, weight = successes / trials, _NORMAL_QUANTILE**2 / trials
        centre = (share + weight / 2) / (1 + weight)
        reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
        return Interval(share, min(max(centre - reach, 0.0), share), max(min(centre + reach, 1.0), share))

    @staticmethod
    def stacked(intervals: "list[Interval]") -> "Interval":
        """One whose parts are flat arrays of theirs, with NaN for None."""
        return Interval(*np.hstack([np.array(one, float).reshape(3, -1) for one in intervals]))

    @property
    def reach(self) -> Any:
        """The longer of its two sides, since the other may be cut off at what is possible."""
        return np.maximum(self.high - self.mean, self.mean - self.low)

    def times(self, factor: float) -> "Interval":
        ends = (self.low * factor, self.high * factor)
        return Interval(self.mean * factor, *(ends if factor >= 0 else ends[::-1]))

    def at(self, index: int | np.ndarray) -> "Interval":
        return Interval(*(part[index] for part in self))


UNKNOWN = Interval(math.nan, math.nan, math.nan)
