"""Fixed scores or probabilities from a file."""

import math
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Policy, Reals, Visit
from slatelab.engine.kernels import kernel
from slatelab.engine.ordering import count_below
from slatelab.engine.random import Key, child, exponential, uniform
from slatelab.engine.tables import as_text, codes_among
from slatelab.errors import InputError
from slatelab.policies.contract import Deployment
from slatelab.policies.items.counts import Counts
from slatelab.policies.items.leaders import Leaders
from slatelab.policies.top import Top, show_top, top_propensities
from slatelab.policies.wrappers.frozen import Frozen
from slatelab.policies.wrappers.settings import RankerSettings
from slatelab.settings import StudyFile

if TYPE_CHECKING:
    from slatelab.logs.score_file import Scores

_LAST = 1e-250  # the weight of an item that is drawn only when no other is left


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
            self.weights[item] = _LAST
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


class Listed(NamedTuple):
    """Looks up each visit's own list. Probabilities become a race: the top of ln(weight / exponential)."""

    strides: tuple[int, ...]  # a visit's key is the sum of these times its request, user, query and group
    keys: np.ndarray  # rising
    starts: np.ndarray  # by key: its rows
    items: np.ndarray  # by row, rising within a key
    values: np.ndarray
    item_of: np.ndarray  # by candidate
    races: bool
    top: Top

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        _look_up(self, visit)
        scores = self.top.scores
        for place in range(len(visit.candidates) if self.races else 0):
            scores[place] = math.log(max(scores[place], _LAST)) - math.log(
                exponential(child(key, 2 + place)) + _LAST
            )
        show_top(self.top, scores, visit, slate, child(key, 0))

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        _look_up(self, visit)
        return not self.races and top_propensities(self.top.scores, visit, slate, out)


@kernel
def _look_up(policy: Listed, visit: Visit) -> None:
    by_request, by_user, by_query, by_group = policy.strides
    key = by_request * visit.request + by_user * visit.user + by_query * visit.query + by_group * visit.group
    first = policy.starts[count_below(policy.keys, key)]
    end = policy.starts[count_below(policy.keys, key + 1)]
    for place in range(len(visit.candidates)):
        item = policy.item_of[visit.candidates[place]]
        row = first + count_below(policy.items[first:end], item)
        policy.top.scores[place] = (
            policy.values[row] if row < end and policy.items[row] == item else -math.inf
        )


class ScoresSettings(RankerSettings):
    """Shows the highest scores, ties at random, or draws by probability without replacement."""

    actions = "any"
    exact = leaves_traces = True

    path: StudyFile
    """A table with `item_id`, any of `query`, `segment`, `user_id` and `request_id`, and `score` or
    `probability`. Items that it leaves out come last. The feed world's items and users are numbered from 0,
    and the storefront's items are its templates."""

    def as_taught_by_log(self) -> Self:
        return self.at_rest()

    @property
    def is_impersonal(self) -> bool:
        return not self.holdout and set(self._file().keys) <= {"query"}

    def ranker(self, stage: Deployment) -> Policy:
        briefing, (listed, values) = stage.briefing, self._laid_over(stage.briefing)
        if not listed.races:
            return self.exploiter(stage)
        if values is None:
            return listed._replace(top=Top.over(briefing))
        weights, table = np.maximum(values, _LAST), (np.zeros(0, np.int64), np.zeros((0, 0)))
        if stage.with_propensities:
            from slatelab.policies.propensities import drawn

            table = drawn(briefing.query_of, weights, briefing.slots)
        return Urn(briefing.starts, weights, np.zeros(2 * len(weights)), np.zeros(1, np.bool_), *table)

    def exploiter(self, stage: Deployment) -> Policy:
        """Where it can be, this is greedy over counts that hold each item's rank and never change."""
        briefing, (listed, values) = stage.briefing, self._laid_over(stage.briefing)
        if values is None:
            return listed._replace(races=False, top=Top.over(briefing))
        ranks = np.unique(np.append(values, -np.inf), return_inverse=True)[1][:-1].astype(float)
        on_sale, queries = np.ones(len(ranks), np.bool_), np.ones(len(briefing.starts) - 1)
        counts = Counts(briefing.starts, ranks, np.ones(len(ranks)), on_sale, queries, np.ones(1), False, 1.0)
        return Frozen(Leaders.over(counts, 0.0, briefing.widest))

    def _file(self) -> "Scores":
        status = self.path.stat()
        return _read(self.path, status.st_mtime_ns, status.st_size)

    def _laid_over(self, briefing: Briefing) -> tuple[Listed, np.ndarray | None]:
        """Also each candidate's value, where that is all that a visit needs. A world's runs share both."""
        scores, kept = self._file(), briefing.tables.derived
        if kept.get(self.path, (None,))[0] is not scores:
            kept[self.path] = scores, *_lay_over(scores, briefing)
        return kept[self.path][1:]


def _lay_over(scores: "Scores", briefing: Briefing) -> tuple[Listed, np.ndarray | None]:
    import pandas as pd

    table, tables = scores.table, briefing.tables
    if scores.position is not None and (scores.value < 1).any():
        raise InputError(
            f"{table.name}: probabilities by position do not say which items go together; remove it"
        )
    table.refuse_repeats(*scores.keys, "item_id")
    known = {"request_id": tables.request_ids, "user_id": tables.user_ids, "query": tables.query_ids}
    known |= {"segment": tables.segment_ids, "item_id": tables.item_ids}
    codes: dict[str, np.ndarray] = {}
    for name in ("item_id", *scores.keys):
        if (ids := known[name]) is None:
            raise InputError(f"{table.name} has a column {name}, but the world has none; remove it")
        if (codes.setdefault(name, codes_among(as_text(ids), table[name])) < 0).all():
            raise InputError(
                f"{table.name} scores none of the world's items: it has the {name} {table[name][0]!r}, "
                f"and the world {str(ids[0])!r}"
            )
    strides, bound = dict.fromkeys(("request_id", "user_id", "query", "segment"), 0), 1
    for name in ["request_id"] if "request_id" in codes else scores.keys:  # a request implies the others
        strides[name], bound = bound, bound * len(known[name])  # type: ignore[arg-type]
    rows = np.flatnonzero(np.min(list(codes.values()), axis=0) >= 0)
    key = sum((strides[name] * codes[name][rows] for name in scores.keys), 0 * rows)
    item = codes["item_id"][rows]
    order = np.lexsort((item, key))
    values = (scores.value if scores.position is None else -1.0 * scores.position)[rows[order]]
    keys, starts = np.unique(key[order], return_index=True)
    races = scores.are_probabilities and scores.position is None
    lists = keys, np.append(starts, len(rows)), item[order], values
    listed = Listed(tuple(strides.values()), *lists, tables.item, races, Top.over(briefing))
    if not briefing.whole_queries or set(scores.keys) - {"query"}:
        return listed, None
    width = len(tables.item_ids)
    row = pd.Index(key[order] * width + item[order]).get_indexer(
        strides["query"] * briefing.query_of * width + tables.item
    )
    return listed, np.append(values, 0.0 if races else -np.inf)[row]


@lru_cache(maxsize=8)
def _read(path: Path, *version: int) -> "Scores":
    from slatelab.logs.score_file import read_scores

    return read_scores(path)


SETTINGS = ScoresSettings
