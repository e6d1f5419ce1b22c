"""FairCo (Morik, Singh, Hong and Joachims, 2020, section 5)."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.briefing import MAX_GROUPS
from slatelab.engine.contract import Day, Ids, Reals, Visit
from slatelab.engine.random import Key
from slatelab.policies.bandits.curve import CurveSettings
from slatelab.policies.contract import Deployment
from slatelab.policies.top import ByScores, Top
from slatelab.worlds.contract import Need

_ITEM = np.dtype([("weighted", "f8"), ("shown", "f8"), ("relevance", "f8"), ("cell", "i8")])
_CELL = np.dtype([("given", "f8"), ("merit", "f8"), ("size", "f8")])  # sums over a query's items of one group
_LEAST_MERIT = 1e-3  # of an item, so that a group without a click is not owed everything or nothing


class Controller(NamedTuple):
    """The paper adds a group's lag behind the best-served. Taking off its own level gives the same order."""

    items: np.ndarray  # _ITEM records, by candidate
    cells: np.ndarray  # _CELL records
    examination: np.ndarray
    gain: float
    of_clicks: bool

    def wake(self, day: Day) -> None:
        for candidate in day.arrived:
            item = self.items[candidate]
            self.cells[item["cell"]]["merit"] += 1 - item["relevance"]
            item["weighted"], item["shown"], item["relevance"] = 0.0, 0.0, 1.0

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        for place in range(len(visit.candidates)):
            item = self.items[np.uint32(visit.candidates[place])]
            cell = self.cells[item["cell"]]
            out[place] = item["relevance"] - self.gain * cell["given"] / max(
                cell["merit"], _LEAST_MERIT * cell["size"]
            )

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        for slot in range(len(slate)):
            item = self.items[slate[slot]]
            cell, before = self.cells[item["cell"]], item["relevance"]
            item["weighted"] += rewards[slot] / self.examination[slot]
            item["shown"] += 1
            item["relevance"] = item["weighted"] / item["shown"]
            cell["merit"] += item["relevance"] - before
            cell["given"] += rewards[slot] if self.of_clicks else self.examination[slot]


class FairCoSettings(CurveSettings):
    """The top items by their propensity-weighted click rate, with a push for groups that lag their merit."""

    groups: str
    """A feature of items, or "supplier"."""
    of: Literal["exposure", "impact"] = "exposure"
    """What is shared out in proportion to merit: examinations, or clicks."""
    gain: float = Field(0.01, ge=0, le=1e6)
    """The paper's λ. With 0 it ranks by the click rates alone."""

    exact = impersonal = True

    def needs(self) -> dict[Need, str]:
        needed = Need.SUPPLIERS if self.groups == "supplier" else Need.ITEM_FEATURES
        return super().needs() | {needed: f'groups = "{self.groups}"'}

    def ranker(self, stage: Deployment) -> ByScores:
        briefing, items = stage.briefing, np.zeros(stage.briefing.candidates, _ITEM)
        cell = briefing.query_of * MAX_GROUPS + briefing.groups(self.groups)
        _, items["cell"], sizes = np.unique(cell, return_inverse=True, return_counts=True)
        items["relevance"], cells = 1.0, np.zeros(len(sizes), _CELL)  # until an item has been shown
        cells["merit"] = cells["size"] = sizes
        controller = Controller(items, cells, self.curve(briefing), self.gain, self.of == "impact")
        return ByScores(controller, Top.over(briefing))


SETTINGS = FairCoSettings
