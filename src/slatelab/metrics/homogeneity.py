"""How alike users' clicks have become (Chaney, Stewart and Engelhardt, 2018)."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Page, Policy, Visit, WorldState
from slatelab.engine.kernels import vector_kernel
from slatelab.engine.loop import Tally
from slatelab.metrics.contract import MetricSettings, Reading, require_users
from slatelab.worlds.contract import Measures, Metric
from slatelab.worlds.slates.stage import SlateStage

_PANEL = 500  # users
_MOST_BYTES = 64_000_000


class Overlap(NamedTuple):
    """The sum of Jaccard indices over the pairs of a panel. A new click changes one user's pairs."""

    member: np.ndarray  # by user: their place on the panel, or -1
    item_of: np.ndarray
    clicked: np.ndarray  # uint8 (items, panel)
    sizes: np.ndarray  # by member: the items that they have clicked
    shared: np.ndarray  # (panel, panel): those that two have both clicked; 0 for a member and themself
    sums: np.ndarray  # by day, at its end

    def wake(self, day: Day) -> None:
        self.sums[day.number] = self.sums[max(day.number - 1, 0)]
        for candidate in day.arrived:  # a new item, which nobody has clicked
            for member in range(len(self.sizes)):
                self.clicked[self.item_of[candidate], member] = 0

    def observe(self, policy: Policy, visit: Visit, page: Page) -> None:
        member = self.member[visit.user]
        for slot in range(len(page.slate) if member >= 0 else 0):
            others = self.clicked[self.item_of[page.slate[slot]]]
            if page.rewards[slot] > 0 and not others[member]:
                self.sums[visit.day] -= _jaccards(self.shared[member], self.sizes, self.sizes[member])
                for other in range(len(others)):
                    if others[other]:
                        self.shared[member, other] += 1
                        self.shared[other, member] += 1
                others[member] = 1
                self.sizes[member] += 1
                self.sums[visit.day] += _jaccards(self.shared[member], self.sizes, self.sizes[member])


@vector_kernel
def _jaccards(shared: np.ndarray, sizes: np.ndarray, size: int) -> float:
    total = 0.0
    for other in range(len(sizes)):
        total += shared[other] / max(size + sizes[other] - shared[other], 1)
    return total


class HomogeneitySettings(MetricSettings):
    """The mean Jaccard index of the items that two users have clicked so far, among up to 500 users."""

    meaning = Metric("homogeneity (Jaccard index)", higher_is_better=False, is_state=True)

    def observer(self, stage: SlateStage, world: WorldState, tally: Tally) -> Overlap:
        require_users(stage)
        users, item_of = stage.briefing.users, stage.parts.item_of
        items = int(item_of.max()) + 1
        panel, member = min(users, _PANEL, _MOST_BYTES // items), np.full(users, -1, np.int32)
        member[np.arange(panel) * users // panel] = np.arange(panel)
        counts = np.zeros(panel, np.int32), np.zeros((panel, panel), np.int32)
        return Overlap(
            member, item_of, np.zeros((items, panel), np.uint8), *counts, np.zeros(stage.briefing.days)
        )

    def read(self, stage: SlateStage, observer: Overlap, measures: Measures) -> Reading:
        panel = len(observer.sizes)
        daily = observer.sums.clip(0) / (panel * (panel - 1) / 2)
        return Reading(daily[-1], daily)


SETTINGS = HomogeneitySettings
