"""Numbers the groups of a log's pages and rows that are alike."""

import numpy as np

from slatelab.logs.log import DAY, Log, number_keys


def situations(log: Log, by_day: bool = True) -> np.ndarray:
    """By page: a number for its query, segment and day, which any ranker may know."""
    day = (log.time // DAY).astype(np.int64) if by_day and log.time is not None else None
    return combined(log.query, *(part for part in (log.segment, day) if part is not None))


def combined(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """A number from 0 for each combination of these whole numbers."""
    for codes in others:
        codes = codes - codes.min()
        width = np.int64(codes.max()) + 1
        first = number_keys(first * width + codes, (int(first.max()) + 1) * int(width))[1]
    return first


def repeats(log: Log) -> list[np.ndarray]:
    """By row: a number for its query and item and, where there are users, one for these and its user."""
    pair = log.pairs().of_row
    return [pair] if log.user is None else [pair, combined(pair, log.user[log.page_of_row])]
