"""A batch policy scores the candidates of many requests in one Python call, and learns in another."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import PastTraffic
from slatelab.engine.callback import Callback, call, is_set
from slatelab.engine.contract import FREEZING, Day, Ids, Reals, Visit, update, wake
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key
from slatelab.engine.tables import Columns
from slatelab.logs.log import stretches
from slatelab.policies.contract import Deployment
from slatelab.policies.recording import Pages
from slatelab.policies.top import Top, show_top, top_propensities

_VISITS, _CANDIDATES = 100_000, 1_000_000  # in one call


class Batch(NamedTuple):
    """Serves the top of scores that were worked out ahead."""

    score_ahead: Callback
    collect: Callback  # takes the pages that were heard, and may mark the model as due; unset without `fit`
    span: np.ndarray  # the numbers of the first visit that is scored, and of the first that is not
    first: np.ndarray  # by visit of the span: where its scores begin
    scores: np.ndarray
    top: Top
    heard: Pages
    retrain_days: int

    def wake(self, day: Day) -> None:
        wake(self.heard, day)
        if is_set(self.collect) and (day.number % self.retrain_days == 0 or day.visits == FREEZING):
            call(self.collect, (1,))
            self.span[1] = 0  # a policy may be frozen in the middle of a day

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        show_top(self.top, self.scores[_first(self, visit) :], visit, slate, key)

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        first = _first(self, visit)
        for place in range(len(out)):
            out[place] = self.scores[first + place]

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        return top_propensities(self.scores[_first(self, visit) :], visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        if is_set(self.collect):
            update(self.heard, visit, slate, rewards)
            if self.heard.used[0] == len(self.heard.visits):
                call(self.collect, (0,))


@kernel
def _first(policy: Batch, visit: Visit) -> int:
    if visit.number >= policy.span[1]:
        call(policy.score_ahead, (0,))
    return policy.first[visit.number - policy.span[0]]


def batch_policy(
    stage: Deployment,
    score: Callable[[Columns], np.ndarray],
    fit: Callable[[Columns], object] | None,
    retrain_days: int,
    past: PastTraffic | None,
    context: np.ndarray,
) -> Batch:
    """Rows are as `Tables.frame` takes them, with these columns of `visit.features` as their `context`."""
    briefing, lookahead = stage.briefing, stage.lookahead
    assert lookahead
    span, first = np.zeros(2, np.int64), np.zeros(_VISITS, np.int64)
    scores = np.zeros(max(_CANDIDATES, briefing.widest))
    heard, names = Pages.empty(briefing, briefing.features * bool(len(context))), briefing.feature_names
    history: list[Columns] = [past.impressions()] if past and fit else []
    due = fitted = 0  # how many parts of the history the model should have seen, and has

    def collect(morning: int) -> int:
        nonlocal due
        if heard.used[0]:
            history.append(heard.drain(**{names[column]: heard.features[:, column] for column in context}))
        due = len(history) if morning else due
        return 0

    def score_ahead(_: int) -> int:
        nonlocal fitted
        if fit and fitted < due:
            fitted = due
            fit(_joined(history[:due]))
        visits, features, candidates = lookahead(_VISITS, len(scores))
        # A request that recurs is scored once, so that grouping by request_id gives lists.
        same = np.where(visits["request"] < 0, visits["number"], visits["request"])
        same = same * (visits["user"].max() + 1) + visits["user"]
        chosen, like = np.unique(same, return_index=True, return_inverse=True)[1:]
        sizes, starts = visits["offered"][chosen], np.cumsum(visits["offered"]) - visits["offered"]
        place, which = stretches(starts[chosen], starts[chosen] + sizes)
        visit, begins, candidate = chosen[which], np.cumsum(sizes) - sizes, candidates[place]
        rows = {
            name: np.repeat(visits[name][chosen], sizes)
            for name in ("number", "request", "user", "query", "group", "day")
        }
        rows |= {"candidate": candidate, "generation": heard.generations[candidate]}
        scores[: len(visit)] = score(rows | {names[column]: features[visit, column] for column in context})
        span[:] = visits["number"][0], visits["number"][-1] + 1
        first[visits["number"] - span[0]] = begins[like]
        return 0

    learning = Callback.to_python(collect) if fit else Callback.to_nothing()
    scoring = Callback.to_python(score_ahead)
    return Batch(scoring, learning, span, first, scores, Top.over(briefing), heard, retrain_days)


def _joined(history: list[Columns]) -> Columns:
    usual = {"generation": 0, "impressions": 1}
    return {
        name: np.concatenate(
            [part[name] if name in part else np.full(len(part["number"]), usual[name]) for part in history]
        )
        for name in dict.fromkeys(name for part in history for name in part)
    }
