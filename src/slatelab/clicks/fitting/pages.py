"""A log as a click model sees it: pages of (query, item) pairs, and their counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import compiled
from slatelab.errors import InputError
from slatelab.logs.positions import Cells


class Counts(NamedTuple):
    """A sparse table of pairs by cells. A cell is whatever shares an examination, such as a position."""

    starts: np.ndarray  # int64 (pairs + 1): pair i has entries starts[i] to starts[i + 1]
    cell: np.ndarray  # int32, by entry
    shown: np.ndarray  # float64, by entry
    clicks: np.ndarray  # float64, by entry

    def by_pair(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's clicks, and its impressions weighted by cell."""
        clicks, trials = np.zeros((2, len(self.starts) - 1))
        _add_by_pair(self, np.array(weights, np.float64), clicks, trials)
        return clicks, trials

    def by_cell(self, cells: int) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's clicks and impressions."""
        return np.bincount(self.cell, self.clicks, cells), np.bincount(self.cell, self.shown, cells)

    def cells(self) -> Cells:
        pair = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return Cells(pair, self.cell, self.shown, self.clicks)


class Arrays(NamedTuple):
    """Those of `Pages`, as a kernel can take them."""

    starts: np.ndarray
    query: np.ndarray
    pair: np.ndarray
    position: np.ndarray
    click: np.ndarray
    impressions: np.ndarray


@dataclass(frozen=True)
class Pages:
    """The fields of a Log that a fit reads. Pairs and positions may include some that it never showed."""

    name: str
    pairs: int
    slots: int
    starts: np.ndarray
    query: np.ndarray  # by page
    pair: np.ndarray  # by row, as are the rest
    position: np.ndarray
    click: np.ndarray
    impressions: np.ndarray  # empty, unless each row counts many

    def __len__(self) -> int:
        return len(self.query)

    def part(self, first: int, end: int) -> "Pages":
        rows = slice(self.starts[first], self.starts[end])
        by_page = self.starts[first : end + 1] - rows.start, self.query[first:end]
        by_row = self.pair[rows], self.position[rows], self.click[rows], self.impressions[rows]
        return Pages(self.name, self.pairs, self.slots, *by_page, *by_row)

    def take(self, kept: np.ndarray) -> "Pages":
        """`kept` is a mask by page."""
        lengths = np.diff(self.starts)
        rows, starts = np.repeat(kept, lengths), np.append(0, np.cumsum(lengths[kept]))
        by_row = (
            self.pair[rows],
            self.position[rows],
            self.click[rows],
            self.impressions[rows[: len(self.impressions)]],
        )
        return Pages(self.name, self.pairs, self.slots, starts, self.query[kept], *by_row)

    @property
    def arrays(self) -> Arrays:
        return Arrays(self.starts, self.query, self.pair, self.position, self.click, self.impressions)

    @property
    def whole(self) -> bool:
        """Whether rows are grouped into pages, so that clicks can depend on each other."""
        return len(self.pair) > len(self) or (self.slots == 1 and not len(self.impressions))

    def require_whole(self) -> None:
        if not self.whole:
            raise InputError(
                f"{self.name}: this click model needs whole pages, but each row of this log stands alone; "
                "name its request id with --column request_id=NAME, or fit pbm"
            )

    @cached_property
    def by_position(self) -> Counts:
        return self.count(self.position, self.slots)

    def count(self, cell: np.ndarray, cells: int) -> Counts:
        """The counts for this cell of each row."""
        keys: np.ndarray = self.pair.astype(np.int32 if 2 * self.pairs * cells < 2**31 else np.int64)
        keys *= cells
        keys += cell
        if len(self.impressions):
            keys, entry = np.unique(keys, return_inverse=True)
            shown, clicks = np.bincount(entry, self.impressions), np.bincount(entry, self.click)
        else:
            keys *= 2
            keys += self.click
            keys.sort()  # far quicker than sorting indices, so the click rides in the key
            clicked = (keys & 1).astype(bool)
            keys >>= 1
            first = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
            shown = np.diff(first, append=len(keys)).astype(np.float64)
            keys, clicks = keys[first], np.add.reduceat(clicked, first, dtype=np.float64)
        starts = np.searchsorted(keys, np.arange(self.pairs + 1, dtype=keys.dtype) * cells)
        return Counts(starts, (keys % cells).astype(np.int32), shown, clicks)


def bands(count: int, exact: int) -> tuple[np.ndarray, np.ndarray]:
    """Each of `count` places' band, and each band's first place. Past `exact`, bands widen by a fifth."""
    places = np.arange(count)
    widening = exact + np.log(np.maximum(places, exact) / exact) // np.log(1.2)
    _, first, band = np.unique(np.minimum(places, widening), return_index=True, return_inverse=True)
    return band.astype(np.int32), first


@compiled
def _add_by_pair(counts: Counts, weights: np.ndarray, clicks: np.ndarray, trials: np.ndarray) -> None:
    for pair in range(len(clicks)):
        for entry in range(counts.starts[pair], counts.starts[pair + 1]):
            clicks[pair] += counts.clicks[entry]
            trials[pair] += counts.shown[entry] * weights[counts.cell[entry]]
