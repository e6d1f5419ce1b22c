"""What a log shows of the ranker that served it."""

from typing import NamedTuple

import numpy as np

from slatelab.logs.leakage import leak
from slatelab.logs.log import Log
from slatelab.logs.personalisation import Personalisation, personalisation
from slatelab.logs.randomisation import propensities_ignore_visitor, random_pages, shuffled_pages

_PAGES = {
    "fixed": "The incumbent is not personalised: a query and segment get the same page within a day.",
    "personal": "The incumbent is personalised: a user's pages are more alike than different users' are.",
    "varies": "The incumbent's pages vary, and the log cannot say whether by knowledge or by noise.",
}


class Incumbent(NamedTuple):
    random_share: float  # of pages, like the next
    shuffled_share: float
    random_found_by: str | None  # "column" or "propensities", like the next
    shuffled_found_by: str | None
    scored_share: float  # of rows
    score_leak: str | None  # the evidence that the score is an outcome
    personalisation: Personalisation
    propensities_ignore_visitor: bool

    @staticmethod
    def of(log: Log) -> "Incumbent":
        random, shuffled = (
            float(np.average(pages(log), weights=log.impressions)) for pages in (random_pages, shuffled_pages)
        )
        return Incumbent(
            random,
            shuffled,
            _found_by(log.randomised, random),
            _found_by(log.shuffled, shuffled),
            0.0 if log.score is None else float(np.mean(~np.isnan(log.score))),
            None if log.score is None else leak(log, log.score),
            personalisation(log),
            propensities_ignore_visitor(log),
        )

    def lines(self, scored_candidates: bool = False) -> list[str]:
        """The same in sentences."""
        ways = {"column": "as the log marks them", "propensities": "as their propensities show"}
        drawn = [
            f"{100 * share:.3g}% of pages are {kind}, {ways[way]}."
            if way
            else f"No page is known to be {kind}."
            for kind, share, way in (
                ("random", self.random_share, self.random_found_by),
                ("shuffled", self.shuffled_share, self.shuffled_found_by),
            )
        ]
        score = f"The incumbent's score is {'among the candidates' if scored_candidates else 'not logged'}."
        if self.score_leak:
            score = f"The score leaks the outcome, so it cannot be the incumbent's: {self.score_leak}."
        elif self.scored_share:
            score = f"The incumbent's score is logged, for {100 * self.scored_share:.3g}% of rows."
        pages = _PAGES[self.personalisation]
        if self.random_share + self.shuffled_share >= 1:
            pages = "No page is in the incumbent's own order."
        elif self.propensities_ignore_visitor and self.personalisation == "varies":
            pages = "The incumbent is not personalised: its propensities are the log's own frequencies."
        return [" ".join(drawn), score, pages]


def _found_by(marks: np.ndarray | None, share: float) -> str | None:
    return None if not share else "propensities" if marks is None else "column"
