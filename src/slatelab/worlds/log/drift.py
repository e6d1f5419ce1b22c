"""How far items had moved by the held-out pages, beyond what the fit allows. The runs' world moves as far."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from slatelab.worlds.log.model.likelihood import Observed

_CLEAR = 2.5  # standard errors


class Drift(NamedTuple):
    variance: float = 0.0  # of a pair's log odds
    share: float = 0.0  # of the variance between pairs

    @staticmethod
    def of(pages: Observed, chance: np.ndarray, attraction: np.ndarray, drawn: list[np.ndarray]) -> "Drift":
        """The arrays are by row: the best forecast, and that of each of some posterior draws."""
        shown = np.repeat(pages.weight, np.diff(pages.starts))
        clicks = np.bincount(pages.pair, pages.click)

        def by_pair(chances: np.ndarray) -> np.ndarray:
            """At the level of the held-out clicks, since that is no change between items."""
            return np.bincount(pages.pair, shown * chances) * clicks.sum() / (shown @ chances)

        expected, slope = by_pair(chance), np.bincount(pages.pair, shown * chance * (1 - attraction))
        noise = expected * (
            1
            - np.bincount(pages.pair, shown * chance**2)
            / np.bincount(pages.pair, shown * chance).clip(1e-300)
        )
        noise += sum((by_pair(chances) - expected) ** 2 for chances in drawn) / len(drawn)
        if (kept := expected >= 2).sum() < 5:
            return Drift()
        weight = (slope**2 / noise.clip(1e-9))[kept].clip(max=100)
        excess = ((clicks - expected) ** 2 / noise.clip(1e-9) - 1)[kept]
        if weight @ excess < _CLEAR * np.sqrt(2.5 * weight @ weight):
            return Drift()
        variance = float(weight @ excess / (weight @ (slope**2 / noise.clip(1e-9))[kept]))
        between = np.cov(logit(attraction.clip(1e-6, 1 - 1e-6)), aweights=shown)
        return Drift(variance, float(variance / (variance + between)))
