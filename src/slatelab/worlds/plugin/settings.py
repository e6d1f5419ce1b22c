"""The table that names a user's own user model."""

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.plugins.contract import USER_MODEL
from slatelab.plugins.settings import PluginSettings
from slatelab.worlds.contract import World
from slatelab.worlds.slates.stage import BYTES_PER_CANDIDATE
from slatelab.worlds.synthetic import SyntheticSettings


class UserPluginSettings(PluginSettings, SyntheticSettings):
    """A class with `attract`, and perhaps `tables`. A day has as many visits as there are users."""

    role = USER_MODEL
    reserved = tuple(SyntheticSettings.model_fields.keys() - {"dynamics", "gauges"})

    def load(self) -> World:
        from slatelab.worlds.plugin.world import UserWorld

        return UserWorld(self, self)

    def trial(self) -> Briefing:
        return Briefing(self.slate, self.plugin.beside.get("days", 1), np.array([0, self.items]), self.users)

    def footprint(self, policies: int) -> int:
        """What the class itself holds cannot be known."""
        dynamics = self.dynamics.footprint(self.users, self.items, self.slate)
        return policies * ((self.users + self.items) * BYTES_PER_CANDIDATE + dynamics)

    @property
    def holds_gil(self) -> bool:
        return self.is_python or super().holds_gil
