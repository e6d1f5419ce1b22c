"""The keys of a world of stated attractions."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from slatelab.settings import Probability, StudyFile
from slatelab.worlds.synthetic import GivenSettings

_Lists = Annotated[
    Annotated[list[Probability], Tag("as a list")]
    | Annotated[dict[str, list[Probability]], Tag("as a table")],
    Discriminator(lambda given: "as a table" if isinstance(given, dict) else "as a list"),
]


class TableOptions(GivenSettings):
    """The keys of a world of stated attractions."""

    attraction: _Lists | None = None
    """One for each item, which are numbered from 0. Or a table with such a list for each user or query."""
    by: Literal["user", "query"] = "user"
    """What the keys of that table are."""
    path: StudyFile | None = None
    """In place of `attraction`: a file of `item_id` and `attraction`, perhaps by `query` and `user_id`, or
    with a column `attraction_USER` for each user. Its other columns are features."""
    item_features: StudyFile | None = None
    """A table of `item_id` and further features."""
    unlisted: Probability | None = None
    """The attraction of an item to a user whom the file gives none. Left out, each needs one."""
    mean_attraction: float | None = Field(None, gt=0, lt=1)
    """Shift all log odds alike, so that this is the mean."""
    shares: dict[str, Annotated[float, Field(ge=0)]] = Field({})
    """How often each user or query comes, by its id. Any other has 1."""
    visits_per_day: int = Field(1000, ge=1, le=2**31 - 1)
    """Each is drawn at random from the users and their queries."""

    @model_validator(mode="after")
    def _has_attractions(self) -> Self:
        if not (self.attraction or self.path):
            raise ValueError("give attraction, as in [0.2, 0.2, 0.05], or the path of a file")
        return self

    def usual_metrics(self) -> list[str]:
        return [] if self.dynamics.changes_world else ["total_regret"]

    def footprint(self, policies: int) -> int:
        return self.room_for(policies, self.visits_per_day, self.path)
