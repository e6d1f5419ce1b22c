"""A world of graded queries and documents, for learning to rank."""

from slatelab.worlds.letor.settings import LetorSettings

SETTINGS = LetorSettings
