"""What is noted of a run beyond its outcomes: which templates it chose, when, and how sure it was."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Page, Policy, Visit, report_uncertainty
from slatelab.worlds.storefront.shoppers import GMV
from slatelab.worlds.storefront.visits import Block

WINDOWS = 50
_TOTALS = np.dtype([("visits", "f8"), ("reward", "f8"), ("gmv", "f8")])


class Choices(NamedTuple):
    """The observer. An audience is a segment with a shopping intent; its groups are consecutive."""

    block: Block
    visits: int
    final_start: int
    groups_per_audience: int
    by_window: np.ndarray  # (windows, audiences, templates): times chosen
    by_group: np.ndarray  # (2, groups, templates): before the final part, and in it
    totals: np.ndarray  # _TOTALS records: one for each window, then one for the final part
    traces: np.ndarray  # (windows, templates), as each window opens

    @staticmethod
    def empty(block: Block, visits: int, final_share: float, audiences: int, groups: int) -> "Choices":
        windows, templates = min(WINDOWS, visits), block.outcomes.shape[1]
        return Choices(
            block=block,
            visits=visits,
            final_start=visits - max(1, round(final_share * visits)),
            groups_per_audience=groups // audiences,
            by_window=np.zeros((windows, audiences, templates)),
            by_group=np.zeros((2, groups, templates)),
            totals=np.zeros(windows + 1, _TOTALS),
            traces=np.zeros((windows, templates)),
        )

    def observe(self, policy: Policy, visit: Visit, page: Page) -> None:
        template, final = page.slate[0], int(visit.number >= self.final_start)
        window = visit.number * len(self.traces) // self.visits
        if self.totals[window]["visits"] == 0:
            report_uncertainty(policy, self.traces[window])
        self.by_window[window, visit.group // self.groups_per_audience, template] += 1
        self.by_group[final, visit.group, template] += 1
        for part in range(1 + final):
            totals = self.totals[-1 if part else window]
            totals["visits"] += 1
            totals["reward"] += page.rewards[0]
            totals["gmv"] += self.block.outcomes[visit.number % len(self.block.groups), template, GMV]
