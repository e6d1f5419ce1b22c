"""The table that names a user's own click model."""

from typing import NoReturn

import numpy as np

from slatelab.clicks.contract import ClickSettings
from slatelab.clicks.state import ClickModel
from slatelab.engine.briefing import Briefing
from slatelab.errors import InputError
from slatelab.plugins.contract import CLICK_MODEL
from slatelab.plugins.settings import PluginSettings
from slatelab.settings import Assumption


class ClickPluginSettings(PluginSettings, ClickSettings):
    """A class with `attend`, and with `browse` unless positions are examined independently."""

    role = CLICK_MODEL

    def state(self, slots: int, candidates: int, rng: np.random.Generator) -> ClickModel:
        from slatelab.clicks.plugin.state import click_plugin

        return click_plugin(self, slots, candidates, int(rng.integers(2**63)))

    def trial(self) -> Briefing:
        beside = self.plugin.beside
        return Briefing(beside.get("slate", 10), 0, np.array([0, beside.get("items", 600)]))

    @property
    def holds_gil(self) -> bool:
        return self.is_python

    def assumption(self) -> Assumption:
        return Assumption(self.summary("Users examine a page"))

    @staticmethod
    def family(pages: object) -> NoReturn:
        raise InputError("a plug-in click model cannot be fitted to a log")
