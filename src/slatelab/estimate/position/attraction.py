"""Each item's attraction: its chance of a click where examination is 1."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from slatelab.logs.log import Log


class Attraction(NamedTuple):
    """By (query, item) pair. The corrected values use only the positions whose examination is known."""

    impressions: np.ndarray
    clicks: np.ndarray
    raw: np.ndarray  # clicks per impression: too low for items that were shown low
    ips: np.ndarray  # the mean of click / examination: unbiased unless clipped, but noisy
    coec: np.ndarray  # clicks over expected examinations
    coec_low: np.ndarray  # its 95% interval, given the curve
    coec_high: np.ndarray


def attraction(log: Log, examination: np.ndarray, clip: float | None = None) -> Attraction:
    """`examination` is by position, NaN where unknown. In IPS no click counts for more than `clip`."""
    pairs, attention = log.pairs(), examination[log.position]
    known = attention > 0
    attention = np.where(known, attention, 1.0)
    shown = 1.0 if log.impressions is None else log.impressions

    def total(by_row: np.ndarray) -> np.ndarray:
        return np.bincount(pairs.of_row, by_row, len(pairs.item))

    impressions, clicks = total(np.broadcast_to(shown, log.rows)), total(log.click)
    usable, examined = total(log.click * known), total(shown * attention * known)
    with np.errstate(invalid="ignore", divide="ignore"):
        ips = total(log.click * known * np.minimum(1 / attention, clip or np.inf)) / total(shown * known)
        low = np.where(usable > 0, gammaincinv(usable, 0.025), 0) / examined
        high = gammaincinv(usable + 1, 0.975) / np.where(examined > 0, examined, np.nan)
        return Attraction(impressions, clicks, clicks / impressions, ips, usable / examined, low, high)
