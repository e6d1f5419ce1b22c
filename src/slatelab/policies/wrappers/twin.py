"""Further draws go to a twin, so that estimating propensities never changes a run."""

from typing import NamedTuple

from slatelab.engine.contract import Day, Ids, Policy, Reals, Visit, select, update, wake
from slatelab.engine.random import Key


class Twinned(NamedTuple):
    """For a policy whose `select` may leave a trace. Both hear of the same pages."""

    inner: Policy
    twin: Policy

    def wake(self, day: Day) -> None:
        wake(self.inner, day)
        wake(self.twin, day)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        select(self.twin, visit, slate, key)
        if visit.served:
            select(self.inner, visit, slate, key)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        update(self.inner, visit, slate, rewards)
        update(self.twin, visit, slate, rewards)
