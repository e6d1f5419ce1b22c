"""What a world provides to a study: settings load a World, which sets a Stage for each run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, InstanceOf

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Observer, WorldState
from slatelab.engine.loop import Run, Tally
from slatelab.engine.marks import Function
from slatelab.engine.tables import INCUMBENT_SCORE, Columns, Tables
from slatelab.settings import Assumption, Settings, one_of
from slatelab.stats.interval import Interval
from slatelab.stats.power import LogNoise

MAX_SLATE = 200
MAX_ITEMS = 10_000_000
MAX_USERS = 10_000_000
USUAL_RUNS = 200

_VISITS_PER_BLOCK = 250_000


class Metric(NamedTuple):
    label: str  # as an axis or a column names it: "clicks per visit"
    higher_is_better: bool = True
    is_state: bool = False  # each day's value is where things then stand, and the run's is the last day's
    bounds: tuple[float, float] = (-np.inf, np.inf)  # of what is possible

    @property
    def amount(self) -> str | None:
        """What adds up over visits, as in "clicks"."""
        return self.label.removesuffix(" per visit") if self.label.endswith(" per visit") else None


class Need(Enum):
    """What a policy may need of a stage, as a refusal puts it."""

    ITEMS = "a world in which policies rank items"
    TEMPLATES = 'the templates of a simulated storefront, world.kind = "storefront"'
    USERS = "user ids, as from a log's user_id column"
    ITEM_VECTORS = 'item vectors or item_features; "factorisation" needs neither'
    WHOLE_QUERIES = "every visit to offer all of its query's items, so neither reorder_only nor candidates"
    SUPPLIERS = "a world with a [world.dynamics.suppliers] table"
    FITTED_LOG = 'a study in a world fitted to a log, world.kind = "log"'
    FEATURES = "features, as from item_features or candidates"
    ITEM_FEATURES = "features that differ between a visit's candidates, as from item_features or candidates"
    MONEY = "a world fitted to a log with purchases, revenue or margin"
    TRUTH = "the hidden truth of a simulated world; run it in a study"
    OWN_PAGES = "clicks on the slates that it chose itself, which a log lacks; run it in a study"


class Delay(NamedTuple):
    """How late a policy hears of its pages."""

    batch_visits: int  # 0 is nightly
    lag_days: float
    room: int  # the most pages that can be waiting


@dataclass
class Measures:
    """What is kept of a run. Nothing here grows with its visits."""

    overall: dict[str, float]  # one value for each of the world's metrics
    daily: dict[str, np.ndarray]  # (days,) each
    grouped: dict[str, np.ndarray] = field(default_factory=dict)  # (groups,) each, per visit; also "visits"
    details: dict[str, np.ndarray] = field(default_factory=dict)  # for diagnostics; the same shape every run
    expected: dict[str, float] = field(default_factory=dict)  # some of `overall`, given the pages shown


class Preparation(NamedTuple):
    """How a device with many threads does the work of `Stage.prepare`."""

    visits: int = 4096  # in a block
    state: object = None
    steps: tuple[tuple[Function, int], ...] = ()  # `step(state, until, lane)`, lanes
    scratch: object = None  # arrays that the steps write before anything reads them
    results: object = None  # arrays that the steps change and `measure` reads


class Stage(ABC):
    """The source of one run's visits, which every policy of that run meets. One thread uses it."""

    briefing: Briefing
    delay: Delay | None = None
    static = True  # neither users nor items change
    restocks = False  # items come and go
    money: tuple[str, ...] = ()  # the metrics that its orders earn
    simulated: ClassVar[bool] = True  # it can say what any slate would earn

    @abstractmethod
    def start(self) -> tuple[WorldState, Observer | None, Tally]:
        """One run's own copy of whatever a run changes."""

    def earned(self, world: WorldState) -> np.ndarray:
        """(money, slots): where this run's world writes what its last page earned."""
        return np.zeros((0, self.briefing.slots))

    def provides(self) -> set[Need]:
        briefing = self.briefing
        has = {
            Need.TEMPLATES if briefing.templates else Need.ITEMS: True,
            Need.USERS: briefing.users > 0,
            Need.ITEM_VECTORS: briefing.has_vectors,
            Need.WHOLE_QUERIES: briefing.whole_queries,
            Need.SUPPLIERS: briefing.supplier_of is not None,
            Need.FITTED_LOG: briefing.past is not None,
            Need.FEATURES: bool(briefing.templates or briefing.tables.features.keys() - {INCUMBENT_SCORE}),
            Need.ITEM_FEATURES: bool(
                briefing.tables.named("item", "candidate", "offer").keys() - {INCUMBENT_SCORE}
            ),
            Need.MONEY: bool(self.money),
            Need.TRUTH: self.simulated,
            Need.OWN_PAGES: True,
        }
        return {need for need, present in has.items() if present}

    def prepare(self, visit: int) -> int:
        """Make the block that holds this visit ready, and return the number at which the block ends."""
        return (visit // _VISITS_PER_BLOCK + 1) * _VISITS_PER_BLOCK

    def preparation(self) -> Preparation:
        """A stage that has its own `prepare` must have its own of this."""
        return Preparation()


class WorldStage(Stage):
    """A simulated stage, whose runs can be measured and exported."""

    @abstractmethod
    def exported(self, rows: Columns) -> tuple[Columns, Columns]:
        """What a log would hold of the present block's impressions, by the Log's names, and the truth."""

    def results(self, run: Run) -> object:
        """The arrays that `measure` reads. Only they come back from a card."""
        return run.tally, run.observer

    @abstractmethod
    def measure(self, run: Run) -> Measures:
        """The measures of a finished run."""


class Calibration(NamedTuple):
    """How well a fitted world reproduced the held-out part of its log."""

    status: Literal["pass", "fail", "too_little_data"]
    message: str  # predicted against observed clicks, and what did not fit
    rows: list[dict[str, Any]]  # one for each slice that was checked


class World(ABC):
    """A world that is ready to run. Threads share it and workers unpickle it, so runs never change it."""

    metrics: Mapping[str, Metric]  # the first is the default for verdicts
    groups: tuple[tuple[str, str], ...] = ()  # (dimension, name) of each entry of `Measures.grouped`
    calibration: Calibration | None = None
    notes: Sequence[str] = ()  # what a reader must know about this world's limits
    withheld: str | None = None  # a reason to name no winner
    unsound: str | None = None  # a reason to give no lift either
    distrusted: Mapping[Path, str] = {}  # score files whose policies get no figures, each with the reason
    extrapolates = False  # nothing checks what it says of the items that its log barely knows
    random_pages: Interval | None = None  # the lift of a log's random and shuffled pages on its clicks
    tables: Tables | None = None  # its ids and features, where all runs share them
    real_per_day: int | None = None  # visits, where its runs do not count them or play only a part
    uncertain: ClassVar[bool] = False  # stages are draws from a posterior, and intervals must span it

    @abstractmethod
    def stage(self, seed: int, run: int, draw: int, days: int) -> WorldStage:
        """The stage of a run. `draw` decides the world's parameters, and `run` its traffic and clicks."""

    def stage_of(self, seed: int, run: int, days: int) -> WorldStage:
        return self.stage(seed, run, self.draw_of(run), days)

    def draw_of(self, run: int) -> int:
        """Runs repeat posterior draws, so that run noise can be told from the posterior's spread.

        The first 32 runs have 16 draws, the first 64 have 48, and 192 runs have four for each.
        """
        block, turn = divmod(run, 192)
        return 48 * block + (turn % 16 if turn < 32 else (turn - 16) % 48) if self.uncertain else run

    def usual_runs(self, days: int) -> int:
        """For a study that does not say."""
        return USUAL_RUNS

    def cure(self, error: float, wanted: float) -> str | None:
        """The cheapest way to bring the error of a lift down this far, unless it is more of the same log."""
        return None

    def noise(self, metric: str) -> LogNoise | None:
        """That of an A/B test among real users, where it knows any."""
        return None

    def rests_on(self, metric: str, score_file: Path | None, unsupported: float) -> list[str]:
        """What a lift most rests on, the weightiest first, given its policy's file and `unsupported`."""
        return ["The users are made up, and yours may differ."]

    @abstractmethod
    def assumptions(self) -> list[Assumption]:
        """The user model, in a few plain lines."""


class Gauge(Settings):
    """A metric that a study asks of a world of slates, beside the world's own."""

    @abstractmethod
    def metric(self, name: str) -> Metric: ...

    @property
    def reads_tests(self) -> bool:
        """Whether it needs the whole ranking of each held-out query."""
        return False

    @abstractmethod
    def added_to(self, stage: Any, name: str) -> Any:
        """A stage of slates that also measures it."""


class WorldSettings(Settings):
    """The `[world]` table."""

    kind: str
    gauges: dict[str, InstanceOf[Gauge]] = Field({}, exclude=True)  # from the study's `metrics`
    actions: ClassVar[Literal["items", "templates"]] = "items"  # what its policies choose

    @abstractmethod
    def load(self) -> World:
        """Read and fit whatever the world needs. Raises InputError."""

    @abstractmethod
    def footprint(self, policies: int) -> int:
        """About how many bytes a stage takes with this many policies on it, judged without loading."""

    def usual_metrics(self) -> list[str]:
        """The kinds of metric that it measures unasked."""
        return []

    def tables(self) -> Tables | None:
        """Its ids and features, where those can be had far sooner than the world."""
        return None

    def metric_names(self) -> list[str] | None:
        """Likewise."""
        return None

    def instances(self, count: int) -> list[Self]:
        """Where each run draws a world of its own, the settings of so many that stay fixed."""
        is_drawn = dict(self).get("seed", 0) is None
        return [self.model_copy(update={"seed": seed}) for seed in range(count)] if is_drawn else [self]

    def for_tuning(self) -> Self:
        """The world in which settings are chosen. It holds back whatever the reported runs are tested on."""
        return self

    def knowing(self, score_files: list[Path]) -> Self:
        """These settings for a study whose policies rank by these files."""
        return self

    @property
    def log_columns(self) -> Mapping[str, str]:
        """Its log's names for our columns."""
        return {}

    def stress_ranges(self) -> dict[str, list[object]]:
        """The ranges that `[stress]` tries when it names none, by key under `[world]`."""
        return {}

    @property
    def has_plugin(self) -> bool:
        return False

    @property
    def holds_gil(self) -> bool:
        """Whether its runs spend their time in Python, so that workers must be processes."""
        return False


AnyWorldSettings = Annotated[WorldSettings, one_of("slatelab.worlds")]
