"""What a policy declares. Its state has the hooks of `engine.contract` as methods."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Policy
from slatelab.engine.driver import Lookahead
from slatelab.engine.loop import Share
from slatelab.engine.tables import Columns, Tables
from slatelab.errors import InputError
from slatelab.settings import Settings, one_of
from slatelab.worlds.attraction import Truth
from slatelab.worlds.contract import Need

_ACTIONS = {"items": [Need.ITEMS], "templates": [Need.TEMPLATES], "any": []}


@dataclass
class Deployment:
    """What a policy is built from, for one run."""

    briefing: Briefing
    share: Share = field(default_factory=Share)
    lookahead: Lookahead | None = None
    truth: Truth | None = None  # for oracles alone
    static: bool = True  # the world never changes
    fixed_requests: bool = False  # each visit is one of a log's requests, with its own candidates and user
    late: bool = False  # other calls of `select` come between a page's own and its `update`
    with_propensities: bool = False
    sampled: bool = False  # they will be estimated from further draws
    memo: int = 0  # the length of `visit.memo` so far
    details: Columns = field(default_factory=dict)  # diagnostics, which are kept with the run's measures

    def reserve_memo(self, length: int) -> tuple[int, int]:
        """The bounds of a stretch of `visit.memo` that is the caller's own."""
        self.memo += length
        return self.memo - length, self.memo


class PolicySettings(Settings):
    """A `[policies.NAME]` table."""

    kind: str
    seed: int = 0
    """Policies with the same seed share their own random draws, which tightens their comparison."""
    frozen: bool = False
    """Never learn, and never forget. In a log world the policy keeps what the log taught it."""

    actions: ClassVar[Literal["items", "templates", "any"]] = "items"  # the worlds that it can serve
    oracle: ClassVar[bool] = False  # it reads hidden truth: reports label it, and it never wins
    exact: ClassVar[bool] = False  # its state has `propensities`
    impersonal: ClassVar[bool] = False  # of a visit it reads only the day, the query and the offer
    fixed: ClassVar[bool] = False  # its ranker never learns
    counts_rewards: ClassVar[bool] = True  # it takes rewards for counts, as of clicks

    @abstractmethod
    def build(self, stage: Deployment) -> Policy:
        """A fresh state for one run. Raises InputError."""

    def needs(self) -> dict[Need, str]:
        """What a stage must provide, each with the setting that asks for it."""
        return dict.fromkeys([*_ACTIONS[self.actions], *[Need.TRUTH] * self.oracle], self.kind)

    def require(self, provided: set[Need]) -> None:
        for need, setting in self.needs().items():
            if need not in provided:
                raise InputError(f"{setting} needs {need.value}")

    def check_features(self, tables: Tables) -> None:
        """Raises InputError where it names a feature that the world lacks, or one that does not suit."""

    @property
    def features_named(self) -> set[str]:
        """Those by which its rules arrange a page."""
        return set()

    @property
    def learns(self) -> bool:
        return not (self.frozen or self.fixed)

    @property
    def learns_from(self) -> str:
        """Clicks, or a money metric."""
        return "clicks"

    @property
    def retrains(self) -> bool:
        """Whether each run fits a model many times, which takes far longer than its visits."""
        return False

    @property
    def has_exact_propensities(self) -> bool:
        return self.exact

    @property
    def is_impersonal(self) -> bool:
        return self.impersonal

    @property
    def score_file(self) -> Path | None:
        """The table that it ranks by. A fitted world tries that as evidence of attraction."""
        return None

    def beside_log(self, columns: Mapping[str, str]) -> Self:
        """The policy, where its files may name ids as the log does."""
        return self

    def as_taught_by_log(self) -> Self | None:
        """The policy frozen at the end of a world's fitted pages. None if it has learned nothing by then."""
        return self if self.frozen and not self.oracle else None

    @property
    def python_work(self) -> str | None:
        """What it does in Python during a run, which a CUDA card cannot."""
        return None

    @property
    def holds_gil(self) -> bool:
        """Whether its runs spend their time in Python, so that workers must be processes."""
        return False

    def assumptions(self, tables: Tables) -> list[str]:
        """Where it has to guess what was meant, in a log world with these tables."""
        return []

    def notes(self) -> list[str]:
        """What a reader must know about how this policy ran."""
        return []


AnyPolicySettings = Annotated[PolicySettings, one_of("slatelab.policies")]
