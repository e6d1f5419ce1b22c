"""The settings that worlds with a stated click model share."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from slatelab.clicks.contract import AnyClickSettings
from slatelab.clicks.pbm import PositionBasedSettings
from slatelab.clicks.ubm import BrowsingSettings
from slatelab.plugins.settings import PluginSettings
from slatelab.worlds.contract import MAX_ITEMS, MAX_SLATE, MAX_USERS, WorldSettings
from slatelab.worlds.dynamics.settings import DynamicsSettings


class StatedSettings(WorldSettings):
    """A world whose click model is stated, and not fitted."""

    if TYPE_CHECKING:  # each kind declares it after the sizes, which a plug-in's table is shown
        clicks: AnyClickSettings

    @property
    def has_plugin(self) -> bool:
        return isinstance(self, PluginSettings) or isinstance(self.clicks, PluginSettings)

    @property
    def holds_gil(self) -> bool:
        return self.clicks.holds_gil

    def stress_ranges(self) -> dict[str, list[object]]:
        clicks = self.clicks
        has_steepness = isinstance(clicks, BrowsingSettings) or (
            isinstance(clicks, PositionBasedSettings) and clicks.examination is None
        )
        steepness: dict[str, list[object]] = {"clicks.steepness": [0.5, 2.0]} if has_steepness else {}
        # The model comes after the steepness, which it may discard.
        return steepness | {"clicks.model": ["pbm", "cascade", "dbn", "ubm"]}


class SyntheticSettings(StatedSettings):
    """Every user visits once a day, and is shown a slate from one catalogue."""

    users: int = Field(400, ge=1, le=MAX_USERS)
    """The number of users, and so of visits a day."""
    items: int = Field(600, ge=1, le=MAX_ITEMS)
    """The size of the catalogue."""
    slate: int = Field(10, ge=1, le=MAX_SLATE)
    """Items shown at a visit."""
    seed: int | None = Field(None, ge=0)
    """Fixes the users and items. Left out, each run draws its own."""
    clicks: AnyClickSettings = Field({})  # type: ignore[assignment]
    """The click model."""
    dynamics: DynamicsSettings = Field({})  # type: ignore[assignment]
    """What changes over a run."""

    @model_validator(mode="after")
    def _slate_fits(self) -> Self:
        if self.slate > self.items:
            raise ValueError(f"a slate of {self.slate} is larger than the catalogue of {self.items} items")
        return self


class GivenSettings(StatedSettings):
    """What the worlds that are made from given data take."""

    slate: int = Field(10, ge=1, le=MAX_SLATE)
    """The most items shown at a visit."""
    seed: int = Field(0, ge=0)
    """Fixes any made-up data, and whatever the click model draws for each item."""
    clicks: AnyClickSettings = Field({})  # type: ignore[assignment]
    """The click model."""
    dynamics: DynamicsSettings = Field({})  # type: ignore[assignment]
    """What changes over a run."""

    def room_for(self, policies: int, visits: int, *files: object) -> int:
        """The footprint, allowing a candidate for each 100 bytes of these files."""
        size = sum(file.stat().st_size for file in files if isinstance(file, Path))
        return size + policies * (size // 4 + self.dynamics.footprint(visits, size // 100, self.slate))
