"""Exact propensities of slates that are uniform, ranked by fixed scores or drawn by fixed weights."""

from typing import NamedTuple

import numpy as np

from slatelab.errors import InputError
from slatelab.logs.log import number_keys
from slatelab.stats.plackett_luce import position_propensities
from slatelab.worlds.contract import MAX_SLATE


class Propensities(NamedTuple):
    """Each entry's chance at each position. Entries that tie share a profile."""

    profile: np.ndarray  # by entry
    table: np.ndarray  # (profiles, slots)


def even(choices: np.ndarray, slots: int) -> Propensities:
    """Uniform slates, given for each entry how many choices it is one of."""
    counts, profile = number_keys(choices.astype(np.int64), int(choices.max()) + 1)
    return Propensities(profile, np.repeat(1 / counts[:, None], slots, axis=1))


def ranked(context: np.ndarray, score: np.ndarray, slots: int) -> Propensities:
    """The highest scores first, and ties in random order."""
    order = np.lexsort((-score, context))
    context, score = context[order], score[order]
    opens = np.flatnonzero(np.r_[True, (context[1:] != context[:-1]) | (score[1:] != score[:-1])])
    tied = np.diff(opens, append=len(order))
    first = np.minimum(opens - np.searchsorted(context, context[opens]), slots)
    bound = int(tied.max()) + 1
    kinds, of_tie = number_keys(first * bound + tied, (slots + 1) * bound)
    first, size = (part[:, None] for part in np.divmod(kinds, bound))
    profile = np.empty(len(order), np.int32)
    profile[order] = np.repeat(of_tie, tied)
    slot = np.arange(slots)
    return Propensities(profile, ((first <= slot) & (slot < first + size)) / size)


def drawn(context: np.ndarray, weight: np.ndarray, slots: int) -> Propensities:
    """Draws by weight without replacement. Entries of weight 0 come last, in random order."""
    if slots > MAX_SLATE:
        raise InputError(f"pages of {slots} positions are too long for probabilities; give scores instead")
    total = np.bincount(context, weight)[context]
    live = weight > 1e-200 * total
    last = ranked(context, live * 1.0, slots)
    starts = np.searchsorted(context[live], np.arange(context.max() + 2))
    profile = np.where(live, len(last.table) + np.cumsum(live) - 1, last.profile)
    return Propensities(
        profile, np.vstack([last.table, position_propensities(starts, weight[live] / total[live], slots)])
    )
