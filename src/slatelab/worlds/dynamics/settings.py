"""The `[world.dynamics]` table."""

from typing import NamedTuple, Protocol

from slatelab.settings import Settings
from slatelab.worlds.dynamics.churn import ChurnSettings
from slatelab.worlds.dynamics.delay import DelaySettings
from slatelab.worlds.dynamics.drift import DriftSettings
from slatelab.worlds.dynamics.satiation import SatiationSettings
from slatelab.worlds.dynamics.social import SocialSettings
from slatelab.worlds.dynamics.suppliers import SupplierSettings
from slatelab.worlds.dynamics.turnover import TurnoverSettings

_BYTES_PER_SEAT = 40
_BYTES_PER_CANDIDATE = 96
_BYTES_PER_PAGE = 72


class Dynamic(Protocol):
    def assumption(self) -> str: ...


class Strengths(NamedTuple):
    """Every dynamic, with those that are off at strength 0. So all combinations run the same machine code."""

    satiation: SatiationSettings
    drift: DriftSettings
    churn: ChurnSettings
    social: SocialSettings
    turnover: TurnoverSettings
    suppliers: SupplierSettings
    delay: DelaySettings

    @property
    def memory(self) -> int:
        """How many clicks a user must remember."""
        return self.satiation.memory if self.satiation.strength or self.social.strength else 0

    @property
    def still(self) -> bool:
        """No user's utility for any item can ever change."""
        drift, suppliers = self.drift, self.suppliers
        moving = (
            self.memory,
            drift.user_rate,
            drift.item_rate,
            drift.pull,
            self.churn.arrivals,
            self.turnover.rate,
        )
        return not any(moving) and suppliers.cost + suppliers.floor <= 0


class DynamicsSettings(Settings):
    """What changes over a run. Each dynamic is off until its table is there, and all of them combine."""

    satiation: SatiationSettings | None = None
    """Users tire of what they click."""
    drift: DriftSettings | None = None
    """Tastes and quality change."""
    churn: ChurnSettings | None = None
    """Users come and go."""
    social: SocialSettings | None = None
    """Users like what others have clicked."""
    turnover: TurnoverSettings | None = None
    """Items come and go."""
    suppliers: SupplierSettings | None = None
    """Suppliers who earn too little leave with their items."""
    delay: DelaySettings | None = None
    """Policies learn late."""

    @property
    def chosen(self) -> dict[str, Dynamic]:
        return {name: table for name, table in self if table is not None}

    @property
    def changes_world(self) -> bool:
        return bool(self.chosen.keys() - {"delay"})

    def strengths(self) -> Strengths:
        return Strengths(
            self.satiation or SatiationSettings.model_validate({"strength": 0.0}),
            self.drift or DriftSettings(user_rate=0.0, item_rate=0.0),
            self.churn or ChurnSettings.model_validate({"leave": 0.0, "arrivals": 0.0}),
            self.social or SocialSettings.model_validate({"strength": 0.0}),
            self.turnover or TurnoverSettings(rate=0.0),
            self.suppliers or SupplierSettings.model_validate({"cost": 0.0}),
            self.delay or DelaySettings.model_validate({}),
        )

    def footprint(self, users: int, candidates: int, slots: int, dimensions: int = 0) -> int:
        """About how many bytes they add for each policy on a stage."""
        if not self.chosen:
            return 0
        every = self.strengths()
        seats = every.churn.seats(users)
        return (
            seats * (_BYTES_PER_SEAT + 8 * dimensions + 8 * every.memory)
            + candidates * _BYTES_PER_CANDIDATE
            + every.delay.room(seats) * (_BYTES_PER_PAGE + 5 * slots)
        )
