"""Fixed scores or probabilities from a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from pydantic import PrivateAttr

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Policy, Reals, Visit
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, uniform
from slatelab.policies.contract import Deployment
from slatelab.policies.derived import once
from slatelab.policies.items.counts import Counts
from slatelab.policies.items.leaders import Leaders
from slatelab.policies.listed import LAST, Listed, Lists
from slatelab.policies.wrappers.frozen import Frozen
from slatelab.policies.wrappers.settings import RankerSettings
from slatelab.settings import Probability, StudyFile

if TYPE_CHECKING:
    from slatelab.logs.score_file import Scores


class Urn(NamedTuple):
    """Draws by weight without replacement, from a tree of sums for each query."""

    starts: np.ndarray
    weights: np.ndarray
    trees: np.ndarray  # two nodes for each candidate; node i is the sum of nodes 2i and 2i + 1
    restocked: np.ndarray  # one flag: items have come or gone
    profile: np.ndarray  # by candidate: its row of `table`; both are empty unless propensities are wanted
    table: np.ndarray  # (profiles, slots)

    def wake(self, day: Day) -> None:
        for item in day.gone:
            self.weights[item] = 0.0
        for item in day.arrived:
            self.weights[item] = LAST
        changed = len(day.gone) + len(day.arrived) > 0
        self.restocked[0] |= changed
        for query in range(len(self.starts) - 1 if changed or day.number == 0 else 0):
            first, size = self.starts[query], self.starts[query + 1] - self.starts[query]
            tree = self.trees[2 * first : 2 * (first + size)]
            for node in range(2 * size - 1, 0, -1):
                tree[node] = (
                    self.weights[first + node - size] if node >= size else tree[2 * node] + tree[2 * node + 1]
                )

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        first, size = self.starts[visit.query], self.starts[visit.query + 1] - self.starts[visit.query]
        tree = self.trees[2 * first : 2 * (first + size)]
        for slot in range(len(slate)):
            node, mass = 1, uniform(child(key, slot)) * tree[1]
            while node < size:
                right = (mass >= tree[2 * node]) & (tree[2 * node + 1] > 0)
                mass -= tree[2 * node] * right
                node = 2 * node + right
            slate[slot] = first + node - size
            _set_leaf(tree, node, 0.0)
        for item in slate:
            _set_leaf(tree, item - first + size, self.weights[item])

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        for slot in range(len(slate)):
            out[slot] = self.table[self.profile[slate[slot]], slot]
        return not self.restocked[0]


@kernel
def _set_leaf(tree: np.ndarray, node: int, weight: float) -> None:
    tree[node] = weight
    while node > 1:
        node //= 2
        tree[node] = tree[2 * node] + tree[2 * node + 1]


class ScoresSettings(RankerSettings):
    """Shows the highest scores, ties at random, or draws by probability without replacement."""

    actions = "any"
    exact = leaves_traces = fixed = True

    path: StudyFile
    """A table with `item_id`, any of `query`, `segment`, `user_id` and `request_id`, and `score`,
    `probability` or, for a fixed ranking, `position`. Items that it leaves out come last. The feed world's
    items and users are numbered from 0, and the storefront's items are its templates."""
    max_unmatched: Probability = 0.05
    """The share of visits for which the table may have no row. They get a random page. Raising it also states
    that ids which differ only in letter case, spaces or zeros are meant to."""

    _columns: Mapping[str, str] = PrivateAttr({})

    def beside_log(self, columns: Mapping[str, str]) -> Self:
        policy = self.model_copy()
        policy._columns = columns
        return policy

    @property
    def score_file(self) -> Path:
        return self.path

    def as_taught_by_log(self) -> Self:
        return self.at_rest()

    @property
    def is_impersonal(self) -> bool:
        return not (self.holdout or self.has_rules) and set(self._file().keys) <= {"query"}

    def known_scores(self, briefing: Briefing) -> np.ndarray:
        scores = self._file()
        return scores.value if scores.position is None else -1.0 * scores.position

    def ranker(self, stage: Deployment) -> Policy:
        briefing, (lists, values) = stage.briefing, self._laid_over(stage.briefing)
        if not _races(self._file()):
            return self.exploiter(stage)
        if values is None:
            return Listed.over(lists, True, briefing)
        weights, table = np.maximum(values, LAST), (np.zeros(0, np.int64), np.zeros((0, 0)))
        if stage.with_propensities:
            from slatelab.policies.propensities import drawn

            table = drawn(briefing.query_of, weights, briefing.slots)
        return Urn(briefing.starts, weights, np.zeros(2 * len(weights)), np.zeros(1, np.bool_), *table)

    def exploiter(self, stage: Deployment) -> Policy:
        """Where it can be, this is greedy over counts that hold each item's rank and never change."""
        briefing, (lists, values) = stage.briefing, self._laid_over(stage.briefing)
        if values is None:
            return Listed.over(lists, False, briefing)
        ranks = np.unique(np.append(values, -np.inf), return_inverse=True)[1][:-1].astype(float)
        on_sale, queries = np.ones(len(ranks), np.bool_), np.ones(len(briefing.starts) - 1)
        counts = Counts(briefing.starts, ranks, np.ones(len(ranks)), on_sale, queries, np.ones(1), False, 1.0)
        return Frozen(Leaders.over(counts, 0.0, briefing.widest))

    def _file(self) -> "Scores":
        from slatelab.logs.score_codes import scores_at

        return scores_at(self.path, self._columns.items())

    def _laid_over(self, briefing: Briefing) -> tuple[Lists, np.ndarray | None]:
        """Also each candidate's value, where that is all that a visit needs. A world's runs share both."""
        scores = self._file()
        return once(
            briefing.tables,
            (self.path, self.max_unmatched, briefing.whole_queries),
            lambda: _lay_over(scores, briefing, self.max_unmatched),
            scores,
        )


def _races(scores: "Scores") -> bool:
    return scores.are_probabilities and scores.position is None


def _lay_over(scores: "Scores", briefing: Briefing, max_unmatched: float) -> tuple[Lists, np.ndarray | None]:
    import pandas as pd

    from slatelab.logs.score_codes import coded

    tables = briefing.tables
    rows, width = coded(scores, tables, max_unmatched), len(tables.item_ids)
    if not briefing.whole_queries or set(scores.keys) - {"query"}:
        return Lists.of(rows), None
    key = briefing.query_of * len(scores.keys)
    row = pd.Index(rows.key * width + rows.item).get_indexer(key * width + tables.item)
    return Lists.of(rows), np.append(rows.value, 0.0 if _races(scores) else -np.inf)[row]


SETTINGS = ScoresSettings
