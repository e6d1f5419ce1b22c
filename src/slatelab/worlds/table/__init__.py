"""A world of stated attractions."""

from slatelab.worlds.table.settings import TableSettings

SETTINGS = TableSettings
