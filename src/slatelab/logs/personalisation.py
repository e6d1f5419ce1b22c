"""Whether the incumbent's pages depend on the visitor."""

from typing import Literal

import numpy as np

from slatelab.logs.groups import combined, situations
from slatelab.logs.log import Log, sort_keys, stretches
from slatelab.logs.randomisation import in_random_order

Personalisation = Literal["fixed", "personal", "varies"]

_MOST_PAIRS = 20_000  # of pages that are compared
_FEWEST_PAIRS = 30
_CHANGES = 0.02  # the share of a fixed ranker's pages that may differ from the last, as after an update
_LEAST_GAIN = 0.01  # in likeness, for a ranker to count as personal,
_LEAST_RISE = 0.1  # or as a share of it, where pages have little in common
_ERRORS = 4


def personalisation(log: Log) -> Personalisation:
    """What the incumbent's own pages show, random and shuffled ones aside.

    "fixed": a query and segment get the same page within a day. "personal": a user's pages are more like each
    other than like those that other users got at the time. "varies": neither can be shown.
    """
    own = np.flatnonzero(~in_random_order(log))
    if not len(own):
        return "varies"
    start = log.position[log.starts[:-1]]  # pages of one row are alike only at one position
    situation = combined(situations(log), start)
    in_turn = _grouped(own, situation)
    earlier, later = in_turn[:-1], in_turn[1:]
    meet = situation[earlier] == situation[later]
    if log.user is not None and log.has_users:
        meet &= log.user[earlier] != log.user[later]
    if meet.sum() >= min(_FEWEST_PAIRS, len(own) / 4):
        chosen = _sample(np.flatnonzero(meet))
        if np.mean(_likeness(log, earlier[chosen], later[chosen]) < 1) <= _CHANGES:
            return "fixed"
    if log.user is None or log.impressions is not None or not meet.any():
        return "varies"

    # Each page is compared with its user's last, and with the next page that someone else got after that one.
    ends = np.flatnonzero(np.append(meet | (situation[earlier] != situation[later]), True))
    end = ends[np.searchsorted(ends, np.arange(len(in_turn)))]
    stranger = np.full(log.pages, -1)
    stranger[in_turn] = np.where(np.append(meet, False)[end], np.append(later, -1)[end], -1)
    visitor = combined(situations(log, by_day=False), start, log.user)
    by_user = _grouped(own, visitor)
    last, page = by_user[:-1], by_user[1:]
    other, before = stranger[last], np.zeros(log.pages, np.int64)
    before[later] = earlier
    near = np.where(other < page, page, before[other])
    fair = np.abs(near - other) <= page - last  # so that a ranker's drift cannot pass for knowledge
    chosen = _sample(np.flatnonzero((visitor[last] == visitor[page]) & (other >= 0) & fair))
    if len(chosen) < _FEWEST_PAIRS:
        return "varies"
    page = page[chosen]
    usual = _likeness(log, near[chosen], other[chosen])
    gain, least = _likeness(log, page, last[chosen]) - usual, min(_LEAST_GAIN, _LEAST_RISE * usual.mean())
    error = np.linalg.norm(np.bincount(log.user[page], gain - gain.mean())) / len(gain)
    return "personal" if gain.mean() > max(_ERRORS * error, least) else "varies"


def _grouped(pages: np.ndarray, group: np.ndarray) -> np.ndarray:
    """These pages by their group, and in time order within it."""
    return pages[sort_keys(group[pages].astype(np.int64), int(group.max()) + 1)[1]]


def _sample(indices: np.ndarray) -> np.ndarray:
    return indices[:: 1 + len(indices) // _MOST_PAIRS]


def _likeness(log: Log, pages: np.ndarray, others: np.ndarray) -> np.ndarray:
    """By pair, from 0 to 1, over the shorter page: half for an item in common, and half for its place."""
    lengths = np.minimum(*(log.starts[part + 1] - log.starts[part] for part in (pages, others)))
    slot, pair = stretches(0 * lengths, lengths)
    ours, theirs = (
        pair * len(log.item_ids) + log.item[log.starts[part][pair] + slot] for part in (pages, others)
    )
    return np.bincount(pair, 1.0 * (ours == theirs) + np.isin(ours, theirs)) / (2 * lengths)
