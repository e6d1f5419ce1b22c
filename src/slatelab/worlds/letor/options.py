"""The keys of a learning-to-rank world."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from slatelab.settings import FileOrMadeUp, Probability, StudyFile
from slatelab.worlds.contract import MAX_SLATE
from slatelab.worlds.synthetic import GivenSettings


class LetorOptions(GivenSettings):
    """The keys of a learning-to-rank world."""

    train: FileOrMadeUp
    """The queries that visits ask: rows with `qid`, or with their sizes in a `.query` file beside them."""
    test: StudyFile | None = None
    """The queries on which rankers are tested after each day. Left out, they are held out of `train`."""
    validation: StudyFile | None = None
    """The queries on which `[tune]` judges its trials. Left out, they are a fifth of the training queries."""
    is_tuning: bool = Field(False, exclude=True)
    holdout: float = Field(0.2, ge=0, lt=1)
    """Without `test`, the share of queries that is held out. With 0 there is no offline nDCG."""
    users: Literal["perfect", "navigational", "informational"] = "navigational"
    """How a grade decides a click, and whether a user then stops. `[world.clicks]` replaces the stopping."""
    attraction: list[Probability] | None = None
    """The chance of a click on an examined document of each grade from 0, in place of the users' own."""
    cutoff: int = Field(10, ge=1, le=MAX_SLATE)
    """The positions that nDCG counts."""
    discount: float = Field(0.9995, gt=0, le=1)
    """In `discounted_ndcg`, each visit counts this many times as much as the one before."""
    normalise: bool = True
    """Scale each feature to run from 0 to 1 within each query."""
    visits_per_day: int = Field(1000, ge=1, le=2**31 - 1)
    """Each asks a query that is drawn at random."""

    @model_validator(mode="after")
    def _tests_stay(self) -> Self:
        if self.is_tested and (self.dynamics.turnover or self.dynamics.suppliers):
            raise ValueError(
                "where documents come and go, no query can be held out; set holdout = 0, with no test"
            )
        return self

    @property
    def is_tested(self) -> bool:
        return bool(self.test or self.holdout)

    @property
    def stops_by_grade(self) -> bool:
        return "clicks" not in self.model_fields_set

    def for_tuning(self) -> Self:
        return self.model_copy(update={"is_tuning": self.is_tested})

    def identity(self) -> object:
        from slatelab.worlds.letor.reading import sizes_file

        beside = [
            sizes_file(path) for path in (self.train, self.test, self.validation) if isinstance(path, Path)
        ]
        return dict(self), beside, self.stops_by_grade

    def stress_ranges(self) -> dict[str, list[object]]:
        users: dict[str, list[object]] = {"users": ["perfect", "navigational", "informational"]}
        return users if self.stops_by_grade else users | super().stress_ranges()

    def footprint(self, policies: int) -> int:
        return self.room_for(policies, self.visits_per_day, self.train, self.test)
