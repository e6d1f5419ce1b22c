"""What a click model's settings provide."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated

import numpy as np

from slatelab.clicks.state import ClickModel
from slatelab.errors import InputError
from slatelab.settings import Assumption, Settings, one_of

if TYPE_CHECKING:
    from slatelab.clicks.fitting.family import Family
    from slatelab.clicks.fitting.pages import Pages


class ClickSettings(Settings):
    """The `[world.clicks]` table of a synthetic world."""

    model: str

    @abstractmethod
    def state(self, slots: int, candidates: int, rng: np.random.Generator) -> ClickModel:
        """The model for slates of this length."""

    @abstractmethod
    def assumption(self) -> Assumption:
        """Who is examined, in a line."""

    @property
    def holds_gil(self) -> bool:
        """Whether it runs in Python, so that workers must be processes."""
        return False

    @staticmethod
    @abstractmethod
    def family(pages: "Pages") -> "Family":
        """The model with its parameters left open, to be fitted to these pages."""


def by_position(key: str, values: float | list[float], slots: int) -> np.ndarray:
    """A setting that is one number, or one for each position."""
    if not isinstance(values, list):
        return np.full(slots, values)
    if len(values) < slots:
        raise InputError(f"world.clicks.{key} has {len(values)} values; give {slots}, one for each position")
    return np.array(values[:slots])


AnyClickSettings = Annotated[ClickSettings, one_of("slatelab.clicks", tag="model", default="pbm")]
