"""The `[world]` table of a world of stated attractions."""

from slatelab.worlds.contract import World
from slatelab.worlds.table.options import TableOptions


class TableSettings(TableOptions):
    """Each item has a stated attraction, which may differ by query or by user."""

    def load(self) -> World:
        from slatelab.worlds.table.world import TableWorld

        return TableWorld(self)
