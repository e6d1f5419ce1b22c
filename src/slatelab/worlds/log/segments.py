"""Segments of users, each of which clicks more or less readily than the rest."""

from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.forecast import forecast
from slatelab.clicks.fitting.pages import Pages
from slatelab.clicks.fitting.posterior import Parameters
from slatelab.logs.log import Log
from slatelab.stats.shrinkage import ShrunkRates

MOST_SEGMENTS = 20


class Segments(NamedTuple):
    names: tuple[str, ...]  # empty where the log has none
    train: np.ndarray  # each page's segment
    held_out: np.ndarray
    rates: ShrunkRates | None = None  # by segment: clicks over those that the fit alone expects

    @staticmethod
    def of(train: Log, held_out: Log, best: Parameters, pages: Pages) -> "Segments":
        if train.segment is None or held_out.segment is None or held_out.segment_ids is None:
            return Segments((), np.zeros(train.pages, np.int32), np.zeros(held_out.pages, np.int32))
        sizes = np.bincount(np.append(train.segment, held_out.segment), minlength=len(held_out.segment_ids))
        largest = np.argsort(-sizes, kind="stable")[: min(MOST_SEGMENTS, np.count_nonzero(sizes))]
        names = tuple(str(name) or "(blank)" for name in held_out.segment_ids[largest])
        names += ("(all others)",) * int(np.count_nonzero(sizes) > MOST_SEGMENTS)
        group = np.full(len(sizes), len(names) - 1, np.int32)
        group[largest] = np.arange(len(largest))

        of_page, boost = group[train.segment], np.ones(len(names))
        clicks = np.bincount(train.page_of_row, train.click)
        shown = 1 if train.impressions is None else train.impressions
        for _ in range(4):  # clicks need not grow in proportion to attraction
            expected = np.bincount(train.page_of_row, forecast(best, pages, boost[of_page]).chance * shown)
            rates = ShrunkRates.of(clicks, expected / boost[of_page], of_page, len(names))
            boost = rates.mean
        return Segments(names, of_page, group[held_out.segment], rates)

    @property
    def boost(self) -> np.ndarray:
        """By segment: multiplies attraction."""
        return self.rates.mean if self.rates else np.ones(1)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Their common level is left alone, since the attractions already carry its uncertainty."""
        if self.rates is None:
            return self.boost
        drawn = self.rates.draw(rng)
        return drawn * (self.rates.trials @ self.boost) / (self.rates.trials @ drawn)
