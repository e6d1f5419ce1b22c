"""The top candidates by c/n + optimism * sqrt(2 ln(sum of n) / n), at a cost that follows the slate.

A query's last slate is kept in order as its front. Its other candidates wait in a tournament,
whose time is the factor optimism * sqrt(2 ln(sum of n)) that all of their bonuses share.
"""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Reals, Visit
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.memory import aligned_zeros, prefetch_stretch
from slatelab.engine.random import Key, child
from slatelab.policies.items import tournament
from slatelab.policies.items.bounds import bound, bound_propensities, insert, line, shuffle_ties, time_of
from slatelab.policies.items.counts import Counts, count, overnight, prefetch_query

_QUERY = np.dtype([("built", "?"), ("front", "i8"), ("time", "f8"), ("key", "u8")], align=True)


class Leaders(NamedTuple):
    counts: Counts
    optimism: float  # 0 is greedy
    queries: np.ndarray
    trees: np.ndarray  # two nodes for each candidate
    fronts: np.ndarray  # a query's front begins where its candidates do
    scores: np.ndarray  # scratch: the front's scores, or all of a query's

    @staticmethod
    def over(counts: Counts, optimism: float, widest: int) -> "Leaders":
        size = len(counts.clicks)
        queries = np.zeros(len(counts.totals), _QUERY)
        trees = aligned_zeros(2 * size, tournament.NODE)
        return Leaders(counts, optimism, queries, trees, np.zeros(size, np.uint32), np.zeros(widest))

    def wake(self, day: Day) -> None:
        if overnight(self.counts, day):
            for query in range(len(self.queries)):
                self.queries[query]["built"] = False

    def score(self, visit: Visit, item: int, key: Key) -> float:
        return bound(self.counts, self.optimism, visit.query, item)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        first, last = prefetch_query(self.counts, visit.query)
        prefetch_stretch(self.fronts, first, last)
        prefetch_stretch(self.trees, 2 * first, 2 * last)
        first, tree = _tree(self, visit.query)
        query, front, scores = self.queries[visit.query], self.fronts[first:], self.scores
        time = query["time"] = time_of(self.counts, self.optimism, visit.query)
        if not query["built"]:
            _build(self, visit.query, child(key, 0))
        tournament.advance(tree, time, child(key, 1))

        size, leaving, joining = query["front"], child(key, 2), child(key, 3)
        _sort(self, front, size, time)
        while size > len(slate) or (size > 0 and scores[size - 1] <= tournament.best_score(tree, time)):
            size -= 1
            base, slope = line(self.counts, self.optimism, front[size])
            tournament.enter(tree, front[size] - first, base, slope, time, child(leaving, size))
        shuffle_ties(front, scores, size, child(key, 4))
        for slot in range(size, len(slate)):
            front[slot] = first + tournament.take_best(tree, time, child(joining, slot))
        query["front"], query["key"] = len(slate), child(key, 5)
        for slot in range(len(slate)):
            slate[slot] = front[slot]

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        return bound_propensities(self.counts, self.optimism, self.scores, visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        first, tree = _tree(self, visit.query)
        query = self.queries[visit.query]
        for slot in range(count(self.counts, visit, slate, rewards) * query["built"]):
            if tournament.is_present(tree, slate[slot] - first):
                base, slope = line(self.counts, self.optimism, slate[slot])
                tournament.enter(
                    tree, slate[slot] - first, base, slope, query["time"], child(query["key"], 0)
                )
                query["key"] = child(query["key"], 1)


@kernel
def _tree(leaders: Leaders, query: int) -> tuple[int, np.ndarray]:
    first, last = leaders.counts.starts[query], leaders.counts.starts[query + 1]
    return first, leaders.trees[2 * first : 2 * last]


@kernel
def _sort(leaders: Leaders, front: np.ndarray, size: int, time: float) -> None:
    """Score the front again and sort it by insertion, as it is nearly in order."""
    for slot in range(size):
        base, slope = line(leaders.counts, leaders.optimism, front[slot])
        insert(front, leaders.scores, slot, front[slot], base + time * slope)


@cold_kernel
def _build(leaders: Leaders, number: int, key: Key) -> None:
    first, tree = _tree(leaders, number)
    for entrant in range(len(tree) // 2):
        base, slope = line(leaders.counts, leaders.optimism, first + entrant)
        tournament.seat(tree, entrant, base, slope, leaders.counts.on_sale[first + entrant])
    query = leaders.queries[number]
    query["built"], query["front"] = True, 0
    tournament.play_all(tree, query["time"], key)
