"""How a policy names the storefront's templates and feature sets."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from slatelab.errors import InputError, unknown

FeatureSet = Literal["simple", "oracle", "estimated", "blended", "raw"]


def template_numbers(names: Sequence[str] | None, offered: tuple[str, ...]) -> np.ndarray:
    """The candidates with these names; all of them for None."""
    for name in names or ():
        if name not in offered:
            raise InputError(f"{unknown('template', name, offered)} (world.templates lists those on offer)")
    return np.array([offered.index(name) for name in dict.fromkeys(names or offered)])
