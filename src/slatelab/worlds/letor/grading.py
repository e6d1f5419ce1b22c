"""nDCG of the slates that visits see, and of each day's last ranker on the held-out queries."""

from typing import Any, NamedTuple, cast

import numpy as np

from slatelab.clicks.state import attend
from slatelab.engine.contract import (
    OFFLINE,
    Day,
    Observer,
    Page,
    Reals,
    Visit,
    WorldState,
    arrive,
    open_day,
    respond,
    with_visitor,
)
from slatelab.engine.kernels import kernel
from slatelab.engine.loop import Run, Tally
from slatelab.engine.tables import Columns
from slatelab.worlds.attraction import attract
from slatelab.worlds.contract import Measures, Metric
from slatelab.worlds.slates.stage import SlateStage, StageAround
from slatelab.worlds.traffic import Requests

_SUMS = np.dtype([(name, "f8") for name in ("online", "visits", "offline", "tests", "discounted")])
_NOW = np.dtype([("turns", "i8"), ("weight", "f8")])  # today's real visits; the next one's discount


class Grades(NamedTuple):
    grade: np.ndarray  # by candidate, like the next
    gain: np.ndarray  # 2^grade - 1, over its query's best DCG
    is_judged: np.ndarray  # by query: it has a relevant document
    weights: np.ndarray  # by position, down to the cutoff
    shown: int  # the positions that count at a visit
    discount: float
    tests: Requests  # in turn

    @staticmethod
    def of(
        grade: np.ndarray, starts: np.ndarray, cutoff: int, slate: int, discount: float, tests: Requests
    ) -> "Grades":
        query, gain = np.repeat(np.arange(len(starts) - 1), np.diff(starts)), 2.0**grade - 1
        rank, weights = np.arange(len(grade)) - starts[query], 1 / np.log2(np.arange(cutoff) + 2)
        counted = rank < np.where(
            np.isin(query, tests.requests["query"]), cutoff, shown := min(slate, cutoff)
        )
        at_best = gain[np.lexsort((-gain, query))] * weights[rank * counted] * counted
        best = np.bincount(query, at_best)
        return Grades(grade, gain / np.maximum(best, 1)[query], best > 0, weights, shown, discount, tests)

    def metrics(self) -> dict[str, Metric]:
        at = f"nDCG@{self.shown}"
        offline = (
            {"ndcg": Metric(f"offline nDCG@{len(self.weights)}", is_state=True)}
            if len(self.tests.requests)
            else {}
        )
        return offline | {
            "online_ndcg": Metric(f"online {at}"),
            "discounted_ndcg": Metric(f"discounted total of online {at}", is_state=True),
        }


class Tested(NamedTuple):
    """A world whose days end with a visit for each held-out query."""

    world: WorldState
    grades: Grades
    sums: np.ndarray  # _SUMS records, by day
    now: np.ndarray  # one _NOW record
    rankings: np.ndarray  # (held-out queries, their most slots): the latest

    def open_day(self, day: int) -> Day:
        morning = open_day(self.world, day)
        self.now[0]["turns"] = morning.visits
        return Day(day, morning.visits + len(self.grades.tests.requests), morning.arrived, morning.gone)

    def arrive(self, number: int, day: int, turn: int) -> Visit:
        tests, test = self.grades.tests, turn - self.now[0]["turns"]
        if test < 0:
            visit = arrive(self.world, number - day * len(tests.requests), day, turn)
            return _numbered(visit, number, visit.request)
        return _numbered(arrive(tests, test, day, test), number, OFFLINE)

    def attract(self, visit: Visit, page: Page, offsets: Reals) -> None:
        if visit.request != OFFLINE:
            attract(self.world, _as_within(self, visit), page, offsets)  # type: ignore[arg-type]
        else:
            for slot in range(len(page.slate)):
                page.attraction[slot] = self.grades.gain[page.slate[slot]]

    def attend(self, page: Page) -> None:
        attend(self.world, page)

    def respond(self, visit: Visit, page: Page, outcomes: Reals) -> int:
        grades, sums, ndcg = self.grades, self.sums[visit.day], 0.0
        for slot in range(min(len(page.slate), len(grades.weights))):
            ndcg += grades.weights[slot] * grades.gain[page.slate[slot]]
        if visit.request == OFFLINE:
            sums["offline"] += ndcg
            sums["tests"] += 1
            for slot in range(len(page.slate)):
                page.rewards[slot] = 0.0
                self.rankings[visit.query - grades.tests.requests[0]["query"], slot] = page.slate[slot]
            return 0
        sums["online"] += ndcg
        sums["visits"] += grades.is_judged[visit.query]
        sums["discounted"] += self.now[0]["weight"] * ndcg
        self.now[0]["weight"] *= grades.discount * (self.now[0]["weight"] > 1e-200)
        return respond(self.world, _as_within(self, visit), page, outcomes)


@kernel
def _numbered(v: Visit, number: int, request: int) -> Visit:
    """Its whole numbers get one type, whichever traffic it came from."""
    wide: Any = np.int64(v.user), np.int64(v.query), np.int64(v.group), np.int64(v.slots), np.int64(request)
    user, query, group, slots, row = wide
    return Visit(number, v.day, user, query, group, slots, v.candidates, v.features, row, v.memo, True)


@kernel
def _as_within(world: Tested, visit: Visit) -> Visit:
    number = visit.number - visit.day * len(world.grades.tests.requests)
    return with_visitor(visit, number, visit.day, visit.user)


class GradedStage(StageAround):
    def __init__(self, inner: SlateStage, grades: Grades) -> None:
        super().__init__(inner)
        self.grades = grades

    def start(self) -> tuple[WorldState, Observer | None, Tally]:
        world, observer, tally = self.inner.start()
        sums = np.zeros(self.briefing.days, _SUMS)
        slots = self.grades.tests.requests["slots"]
        rankings = np.full((len(slots), slots.max(initial=0)), -1, np.int32)
        return Tested(world, self.grades, sums, np.array([(0, 1.0)], _NOW), rankings), observer, tally

    def exported(self, rows: Columns) -> tuple[Columns, Columns]:
        logged, truth = self.inner.exported(rows)
        return logged, truth | {"true_grade": self.grades.grade[rows["candidate"]]}

    def within(self, run: Run) -> Run:
        return run._replace(world=cast(Tested, run.world).world)

    def earned(self, world: WorldState) -> np.ndarray:
        return self.inner.earned(cast(Tested, world).world)

    def results(self, run: Run) -> object:
        return self.inner.results(self.within(run)), cast(Tested, run.world).sums

    def measure(self, run: Run) -> Measures:
        measures, sums = self.inner.measure(self.within(run)), cast(Tested, run.world).sums
        states = {"discounted_ndcg": sums["discounted"].cumsum()}
        if len(self.grades.tests.requests):
            states["ndcg"] = sums["offline"] / np.maximum(sums["tests"], 1)
        measures.daily |= states | {"online_ndcg": sums["online"] / np.maximum(sums["visits"], 1)}
        measures.overall |= {name: values[-1] for name, values in states.items()}
        measures.overall["online_ndcg"] = sums["online"].sum() / max(sums["visits"].sum(), 1)
        return measures
