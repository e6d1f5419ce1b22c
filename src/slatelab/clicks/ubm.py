"""The user browsing model: examination depends on the last click (Dupret and Piwowarski, 2008)."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.clicks.contract import ClickSettings
from slatelab.clicks.fitting.pages import Pages, bands
from slatelab.clicks.fitting.tables import ExaminationFamily, curve_prior
from slatelab.clicks.pbm import power_curve
from slatelab.engine.contract import Page
from slatelab.engine.kernels import compiled
from slatelab.engine.random import Key, child, uniform
from slatelab.settings import Assumption


class Browsing(NamedTuple):
    examination: np.ndarray  # (slots, slots): by the last click's position from 1 (0 for none), then by slot

    def browse(self, page: Page, key: Key) -> None:
        last = 0
        for slot in range(len(page.slate)):
            clicked = uniform(child(key, slot)) < self.examination[last, slot] * page.attraction[slot]
            page.rewards[slot] = clicked
            last = slot + 1 if clicked else last

    def attend(self, page: Page) -> None:
        for slot in range(len(page.slate)):
            page.attention[slot] = 0.0
        for last in range(len(page.slate)):
            still_last = page.attention[last - 1] * page.attraction[last - 1] if last else 1.0
            examination = self.examination[last]
            for slot in range(np.uint64(last), np.uint64(len(page.slate))):
                page.attention[slot] += still_last * examination[slot]
                still_last *= 1 - examination[slot] * page.attraction[slot]

    def follow(self, page: Page) -> None:
        last = 0
        for slot in range(len(page.slate)):
            page.attention[slot] = self.examination[last, slot]
            last = slot + 1 if page.rewards[slot] else last


class BrowsingSettings(ClickSettings):
    """Position p, d below the last click or the top, is examined with chance p^-steepness x d^-fading."""

    steepness: float = Field(0.5, ge=0)
    """How fast examination falls with the position."""
    fading: float = Field(0.5, ge=0)
    """How fast examination falls with the distance from the last click."""

    def state(self, slots: int, candidates: int, rng: np.random.Generator) -> Browsing:
        return Browsing(power_curve(slots, self.steepness) * power_curve(slots, self.fading)[_gaps(slots)])

    def assumption(self) -> Assumption:
        return Assumption(
            f"Position p, at a distance d below the last click, is examined with probability "
            f"p^-{self.steepness:g} x d^-{self.fading:g}."
        )

    @staticmethod
    def family(pages: Pages) -> ExaminationFamily:
        pages.require_whole()
        position_band, positions = bands(pages.slots, exact=24)
        gap_band, gaps = bands(pages.slots, exact=12)
        keys = position_band + len(positions) * (1 + gap_band[_gaps(pages.slots)])
        keys[0] = position_band  # no click yet
        distinct, cell = np.unique(keys, return_inverse=True)
        cell = cell.reshape(keys.shape).astype(np.int32)
        of_row = np.empty(len(pages.pair), np.int32)
        _find_cells(pages.starts, pages.position, pages.click, cell, of_row)

        gap, position = np.divmod(distinct, len(positions))
        mean, covariance = curve_prior(positions[position])
        clicked = gap > 0
        covariance += np.outer(clicked, clicked) * (curve_prior(gaps[gap - 1])[1] + 0.5 * covariance)
        covariance += 0.15**2 * np.eye(len(mean))
        counts = pages.count(of_row, len(distinct))
        return ExaminationFamily(counts, mean, covariance, lambda examination: Browsing(examination[cell]))


def _gaps(slots: int) -> np.ndarray:
    """How many slots lie between the last click and this slot, laid out as `Browsing.examination`."""
    return np.maximum(np.arange(slots) - np.arange(slots)[:, None], 0)


@compiled
def _find_cells(
    starts: np.ndarray, position: np.ndarray, click: np.ndarray, cell: np.ndarray, of_row: np.ndarray
) -> None:
    for page in range(len(starts) - 1):
        last = 0
        for row in range(starts[page], starts[page + 1]):
            of_row[row] = cell[last, position[row]]
            last = position[row] + 1 if click[row] else last


SETTINGS = BrowsingSettings
