"""Whether a log has kept only the pages that were clicked."""

import numpy as np

from slatelab.errors import InputError
from slatelab.logs.groups import repeats
from slatelab.logs.log import Log

_CHANCE = 1e-6
_STRAYS = 0.02  # a few clicks that matched no row leave their pages empty


def refuse_clicked_pages_only(log: Log) -> None:
    if cause := clicked_pages_only(log):
        raise InputError(f"{log.name}: {cause}")


def clicked_pages_only(log: Log) -> str | None:
    """The evidence and its cure, as a clause.

    The end of a page is seldom clicked more than its start. In a filtered log, though, a page with no click
    before its end always has one there. Where clicks are so common that few pages get that far, or the log
    is short, nothing follows.
    """
    if log.impressions is not None or log.rows == log.pages:
        return None
    top, lengths, clicked = log.starts[:-1], np.diff(log.starts), log.click > 0
    empty = log.pages - np.count_nonzero(np.logical_or.reduceat(clicked, top))
    if empty > _STRAYS * log.pages:
        return None
    from scipy.special import bdtr

    first = np.minimum.reduceat(np.where(clicked, np.arange(log.rows), log.rows), top)
    judged = (first < log.rows) & (lengths > 1)
    judged[judged] = ~_always_clicked(log)[first[judged]]
    above, lengths = (first - top)[judged], lengths[judged]
    for span in np.ones_like(lengths), lengths // 2:
        late, early_rate = (
            np.count_nonzero(above >= lengths - span),
            (np.sum(above < span) + 1) / (len(above) + 2),
        )
        if empty <= _STRAYS * late and bdtr(empty, late + empty, 1 - early_rate) < _CHANCE:
            return (
                f"only pages with a click were kept: {log.pages - empty:,} of {log.pages:,} have one, though "
                f"{late:,} have none until near their end. That inflates every click rate and distorts every "
                "lift. Export the pages that got no click, too"
            )
    return None


def _always_clicked(log: Log) -> np.ndarray:
    """By row: whether its item never fails, for this query or this user, which explains the page's click."""
    sure = np.zeros(log.rows, bool)
    for group in repeats(log):
        shown = np.bincount(group)
        sure |= ((shown >= 3) & (np.bincount(group, log.click) == shown))[group]
    return sure
