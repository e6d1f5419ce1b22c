"""One arm's lift over another, from pages that were served at the same time, with errors by user."""

from typing import NamedTuple

import numpy as np

from slatelab.logs.log import DAY
from slatelab.stats.interval import UNKNOWN, Interval
from slatelab.stats.power import explained

_FEWEST_PAGES, _MOST_STRATA = 100, 5000


def strata_of(time: np.ndarray | None, pages: int) -> np.ndarray:
    """By page: its short stretch of time, within one day. Pages with the same time stay together."""
    if time is None:
        return np.zeros(pages, np.int64)
    block = np.searchsorted(time, time) // max(_FEWEST_PAGES, pages // _MOST_STRATA)
    return np.cumsum((np.diff(block, prepend=0) != 0) | (np.diff(time // DAY, prepend=time[0] // DAY) != 0))


class Contrast(NamedTuple):
    """A regression on the arm, with a level for each stratum, so that a ramp-up cannot pass for a lift."""

    pages: np.ndarray  # those of the two arms, in strata that have both. The next four are by these
    stratum: np.ndarray
    unit: np.ndarray  # the user, or else the page
    treated: np.ndarray  # 1 or 0, less the treated share of the stratum
    share: np.ndarray
    leverage: np.ndarray  # by unit: its part of the evidence

    @staticmethod
    def of(
        treated: np.ndarray, control: np.ndarray, stratum: np.ndarray, user: np.ndarray | None
    ) -> "Contrast":
        """The arguments are by page, and the first two are masks."""
        counts = [np.bincount(stratum[arm], minlength=stratum[-1] + 1) for arm in (treated, control)]
        pages = np.flatnonzero((treated | control) & np.all(counts, axis=0)[stratum])
        share = (counts[0] / np.maximum(sum(counts), 1))[stratum[pages]]
        unit, centred = (pages if user is None else user[pages]), treated[pages] - share
        leverage = np.bincount(unit, centred**2) / max(centred @ centred, 1e-300)
        return Contrast(pages, stratum[pages], unit, centred, share, leverage)

    def lift(
        self, amounts: np.ndarray, error_rate: float = 0.05, covariate: np.ndarray | None = None
    ) -> Interval:
        """Of an amount by page. Each unit's error is that of leaving it out, which errs on the wide side."""
        from scipy.special import stdtrit

        if not len(self.pages):
            return UNKNOWN
        amounts, weight = amounts[self.pages], self.share * (1 - self.share)
        weight, within = weight / weight.sum(), self._within(amounts)
        if covariate is not None:
            within = within - explained(within, self._within(covariate[self.pages]))
        difference = within @ self.treated / (self.treated @ self.treated)
        residual, share = within - difference * self.treated, weight @ self.share
        base = weight @ amounts - difference * share
        if abs(base) <= 1e-12 * np.abs(amounts).max():
            return UNKNOWN
        lift = difference / abs(base)
        of_difference = self.treated * residual / (self.treated @ self.treated)
        influence = (of_difference - difference / base * (weight * residual - share * of_difference)) / abs(
            base
        )
        by_unit = np.bincount(self.unit, influence) / np.maximum(1 - self.leverage, 1e-6)
        # Satterthwaite's degrees of freedom, which fall where a few users hold the evidence or the spread.
        squares = by_unit**2
        spread = squares.sum() ** 2 / (squares @ squares) if squares.any() else np.inf
        if (freedom := min(1 / (self.leverage @ self.leverage) - 2, spread)) < 1:
            return Interval(lift, np.nan, np.nan)
        reach = stdtrit(freedom, 1 - error_rate / 2) * np.sqrt(squares.sum())
        if amounts.min() < 0:
            return Interval(lift, lift - reach, lift + reach)
        if lift <= -1 + 1e-9:  # the arm has none of it, and so no spread to go by
            return Interval(-1.0, np.nan, np.nan)
        with np.errstate(over="ignore"):  # the logarithm of a ratio is nearer to normal
            return Interval(lift, *((1 + lift) * np.exp(np.array([-1, 1]) * reach / (1 + lift)) - 1))

    def _within(self, values: np.ndarray) -> np.ndarray:
        sums, counts = np.bincount(self.stratum, values), np.bincount(self.stratum)
        return values - sums[self.stratum] / counts[self.stratum]
