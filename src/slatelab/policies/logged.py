"""The incumbent of a log world: it serves the log's own slates."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing, LoggedPages
from slatelab.engine.contract import Ids, Reals, Visit
from slatelab.engine.kernels import kernel
from slatelab.engine.ordering import holds, put_best_first
from slatelab.engine.random import Key, below, child
from slatelab.engine.tables import INCUMBENT_SCORE, Tables
from slatelab.errors import InputError
from slatelab.policies.contract import Deployment
from slatelab.policies.derived import once
from slatelab.policies.features import FeatureRows, gather, is_text
from slatelab.policies.wrappers.settings import RankerSettings
from slatelab.worlds.contract import Need


class Logged(NamedTuple):
    pages: LoggedPages

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        page = self.pages.shown[self.pages.starts[visit.request] : self.pages.starts[visit.request + 1]]
        filled, attempt = min(len(slate), len(page)), 0
        for slot in range(filled):
            slate[slot] = page[slot]
        while filled < len(slate):  # the slate is longer than the page was
            attempt += 1
            slate[filled] = visit.candidates[below(child(key, attempt), len(visit.candidates))]
            filled += not holds(slate, filled, slate[filled])


class LoggedScores(NamedTuple):
    """The page's items take the highest scores in the page's order, so a rule of no effect changes nothing.

    Where the page follows the scores, each keeps its own. Without any, the page's order is all there is.
    """

    pages: LoggedPages
    of_page: Reals  # by row of `pages`; empty where the log has no scores
    of_candidates: FeatureRows  # likewise
    best: Reals  # scratch, by place among the visit's candidates
    unused: Ids

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        first = self.pages.starts[visit.request]
        page, known = self.pages.shown[first : self.pages.starts[visit.request + 1]], 0
        for place in range(len(out)):
            self.best[place], slot = math.nan, _slot_of(page, visit.candidates[place])
            gather(self.of_candidates, visit, visit.candidates[place], self.best[place:])
            if math.isnan(self.best[place]):
                self.best[place] = (
                    self.of_page[first + slot] if len(self.of_page) and slot >= 0 else -math.inf
                )
            out[place] = self.best[place] = self.best[place] if self.best[place] > -math.inf else -math.inf
            known += out[place] > -math.inf
        put_best_first(visit.candidates, self.best, len(out), self.unused[: len(page)])
        score = self.best[0] if known else 0.0
        for slot in range(len(page)):
            self.best[slot] = score = min(score, self.best[slot]) if slot < known else score
            score -= 1e-12 * abs(score) + 1e-100 if known else 1.0
        for place in range(len(out)):
            slot = _slot_of(page, visit.candidates[place])
            out[place] = self.best[slot] if slot >= 0 else min(out[place], score)


@kernel
def _slot_of(page: Ids, candidate: int) -> int:
    found = -1
    for slot in range(len(page)):
        found = slot if page[slot] == candidate else found
    return found


class LoggedSettings(RankerSettings):
    """The incumbent's own page for the visit's request, under any rules."""

    fixed = True

    def needs(self) -> dict[Need, str]:
        return super().needs() | {Need.FITTED_LOG: 'a policy of kind "logged"'}

    def assumptions(self, tables: Tables) -> list[str]:
        unscored = "The incumbent's score is unknown for the items that a page left out, so "
        lines = [
            (
                self.rerank or self.diversity,
                unscored + "the rule only reorders the page. A real one would move more.",
            ),
            (self.at_most, unscored + "the most shown of them fill the slots that a cap frees."),
        ]
        own = [text for applies, text in lines if applies and INCUMBENT_SCORE not in tables.features]
        return own + super().assumptions(tables)

    def known_scores(self, briefing: Briefing) -> np.ndarray:
        assert briefing.past
        listed = briefing.tables.features.get(INCUMBENT_SCORE)
        return listed.values if listed and not is_text(listed) else briefing.past.scores

    def stand_ins(self, briefing: Briefing) -> np.ndarray:
        assert briefing.past
        counts = briefing.past.counts
        return once(briefing.tables, "showings", lambda: counts(briefing.examination)[1] * 1.0)

    def ranker(self, stage: Deployment) -> Logged | LoggedScores:  # type: ignore[override]
        past, tables = stage.briefing.past, stage.briefing.tables
        assert past
        if not self.has_rules:
            return Logged(past.pages)
        listed = [f for name, f in tables.features.items() if name == INCUMBENT_SCORE and not is_text(f)]
        if self.reads_score and not listed and not len(past.scores):
            raise InputError(
                "rerank: the log has no score. Give the incumbent's in world.candidates or in the log, as a "
                'column named score or with columns = { score = "THEIRS" }; or write the formula with '
                'rank, as in "-rank"'
            )
        scores = once(tables, "incumbent's scores", lambda: FeatureRows.of(tables, listed))
        room = max(stage.briefing.widest, len(stage.briefing.examination))
        return LoggedScores(past.pages, past.scores, scores, np.zeros(room), np.zeros(room, np.int32))


SETTINGS = LoggedSettings
