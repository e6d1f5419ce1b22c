"""The table that names a user's own user model."""

from slatelab.engine.random import generator
from slatelab.plugins.contract import USER_MODEL, WorldFacts
from slatelab.plugins.settings import PluginSettings
from slatelab.worlds.contract import World
from slatelab.worlds.slates import BYTES_PER_CANDIDATE
from slatelab.worlds.synthetic import SyntheticSettings


class UserPluginSettings(PluginSettings, SyntheticSettings):
    """A class with `attract`. Every user visits once a day."""

    role = USER_MODEL
    reserved = tuple(SyntheticSettings.model_fields)

    def load(self) -> World:
        from slatelab.worlds.plugin.world import UserWorld

        return UserWorld(self)

    def facts(self, days: int, *stream: int | str) -> WorldFacts:
        return WorldFacts(self.items, self.slate, generator(*stream), self.users, days)

    def trial(self) -> WorldFacts:
        return self.facts(self.plugin.beside.get("days", 1))

    def footprint(self, policies: int) -> int:
        """What the class itself holds cannot be known."""
        return policies * (self.users + self.items) * BYTES_PER_CANDIDATE

    @property
    def holds_gil(self) -> bool:
        return self.is_python or super().holds_gil
