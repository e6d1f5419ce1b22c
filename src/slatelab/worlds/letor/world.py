"""The learning-to-rank world, as a study sees it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from slatelab.clicks.chain import Chain
from slatelab.engine.briefing import Briefing
from slatelab.engine.machine import free_memory
from slatelab.engine.random import generator, root_key
from slatelab.engine.tables import Feature, Tables, as_text
from slatelab.errors import InputError
from slatelab.settings import Assumption
from slatelab.worlds.attraction import Tabulated, Traits
from slatelab.worlds.composed import SlateWorld
from slatelab.worlds.letor.grading import GradedStage, Grades
from slatelab.worlds.letor.options import LetorOptions
from slatelab.worlds.letor.reading import MAX_FEATURES, Graded, made_up, read_graded
from slatelab.worlds.slates.stage import METRICS, Parts, SlateStage
from slatelab.worlds.slates.survey import Survey
from slatelab.worlds.traffic import by_query

USERS = {  # by grade: the chance of a click, and of stopping after one (Oosterhuis and de Rijke, 2018)
    "perfect": ([0.0, 0.2, 0.4, 0.8, 1.0], [0.0] * 5),
    "navigational": ([0.05, 0.3, 0.5, 0.7, 0.95], [0.2, 0.3, 0.5, 0.7, 0.9]),
    "informational": ([0.4, 0.6, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.4, 0.5]),
}
_VALIDATION = 0.2  # of the training queries


class LetorWorld(SlateWorld):
    verdict_metric = "ndcg"

    def __init__(self, settings: LetorOptions) -> None:
        self.settings, (train, test) = settings, _split(settings)
        grade, sizes = np.append(train.grade, test.grade), np.append(train.sizes, test.sizes)
        starts, asked, never = np.append(0, sizes.cumsum()), len(train.sizes), np.zeros(1, np.int64)
        self.traffic = by_query(np.arange(asked), starts, settings.slate, never)
        is_whole = any(gauge.reads_tests for gauge in settings.gauges.values())
        depth = int(test.sizes.max(initial=0)) if is_whole else settings.cutoff
        tests = by_query(np.arange(asked, len(sizes)), starts, depth, never)
        self.grades = Grades.of(grade, starts, settings.cutoff, settings.slate, settings.discount, tests)
        self.item_of = np.where(np.arange(len(grade)) < len(train.grade), np.arange(len(grade)), 0).astype(
            np.int32
        )

        level = np.round(grade * 4 / max(grade.max(), 1)).astype(int)  # on the users' five grades
        click, stop = (np.array(chances)[level] for chances in USERS[settings.users])
        if given := settings.attraction:
            if len(given) <= grade.max():
                raise InputError(f"world.attraction: give a chance for each grade from 0 to {grade.max()}")
            click = np.array(given)[grade]
        shown, rng = int(self.traffic.requests["slots"].max()), generator(settings.seed, "click model")
        self.attraction = Tabulated(click[None])
        self.clicks = (
            Chain.of(shown, 1.0, 1.0)._replace(unsatisfied=1 - stop)
            if settings.stops_by_grade
            else settings.clicks.state(shown, len(grade), rng)
        )

        numbers, vectors = _vectors(train, test, starts if settings.normalise else None)
        query_ids = np.append(as_text(train.query_ids), "test " + as_text(test.query_ids))
        query = np.repeat(np.arange(len(sizes)), sizes)
        self.tables = Tables(
            np.arange(len(grade), dtype=np.int32),
            query_ids[query] + "/" + as_text(np.arange(len(grade)) - starts[query] + 1),
            query_ids,
            features={f"feature_{n}": Feature("item", v) for n, v in zip(numbers, vectors.T, strict=True)},
        )
        slots = int(tests.requests["slots"].max(initial=shown))
        self.briefing = Briefing(slots, 1, starts, vectors=vectors, own_tables=self.tables)
        # Where good documents end the visit, the best order is not the one with the most clicks.
        metrics = {
            n: m for n, m in METRICS.items() if n != "regret" or not (settings.stops_by_grade and stop.any())
        }
        if "regret" not in metrics:
            self.notes = ["A satisfied user stops, so a better ranking can earn fewer clicks. Judge by nDCG."]
        super().__init__(settings.dynamics, settings.gauges, self.grades.metrics() | metrics)
        self.best = np.zeros(0)
        if "regret" in self.metrics:
            self.best = Survey.of(
                self.traffic, self.attraction, self.clicks, self.briefing, np.arange(asked)
            ).best_clicks

    def parts(self, seed: int, run: int, draw: int, days: int) -> Parts:
        visits = np.full(days, self.settings.visits_per_day)
        return Parts(
            replace(self.briefing, days=days, stream=(seed, run)),
            self.traffic._replace(visits=visits, key=root_key(seed, run, "traffic")),
            lambda users: self.attraction,
            self.clicks,
            lambda: Traits.of(self.attraction.values[0], self.briefing.starts),
            self.best.mean,
            self.item_of,
            best_by_request=self.best,
        )

    def staged(self, parts: Parts) -> SlateStage:
        return GradedStage(super().staged(parts), self.grades)

    def rests_on(self, metric: str, score_file: Path | None, unsupported: float) -> list[str]:
        if not isinstance(path := self.settings.train, Path):
            return super().rests_on(metric, score_file, unsupported)
        return [f"The grades are those of {path.name}, and how they turn into clicks is assumed."]

    def static_assumptions(self) -> list[Assumption]:
        world, tests = self.settings, len(self.grades.tests.requests)
        source = f"queries of {world.train.name}" if isinstance(world.train, Path) else "made-up queries"
        users = f"as {world.attraction}" if world.attraction else f"as those of {world.users} users"
        stops = "never stop" if world.users == "perfect" else f"stop after a click as {world.users} users do"
        stopping = f"They read from the top, and {stops}."
        return [
            Assumption(
                f"{world.visits_per_day:,} visits a day each ask one of {len(self.traffic.requests):,} "
                f"{source}, and see up to {world.slate} documents, which have "
                f"{len(self.briefing.tables.features):,} features."
                + f" Rankers are tested on {tests:,} test queries after each day."
                * (tests > 0)
            ),
            Assumption(f"The chances of a click follow a document's grade, {users}."),
            Assumption(stopping) if world.stops_by_grade else world.clicks.assumption(),
        ]


def _split(settings: LetorOptions) -> tuple[Graded, Graded]:
    """A held-out query with no relevant document has no nDCG, and is left out."""
    train = read_graded(settings.train) if isinstance(settings.train, Path) else made_up(settings.seed)
    train, test = _hold_out(settings, train, "test", settings.holdout, "held-out queries")
    if settings.is_tuning:
        train, test = _hold_out(settings, train, "validation", _VALIDATION, "validation queries")
    relevant = np.bincount(np.repeat(np.arange(len(test.sizes)), test.sizes), test.grade, len(test.sizes))
    if not train.grade.any() or (settings.is_tested and not relevant.any()):
        which = "held-out" if train.grade.any() else "training"
        raise InputError(f"world: no {which} query has a document with a grade above 0")
    return train, test.take(relevant > 0)


def _hold_out(
    settings: LetorOptions, train: Graded, key: str, share: float, lot: str
) -> tuple[Graded, Graded]:
    """The queries of the file that this key names, or else a share of the others."""
    if path := getattr(settings, key):
        if not isinstance(settings.train, Path):
            raise InputError(f"world.{key} is a file, so give world.train as one too")
        return train, read_graded(path)
    held_out = generator(settings.seed, lot).permutation(len(train.sizes)) < share * len(train.sizes)
    return train.take(~held_out), train.take(held_out)


def _vectors(train: Graded, test: Graded, starts: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The features' numbers, and their values, scaled within any such queries.

    A feature that no row has keeps its column, unless the numbers are too high for that.
    """
    columns = np.union1d(train.features.indices, test.features.indices)
    if len(columns) and columns[-1] <= MAX_FEATURES:
        columns = np.arange(min(columns[0], 1), columns[-1] + 1)
    rows = len(train.grade) + len(test.grade)
    if not 0 < len(columns) <= MAX_FEATURES or 8 * rows * len(columns) > free_memory():
        raise InputError(
            f"world: {rows:,} documents have {len(columns):,} features; give from 1 to {MAX_FEATURES:,}, "
            "and no more than fit in memory"
        )
    vectors = np.zeros((rows, len(columns)), np.float32)
    for part, block in zip((train, test), np.split(vectors, [len(train.grade)]), strict=True):
        features = part.features.copy()
        features.resize(len(block), columns[-1] + 1)
        features[:, columns].toarray(out=block)
    for block in np.split(vectors, starts[1:-1]) if starts is not None else ():
        block -= block.min(axis=0)
        block /= np.maximum(block.max(axis=0), np.finfo(np.float32).tiny)
    return columns, vectors
