"""The keys of a ratings world."""

from pydantic import Field

from slatelab.settings import FileOrMadeUp, Probability, StudyFile
from slatelab.worlds.contract import MAX_ITEMS, MAX_USERS
from slatelab.worlds.synthetic import GivenSettings


class RatingsOptions(GivenSettings):
    """The keys of a ratings world."""

    path: FileOrMadeUp
    """`user_id`, `item_id`, `rating` and perhaps `timestamp`. MovieLens's files need no header."""
    item_features: StudyFile | None = None
    """A table of `item_id` and features."""
    users: int = Field(10_000, ge=2, le=MAX_USERS)
    """The most users who visit. Where the file has more, they are drawn at random."""
    items: int = Field(10_000, ge=2, le=MAX_ITEMS)
    """The most items on offer: those with the most ratings."""
    factors: int = Field(16, ge=1, le=64)
    """The length of the factor model's vectors."""
    liked: float | None = None
    """The lowest rating of an item that was liked. Left out, it is the lowest above the mean."""
    mean_attraction: float | None = Field(None, gt=0, lt=1)
    """Shift all log odds alike, so that this is the mean."""
    history: Probability = 0.5
    """This share of each user's ratings, the earliest, was consumed before the first day. Policies are told
    which of those were liked."""
    repeats: bool = False
    """Whether a user is still offered an item that they have consumed."""

    def usual_metrics(self) -> list[str]:
        return ["homogeneity", "popularity", "long_tail", "clicks_per_user"]

    def footprint(self, policies: int) -> int:
        """Each policy's run has a bit for each user and item, and no file has more of those than bytes."""
        files = self.room_for(0, 0, self.path)
        return 8 * files + policies * min(self.users * self.items // 8, 100 * files)
