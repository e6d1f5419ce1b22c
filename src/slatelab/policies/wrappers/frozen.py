"""Freezing: a policy hears of no page and of no passing day, so it neither learns nor forgets."""

from typing import NamedTuple

from slatelab.engine.contract import (
    Day,
    Ids,
    Policy,
    Reals,
    Visit,
    propensities,
    report_uncertainty,
    select,
    wake,
)
from slatelab.engine.kernels import forwarding
from slatelab.engine.random import Key


class Frozen(NamedTuple):
    inner: Policy

    def wake(self, day: Day) -> None:
        """It must still know what is on sale."""
        if day.number == 0 or len(day.arrived) or len(day.gone):
            wake(self.inner, Day(0, day.visits, day.arrived, day.gone))

    @forwarding
    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        select(self.inner, visit, slate, key)

    @forwarding
    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        return propensities(self.inner, visit, slate, out)

    @forwarding
    def report_uncertainty(self, traces: Reals) -> None:
        report_uncertainty(self.inner, traces)
