"""The incumbent of a log world: it serves the log's own slates."""

from typing import NamedTuple

from slatelab.engine.briefing import LoggedPages
from slatelab.engine.contract import Ids, Visit
from slatelab.engine.ordering import holds
from slatelab.engine.random import Key, below, child
from slatelab.policies.contract import Deployment, PolicySettings
from slatelab.worlds.contract import Need


class Logged(NamedTuple):
    pages: LoggedPages

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        page = self.pages.shown[self.pages.starts[visit.request] : self.pages.starts[visit.request + 1]]
        filled, attempt = min(len(slate), len(page)), 0
        for slot in range(filled):
            slate[slot] = page[slot]
        while filled < len(slate):  # the slate is longer than the page was
            attempt += 1
            slate[filled] = visit.candidates[below(child(key, attempt), len(visit.candidates))]
            filled += not holds(slate, filled, slate[filled])


class LoggedSettings(PolicySettings):
    """The incumbent's own page for the visit's request. Where rows stand alone, random items fill a slate."""

    def needs(self) -> dict[Need, str]:
        return {Need.FITTED_LOG: 'a policy of kind "logged"'}

    def build(self, stage: Deployment) -> Logged:
        assert stage.briefing.past
        return Logged(stage.briefing.past.pages)


SETTINGS = LoggedSettings
