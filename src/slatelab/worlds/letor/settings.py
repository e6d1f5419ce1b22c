"""The `[world]` table of a learning-to-rank world."""

from slatelab.worlds.contract import World
from slatelab.worlds.letor.options import LetorOptions


class LetorSettings(LetorOptions):
    """Visits ask the queries of an SVMlight file, and click documents by their grades."""

    def load(self) -> World:
        from slatelab.worlds.letor.world import LetorWorld

        return LetorWorld(self)
