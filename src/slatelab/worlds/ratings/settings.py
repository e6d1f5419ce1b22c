"""The `[world]` table of a ratings world."""

from slatelab.worlds.contract import World
from slatelab.worlds.ratings.options import RatingsOptions


class RatingsSettings(RatingsOptions):
    """Each rater visits once a day. An item attracts them with the chance that they would like it."""

    def load(self) -> World:
        from slatelab.worlds.ratings.world import RatingsWorld

        return RatingsWorld(self)
