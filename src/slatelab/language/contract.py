"""What a model provides, wherever it runs."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np


class Model(Protocol):
    @property
    def identity(self) -> object:
        """All about it that decides an answer."""

    def chances(self, situations: Sequence[str]) -> np.ndarray:
        """For each, the chance that the person clicks. NaN where it gave none."""

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, dimensions)."""


def model_of(name: str, address: str | None) -> Model:
    if address is not None:
        from slatelab.language.remote import Remote

        return Remote(name, address)
    from slatelab.language.local import Local

    return Local(name)
