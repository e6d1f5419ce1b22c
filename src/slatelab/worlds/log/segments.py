"""The segments that results are broken down by: the largest, and all others together."""

from typing import NamedTuple

import numpy as np

from slatelab.logs.log import Log

MOST_SEGMENTS = 20


class Segments(NamedTuple):
    names: tuple[str, ...]  # empty where the log has none
    group: np.ndarray  # by page: the fitted ones, then those held out

    @staticmethod
    def of(train: Log, held_out: Log) -> "Segments":
        if train.segment is None or held_out.segment is None or held_out.segment_ids is None:
            return Segments((), np.zeros(train.pages + held_out.pages, np.int32))
        segment = np.append(train.segment, held_out.segment)
        sizes = np.bincount(segment, minlength=len(held_out.segment_ids))
        largest = np.argsort(-sizes, kind="stable")[: min(MOST_SEGMENTS, np.count_nonzero(sizes))]
        names = tuple(str(name) or "(blank)" for name in held_out.segment_ids[largest])
        names += ("(all others)",) * int(np.count_nonzero(sizes) > MOST_SEGMENTS)
        group = np.full(len(sizes), len(names) - 1, np.int32)
        group[largest] = np.arange(len(largest))
        return Segments(names, group[segment])
