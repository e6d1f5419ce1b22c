"""A log in two parts, one to fit and one to check against, with one numbering of their pairs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.pages import Pages
from slatelab.engine.random import generator
from slatelab.errors import InputError
from slatelab.logs.holdout import Holdout, share_or_moment
from slatelab.logs.log import MAX_POSITIONS, MONEY, Log, number_pairs
from slatelab.logs.positions import Cells, Separation, separation


class Split(NamedTuple):
    train: Pages
    held_out: Pages
    query: np.ndarray  # int32, by pair; pairs are in order of query and then item
    item: np.ndarray  # int32, by pair
    starts: np.ndarray  # query q has pairs starts[q] to starts[q + 1]
    listed: np.ndarray  # the pair of each further (query, item) that was listed

    def separation(self, whole: bool = True) -> Separation:
        """The verdict on the `whole` log, as the audit gives it, or else on the fitted pages."""
        train = self.train.by_position.cells()
        fitted = separation(train)
        if not (whole and len(self.held_out) and fitted.reason):
            return fitted
        found = separation(Cells(*map(np.append, train, self.held_out.by_position.cells())))
        if fitted.confounded and not found.confounded and fitted.error > 2 * found.error:
            return fitted._replace(cause="items hardly move but in the held-out pages, so hold out fewer")
        return found


def hold_out(log: Log, holdout: Holdout) -> tuple[Log, Log]:
    """The log without its last pages, and those pages. Counts that have no times are split at random."""
    train, held_out = log.split(share := share_or_moment(holdout))
    if log.impressions is None or log.time is not None or not isinstance(share, float) or not share:
        return train, held_out
    rng = generator("hold out")
    clicks = rng.binomial(log.click, share).astype(np.int32)
    shown = clicks + rng.binomial(log.impressions - log.click, share)
    train = replace(log, click=log.click - clicks, impressions=log.impressions - shown)
    held_out = replace(log, click=clicks, impressions=shown, purchase=None, revenue=None, margin=None)
    scaled = {name: values * (1 - share) for name, values in log.present(*MONEY).items()}
    return train.with_columns(scaled).take(shown < log.impressions), held_out.take(shown > 0)


def split_of(train: Log, held_out: Log, listed: tuple[np.ndarray, np.ndarray] | None = None) -> Split:
    """`held_out` is in the codes of `train`, and so are any further (query, item) pairs that are `listed`."""
    if not train.click.any():
        raise InputError(f"{train.name}: the part of the log that is fitted has no clicks; give a longer log")
    slots = 1 + int(max(train.position.max(), held_out.position.max(initial=0)))
    if slots > MAX_POSITIONS:
        raise InputError(
            f"{train.name}: positions reach {slots:,}, and click models take at most {MAX_POSITIONS:,}; "
            "check the position column, or keep only the top of each page"
        )
    pairs = number_pairs(train, held_out, listed=listed)
    of_train, of_held_out, of_listed = np.split(pairs.of_row, [train.rows, train.rows + held_out.rows])

    def pages(log: Log, pair: np.ndarray) -> Pages:
        counts = np.zeros(0, np.int64) if log.impressions is None else log.impressions
        return Pages(
            log.name, len(pairs.item), slots, log.starts, log.query, pair, log.position, log.click, counts
        )

    parts = pages(train, of_train), pages(held_out, of_held_out)
    return Split(*parts, pairs.query, pairs.item, pairs.starts, of_listed)
