"""Fair exposure: slates are drawn from a plan, which Python renews between visits."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.callback import Callback, call
from slatelab.engine.contract import Day, Ids, Policy, Reals, Visit, select, update, wake
from slatelab.engine.ordering import holds
from slatelab.engine.random import Key, child, uniform
from slatelab.policies.items.counts import Counts, count, overnight
from slatelab.policies.wrappers.exposure import decompose, fair_positions
from slatelab.policies.wrappers.item_exposure import fair_lottery
from slatelab.stats.shrinkage import smoothed_rate

_FIRST_PLAN = 16  # visits; plans then come at doubling intervals, up to the usual one


class Fair(NamedTuple):
    inner: Policy
    counts: Counts  # for merit
    group: np.ndarray  # by candidate
    fairness: float
    by_merit: bool
    size: int  # of the candidate set, before each group's best item is added
    every_group: bool
    every_visits: int
    votes: np.ndarray  # by candidate: the attention that the inner policy meant it to have, since the plan
    unplanned: np.ndarray  # by candidate: it has come or gone since then
    visits: np.ndarray  # (queries, 2): before the last plan, and since
    slates: np.ndarray  # (queries, terms, slots): the plans; -1 where a plan has too few items
    cumulative: np.ndarray  # (queries, terms): of the slates' probabilities; 0 until a query has a plan
    next_plan: np.ndarray  # one visit number
    ranking: np.ndarray  # scratch, by slot
    planner: Callback

    @staticmethod
    def around(
        inner: Policy,
        briefing: Briefing,
        attention: np.ndarray,
        suppliers: np.ndarray | None,
        *,
        fairness: float,
        by_merit: bool,
        size: int,
        every_visits: int,
    ) -> "Fair":
        candidates, queries = briefing.candidates, len(briefing.starts) - 1
        clicks, trials = briefing.past.counts(attention) if briefing.past else np.zeros((2, candidates))
        on_sale, totals = np.ones(candidates, np.bool_), np.ones(queries)
        counts = Counts(briefing.starts, clicks + 0.0, trials + 1.0, on_sale, totals, attention, False, 1.0)
        terms = 3 * min(2 * size, briefing.widest)  # more than a vertex of the program has
        fair = Fair(
            inner,
            counts,
            np.arange(candidates) if suppliers is None else suppliers.astype(np.int64),
            fairness,
            by_merit,
            size,
            suppliers is not None,
            every_visits,
            votes=np.zeros(candidates),
            unplanned=np.zeros(candidates, np.bool_),
            visits=np.zeros((queries, 2), np.int64),
            slates=np.zeros((queries, terms, briefing.slots), np.int32),
            cumulative=np.zeros((queries, terms)),
            next_plan=np.array([min(_FIRST_PLAN, every_visits)]),
            ranking=np.zeros(briefing.slots, np.int32),
            planner=Callback.to_nothing(),
        )
        return fair._replace(planner=Callback.to_python(fair.plan))

    def wake(self, day: Day) -> None:
        wake(self.inner, day)
        overnight(self.counts, day)
        for item in day.gone:
            self.unplanned[item], self.votes[item] = True, 0.0
        for item in day.arrived:
            self.unplanned[item] = True

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        """The inner policy's choice fills any slot that the plan cannot."""
        while visit.served and visit.number >= self.next_plan[0]:
            call(self.planner, (0,))
        ranking, cumulative = self.ranking[: len(slate)], self.cumulative[visit.query]
        select(self.inner, visit, ranking, child(key, 0))
        if visit.served:
            self.visits[visit.query, 1] += 1
            for slot in range(len(ranking)):
                self.votes[ranking[slot]] += self.counts.weights[slot]
        term, lot = 0, uniform(child(key, 1))
        while 0 < cumulative[term] <= lot:
            term += 1
        for slot in range(len(slate)):
            item = self.slates[visit.query, term, slot]
            slate[slot] = item if cumulative[term] and item >= 0 and not self.unplanned[item] else -1
        rank = 0
        for slot in range(len(slate)):
            if slate[slot] < 0:
                while holds(slate, len(slate), ranking[rank]):
                    rank += 1
                slate[slot] = ranking[rank]

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        update(self.inner, visit, slate, rewards)
        count(self.counts, visit, slate, rewards)

    def plan(self, _: int = 0) -> int:
        """Renew the plans of the queries that have had visits enough."""
        before, since = self.visits.T
        for query in np.flatnonzero(since >= before.clip(1, self.every_visits)).tolist():
            self._plan(query)
            self.visits[query] = before[query] + since[query], 0
        self.next_plan[0] += min(self.next_plan[0], self.every_visits)
        return 0

    def _plan(self, query: int) -> None:
        counts, span = self.counts, slice(*self.counts.starts[query : query + 2])
        items = span.start + np.flatnonzero(counts.on_sale[span])
        clicks, trials = counts.clicks[items], counts.trials[items]
        merit = smoothed_rate(clicks, trials - 1, smoothed_rate(clicks.sum(), trials.sum() - len(items), 0.5))
        chosen = self._candidate_set(items, merit)
        items, merit = items[chosen], merit[chosen]

        slots = min(len(items), self.slates.shape[2])
        attention = counts.weights[:slots]
        if self.every_group:
            group = np.unique(self.group[items], return_inverse=True)[1]
            due = self._due(np.bincount(group, merit))
            slates, shares = decompose(fair_positions(merit, attention, group, due))
        else:
            slates, shares = fair_lottery(merit, attention, self._due(merit))
        self.slates[query], self.cumulative[query] = -1, 1.0
        self.slates[query, : len(slates), :slots] = items[slates]
        self.cumulative[query, : len(slates) - 1] = np.cumsum(shares)[:-1]
        self.votes[span], self.unplanned[span] = 0.0, ~counts.on_sale[span]

    def _due(self, merit: np.ndarray) -> np.ndarray:
        """The least share of exposure for each item, or each group."""
        claim = merit if self.by_merit else np.ones(len(merit))
        return self.fairness * claim / claim.sum()

    def _candidate_set(self, items: np.ndarray, merit: np.ndarray) -> np.ndarray:
        """The inner policy's favourites, then the best by merit, and perhaps each group's best as well."""
        lots = np.random.default_rng(self.next_plan).random(len(items))
        order = np.lexsort((lots, -merit, -self.votes[items]))
        if not self.every_group:
            return order[: self.size]
        best_of_group = np.sort(np.unique(self.group[items[order]], return_index=True)[1])
        further = best_of_group[best_of_group >= self.size][: self.size]
        return np.append(order[: self.size], order[further])
