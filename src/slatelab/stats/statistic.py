"""Means, ratios and their 95% intervals, with each independent unit counted once."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from slatelab.stats.interval import Interval


@dataclass(frozen=True)
class Statistic:
    """A value, and what each unit adds to its error. Arithmetic on it is the delta method."""

    value: float
    influence: np.ndarray  # by unit; sums to 0
    borrowed: float = 0.0  # variance that comes from an estimated input, such as an examination curve

    def __truediv__(self, other: "Statistic") -> "Statistic":
        scale = 1 / other.value if other.value else math.nan
        ratio = self.value * scale
        influence = other.influence * -ratio
        influence += self.influence
        influence *= scale
        return Statistic(ratio, influence, self.borrowed * scale**2)

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(
            self.value - other.value, self.influence - other.influence, self.borrowed + other.borrowed
        )

    def lift_over(self, other: "Statistic") -> Interval:
        """The paired gain over the size of the other: 0.05 is +5%. There is none over what may be 0."""
        if other.value < 0 and (other.interval().high or 0) < 0:
            return ((self - other) / Statistic(-other.value, -other.influence)).interval()
        if other.value <= 0:
            return Interval()
        return Interval(*(None if part is None else part - 1 for part in (self / other).interval()))

    def interval(self, level: float = 0.95) -> Interval:
        """Student's interval, leaning toward the long tail that weighted clicks have.

        The lean is that of the ABC interval (DiCiccio and Efron, 1992). It is 0 for symmetric errors.
        """
        units, squares = len(self.influence), self.influence**2
        if units < 2:
            return Interval.of(self.value)
        total = float(squares.sum())
        variance = total * units / (units - 1) + self.borrowed
        lean = float(np.einsum("i,i", squares, self.influence)) / (6 * variance**1.5) if variance > 0 else 0.0
        quantile = float(stdtrit(units - 1, (1 + level) / 2))
        ends = (z / max(1 - lean * z, 0.5) ** 2 for z in (lean - quantile, lean + quantile))
        return Interval.of(self.value, *(self.value + end * math.sqrt(variance) for end in ends))


@dataclass(frozen=True)
class Units:
    """Which rows are not independent of each other: those of one user, or else of one page."""

    name: str  # "user", "page" or "row"
    of_row: np.ndarray | None  # None where every row is a unit
    pages: np.ndarray  # float64, by unit

    @staticmethod
    def of(lengths: np.ndarray, user: np.ndarray | None) -> "Units":
        """The units of pages that have these numbers of rows, and these whole numbers for users."""
        if user is not None and user.min() < user.max():
            pages = np.bincount(user)
            renumbered = np.cumsum(pages > 0) - 1
            return Units("user", np.repeat(renumbered[user], lengths), pages[pages > 0].astype(float))
        ones = np.ones(len(lengths))
        if lengths.min() == lengths.max() == 1:
            return Units("row", None, ones)
        return Units("page", np.repeat(np.arange(len(lengths)), lengths), ones)

    def __len__(self) -> int:
        return len(self.pages)

    def codes(self) -> np.ndarray:
        """The unit of each row."""
        return np.arange(len(self)) if self.of_row is None else self.of_row

    def totals(self, by_row: np.ndarray) -> np.ndarray:
        return by_row if self.of_row is None else np.bincount(self.of_row, by_row, len(self))

    def per_page(self, by_row: np.ndarray) -> Statistic:
        """The mean over pages of a sum over their rows."""
        totals, pages = self.totals(by_row), self.pages.sum()
        mean = float(totals.sum() / pages)
        influence = self.pages * -mean
        influence += totals
        influence /= pages
        return Statistic(mean, influence)
