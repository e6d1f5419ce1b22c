"""The examination curve that a position-based method is given."""

from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from slatelab.engine.briefing import Briefing
from slatelab.policies.wrappers.settings import RankerSettings, assumed_examination


class CurveSettings(RankerSettings):
    """What the policies that are given an examination curve take."""

    examination: list[Annotated[float, Field(gt=0, le=1)]] | None = Field(None, min_length=1)
    """The chance that each position is examined, never rising. The last holds for any further positions."""
    assumed_steepness: float | None = Field(None, ge=0)
    """In its place, position p is examined with chance p^-assumed_steepness. With neither it is 1/p, or a log
    world's fitted curve."""

    @model_validator(mode="after")
    def _one_falling_curve(self) -> Self:
        if self.examination and self.assumed_steepness is not None:
            raise ValueError("examination and assumed_steepness both give the curve; keep one of the two")
        if any(lower > upper for upper, lower in pairwise(self.examination or ())):
            raise ValueError("examination must not rise, since the best item goes first")
        return self

    def steepness(self) -> float | None:
        return self.assumed_steepness

    def curve(self, briefing: Briefing) -> np.ndarray:
        usual = assumed_examination(briefing, self.assumed_steepness).clip(1e-9, 1)
        given = np.array(self.examination or usual)
        return given[np.minimum(np.arange(len(usual)), len(given) - 1)]
