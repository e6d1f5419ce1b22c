"""Delay: policies learn in batches, and late. It acts on their side, so every world has it."""

import math
from typing import Self

from pydantic import Field, model_validator

from slatelab.settings import Settings
from slatelab.worlds.contract import Delay


class DelaySettings(Settings):
    """`[world.dynamics.delay]`: policies learn late."""

    every_visits: int = Field(1, ge=1, le=2**40)
    """Policies learn after each batch of this many visits."""
    nightly: bool = False
    """Policies learn once a night instead."""
    lag_days: float = Field(0.0, ge=0, le=1e6)
    """A page and its clicks reach the policy this many days after the visit. Fractions count."""

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.nightly and self.every_visits > 1:
            raise ValueError("nightly and every_visits both say when policies learn; keep one of the two")
        return self

    def room(self, visits_a_day: int) -> int:
        """The most pages that can be waiting."""
        days = self.lag_days + self.nightly
        return (math.ceil(days) * visits_a_day + self.every_visits + 1) * (days > 0 or self.every_visits > 1)

    def schedule(self, visits_a_day: int, days: int) -> Delay | None:
        """None where policies learn at once after all."""
        room = min(self.room(visits_a_day), visits_a_day * days)
        return Delay(0 if self.nightly else self.every_visits, self.lag_days, room) if room else None

    def assumption(self) -> str:
        batches = "after each visit" if self.every_visits == 1 else f"every {self.every_visits:,} visits"
        lag = f", from pages that are at least {self.lag_days:g} days old" if self.lag_days else ""
        return f"Policies learn {'once a night' if self.nightly else batches}{lag}."
