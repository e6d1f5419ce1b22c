"""Ranges of settings, as `[stress]` and `[tune]` declare them."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from slatelab.settings import Settings


class Range(Settings):
    """`[low, high]`, a list of choices, or a table."""

    low: int | float = 0
    """The lower end. A setting that counts something takes whole values."""
    high: int | float = 0
    """The upper end."""
    log: bool = False
    """Spread the values evenly in their logarithm."""
    choices: list[object] = Field([])
    """The values to try, in place of the ends."""

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: object) -> object:
        if not isinstance(given, list):
            return given
        if len(given) == 2 and all(type(end) in (int, float) for end in given):
            return {"low": given[0], "high": given[1]}
        return {"choices": given}

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if not self.choices and not (self.low < self.high and (self.low > 0 or not self.log)):
            raise ValueError(
                "give [low, high] with low below high (and above 0 for log), or a list of choices"
            )
        return self

    def at(self, fraction: float, whole: bool) -> object:
        """The value this far through the range."""
        if self.choices:
            return self.choices[min(int(fraction * len(self.choices)), len(self.choices) - 1)]
        return self._between(fraction, whole)

    def _between(self, fraction: float, whole: bool) -> float:
        low, high = self.low, self.high
        value = low * (high / low) ** fraction if self.log else low + fraction * (high - low)
        return round(value) if whole else float(f"{value:.6g}")

    def steps(self, count: int, whole: bool) -> Sequence[object]:
        """Values from end to end."""
        return self.choices or sorted({self._between(float(f), whole) for f in np.linspace(0, 1, count)})


def spread(
    ranges: Mapping[str, Range], whole: Sequence[str], count: int, seed: int
) -> list[dict[str, object]]:
    """Points that fill the ranges evenly: the start of a scrambled Sobol sequence."""
    from scipy.stats import qmc

    points = qmc.Sobol(len(ranges), seed=seed).random_base2(max(count - 1, 0).bit_length())[:count]
    return [
        {key: span.at(float(f), key in whole) for (key, span), f in zip(ranges.items(), point, strict=True)}
        for point in points
    ]
