"""Whether a log can tell position from item, and the randomisation that would let it.

Only an item that is shown at several positions for one query says what a position does.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.logs.log import Log, number_keys

CONFOUNDED = "position and item cannot be told apart"
HINT = "shuffle the top results, or swap the first with a random other, on a small share of pages"
WANTED_ERROR = 0.1  # of the steepness s in p^-s
_USELESS_ERROR = 0.3
_SOME_MOVEMENT = 0.1  # of the information that shuffling every page would give


class Cells(NamedTuple):
    """Impressions and clicks by position and by stratum, which is any grouping of a log's rows."""

    stratum: np.ndarray
    position: np.ndarray
    shown: np.ndarray
    clicks: np.ndarray
    of_row: np.ndarray = np.zeros(0, np.int32)

    @staticmethod
    def of(log: Log, stratum: np.ndarray) -> "Cells":
        slots = int(log.position.max()) + 1
        keys, cell = number_keys(stratum * np.int64(slots) + log.position, (int(stratum.max()) + 1) * slots)
        shown = np.bincount(cell, log.impressions).astype(float)
        return Cells(*np.divmod(keys, slots), shown, np.bincount(cell, log.click), cell)

    def linked(self) -> np.ndarray:
        """By position: whether examination there can be compared with that at the top.

        A stratum leads from where it was clicked to wherever it was shown. A chain must lead both ways.
        """
        slots, clicked = int(self.position.max()) + 1, self.clicks > 0
        anchor = np.full(self.stratum.max() + 1, slots)  # one position at which the stratum was clicked
        anchor[self.stratum[clicked]] = self.position[clicked]
        anchor = anchor[self.stratum]
        links = np.append(anchor * slots + self.position, (self.position * np.int64(slots) + anchor)[clicked])
        here, there = np.divmod(number_keys(links[links < slots**2], slots**2)[0], slots)
        reached = np.tile(np.arange(slots) == self.position.min(), (2, 1))
        for seen, start, end in zip(reached, (here, there), (there, here), strict=True):
            while not seen[further := end[seen[start]]].all():
                seen[further] = True
        return reached[0] & reached[1]


class Separation(NamedTuple):
    """The one verdict behind `audit`, `fit`, `bias` and a study."""

    error: float  # the standard error of the curve's steepness, from the items that moved
    cause: str | None  # why no position can be told from its items
    apart: list[int]  # the positions, from 1, that nothing links to the top
    pages_to_shuffle: int  # to bring that error down to WANTED_ERROR
    pages: int  # in the log

    @property
    def confounded(self) -> bool:
        return self.cause is not None

    @property
    def reason(self) -> str:
        """What the log lacks and what would supply it, as a clause. Empty where it lacks nothing."""
        if self.cause:
            text = f"{CONFOUNDED}: {self.cause}. Randomise some traffic: {HINT}"
        elif self.apart:
            listed = ", ".join(map(str, self.apart[:8])) + ", ..." * (len(self.apart) > 8)
            text = (
                f"no chain of items that moved and were clicked links position{'s' * (len(self.apart) > 1)} "
                f"{listed} to the top, so examination there cannot be told from attraction"
            )
        elif self.pages_to_shuffle:
            text = (
                f"the log measures the position curve's steepness with a standard error of {self.error:.2f}"
            )
        else:
            return ""
        if self.pages_to_shuffle:
            share = self.pages_to_shuffle / self.pages
            traffic = f"{100 * share:.2g}% of" if share < 0.995 else f"{share:,.1f} times"
            text += (
                f". Randomising the order of about {self.pages_to_shuffle:,} pages ({traffic} this log's "
                f"traffic) would bring the standard error of the curve's steepness to {WANTED_ERROR}"
            )
        return text

    @property
    def message(self) -> str | None:
        """The same, as sentences."""
        return f"{text[0].upper()}{text[1:]}." if (text := self.reason) else None


def separation(cells: Cells) -> Separation:
    """The strata are (query, item) pairs. A cell may be listed in several parts."""
    clicks, shown = np.bincount(cells.position, cells.clicks), np.bincount(cells.position, cells.shown)
    pages, depth = int(shown.max()), np.log1p(np.arange(len(shown)))
    if np.count_nonzero(shown) < 2:
        return Separation(math.inf, None, [], 0, pages)

    # The information on the steepness is the weighted sum of squares of log position within pairs.
    odds = (clicks + 0.5) / (shown - clicks + 0.5)
    weight, cell_depth = cells.shown * odds[cells.position], depth[cells.position]
    by_pair = np.bincount(cells.stratum, weight)
    usual = np.bincount(cells.stratum, weight * cell_depth) / np.maximum(by_pair, 1e-300)
    moved = float((weight * (cell_depth - usual[cells.stratum]) ** 2).sum())
    centre = np.average(depth, weights=shown * odds)
    shuffled = shown * odds @ (depth - centre) ** 2
    error = 1 / math.sqrt(moved) if moved > 1e-9 else math.inf

    # A few shuffled pages tell more, page for page, where the rest pin down each item in its usual place.
    bonus = shown @ odds * np.average((depth - centre) ** 2, weights=shown) / shuffled
    bonus *= 1 - np.count_nonzero(by_pair) / shown.sum()
    share = max(WANTED_ERROR**-2 - moved, 0) / shuffled
    needed = pages * share / (1 + bonus * max(1 - share - moved / shuffled, 0))

    linked, cause = cells.linked(), None
    if error > _USELESS_ERROR and moved < _SOME_MOVEMENT * shuffled:
        cause = "items hardly ever change position in this log"
    elif linked.sum() == 1:
        cause = "too few items were clicked both at the top position and at another"
    apart = np.flatnonzero((shown > 0) & ~linked) + 1
    return Separation(error, cause, apart.tolist(), int(float(f"{math.ceil(needed):.2g}")), pages)
