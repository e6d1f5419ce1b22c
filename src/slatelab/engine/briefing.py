"""What a policy may know before its first visit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from slatelab.engine.random import generator
from slatelab.engine.tables import Columns, Tables
from slatelab.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

MAX_GROUPS = 1000

Sample = tuple[np.ndarray, np.ndarray]  # features (visits, columns) and rewards


class LoggedPages(NamedTuple):
    """The page of each of a log's requests."""

    starts: np.ndarray  # request r showed shown[starts[r] : starts[r + 1]]
    shown: np.ndarray  # int32: candidates


class PastTraffic(NamedTuple):
    """What the log that a world was fitted to says."""

    counts: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # clicks and trials, given position weights
    impressions: Callable[[], Columns]  # as `Tables.frame` takes them
    pages: LoggedPages
    scores: np.ndarray = np.zeros(0)  # the incumbent's, by row of `pages`; empty where none are logged
    money: Callable[[str], tuple[np.ndarray, np.ndarray]] | None = None  # each row's candidate and amount
    reward: str = "clicks"  # what `counts` and `impressions` count


class EarlierClicks(NamedTuple):
    """Who liked what before the first day, where nobody knows what they were shown."""

    user: np.ndarray
    candidate: np.ndarray


class Trials(NamedTuple):
    """Visits that a storefront can play outside a run, for warm starts."""

    visits: int  # in the whole run
    earlier: Callable[[int], Sample]  # so many from before the run, with every template's reward
    first: Callable[[np.ndarray], Sample]  # the run's first, as logged if it shows these templates


@dataclass(frozen=True)
class Briefing:
    """A plug-in's constructor gets this as `world`.

    A candidate is a query's item, or a template. Candidates are numbered from 0, query after query.
    """

    slots: int  # the most that a slate has
    days: int
    starts: np.ndarray  # int64 (queries + 1): query q has candidates starts[q] to starts[q + 1]
    users: int = 0  # visits have user numbers below this; 0 where users are not told apart
    whole_queries: bool = True  # every visit offers all of its query's candidates that are on sale
    templates: tuple[str, ...] = ()  # the candidates' names, where they are a storefront's templates
    vectors: np.ndarray | None = None  # (candidates, dimensions), where the world states them
    supplier_of: np.ndarray | None = None  # by candidate
    examination: np.ndarray = field(default_factory=lambda: np.zeros(0))  # by position, as fitted to a log
    past: PastTraffic | None = None
    earlier: EarlierClicks | None = None
    trials: Trials | None = None
    feature_names: tuple[str, ...] = ()  # of `visit.features`
    feature_sets: Mapping[str, np.ndarray] = field(default_factory=dict)  # the columns of each, if any
    own_tables: Tables | None = None
    stream: tuple[int | str, ...] = ()  # for draws made before the first visit

    @property
    def candidates(self) -> int:
        return int(self.starts[-1])

    @property
    def query_of(self) -> np.ndarray:
        """By candidate."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def widest(self) -> int:
        """At least as many candidates as any visit has."""
        return max(int(np.diff(self.starts).max()), self.slots)

    @cached_property
    def tables(self) -> Tables:
        """The world's own ids and features, or else just numbers from 0."""
        return self.own_tables or Tables.of_items(np.arange(self.candidates))

    @property
    def has_vectors(self) -> bool:
        return self.vectors is not None or bool(self.own_tables and self.own_tables.named("item"))

    @cached_property
    def item_vectors(self) -> np.ndarray:
        """Where the world states none, they are the items' features, each with mean 0 and variance 1."""
        if self.vectors is not None or not self.has_vectors:
            return read_only(np.zeros((self.candidates, 0)) if self.vectors is None else self.vectors)
        features = np.ma.masked_invalid(self.tables.encoded("item")[1])
        return read_only(
            ((features - features.mean(axis=0)) / features.std(axis=0)).filled(0.0)[self.tables.item]
        )

    def visible(self, feature_set: str) -> np.ndarray:
        """The columns of `visit.features` that a policy sees: all, unless the world has sets of them."""
        return self.feature_sets.get(feature_set, np.arange(self.features))

    def groups(self, feature: str) -> np.ndarray:
        """By candidate: its group from 0, by an item's feature or by "supplier". Raises InputError."""
        import pandas as pd

        known = {name: values[self.tables.item] for name, values in self.tables.named("item").items()}
        known = ({} if self.supplier_of is None else {"supplier": self.supplier_of}) | known
        known |= self.tables.named("candidate")
        if feature not in known:
            raise InputError(f"groups: {unknown('feature of items', feature, list(known) or ['none'])}")
        group, labels = pd.factorize(known[feature], use_na_sentinel=False)
        if not 2 <= len(labels) <= MAX_GROUPS:
            raise InputError(f"groups: {feature!r} has {len(labels):,} values; it needs 2 to {MAX_GROUPS:,}")
        return group.astype(np.int32)

    # The rest is for plug-ins, to which an item is a candidate.

    items = candidates

    @property
    def features(self) -> int:
        return len(self.feature_names)

    @cached_property
    def rng(self) -> np.random.Generator:
        return generator(*self.stream)

    @cached_property
    def history(self) -> tuple[np.ndarray, np.ndarray]:
        """By item, a log's clicks, and its impressions weighted by `examination`, or any `earlier` clicks."""
        clicks, trials = self.past.counts(self.examination) if self.past else np.zeros((2, self.candidates))
        if self.earlier:
            clicks = np.bincount(self.earlier.candidate, minlength=self.candidates)
        return np.array(clicks, float), np.array(trials, float)

    @cached_property
    def names(self) -> list[str]:
        return list(map(str, self.tables.item_ids[self.tables.item]))

    @cached_property
    def item_features(self) -> "pd.DataFrame":
        return self.tables.frame({"query": self.query_of, "candidate": np.arange(self.candidates)})

    @cached_property
    def user_features(self) -> "pd.DataFrame":
        return self.tables.frame({"user": np.arange(self.users)})

    @property
    def candidate_feature_names(self) -> tuple[str, ...]:
        return self.tables.encoded("offer")[0]


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
