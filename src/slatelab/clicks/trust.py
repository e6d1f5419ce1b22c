"""Trust bias: clicks on high items that do not attract (Agarwal et al., 2019; Vardasbi et al., 2020)."""

from typing import NamedTuple

import numpy as np

from slatelab.clicks.contract import by_position
from slatelab.clicks.fitting.family import Family
from slatelab.clicks.fitting.pages import Pages, bands
from slatelab.clicks.pbm import PositionBasedSettings, power_curve
from slatelab.clicks.state import ClickModel, attend, browse
from slatelab.engine.contract import Page
from slatelab.engine.random import Key, child, uniform
from slatelab.settings import Assumption, Probability


class Trusting(NamedTuple):
    """Each hook turns `page.attraction` into the chance of a click if examined at that position."""

    examination: np.ndarray  # by position, like the others
    eps_plus: np.ndarray  # the chance of a click on an examined item that attracts,
    eps_minus: np.ndarray  # and on one that does not

    def attend(self, page: Page) -> None:
        for slot in range(len(page.slate)):
            attracts, page.attention[slot] = page.attraction[slot], self.examination[slot]
            page.attraction[slot] = attracts * self.eps_plus[slot] + (1 - attracts) * self.eps_minus[slot]

    def browse(self, page: Page, key: Key) -> None:
        attend(self, page)
        for slot in range(len(page.slate)):
            page.rewards[slot] = uniform(child(key, slot)) < page.attention[slot] * page.attraction[slot]

    def click(self, page: Page, key: Key) -> None:
        browse(self, page, key)


class TrustSettings(PositionBasedSettings):
    """Each position p is examined independently. An examined item of attraction a is clicked with chance
    a x eps_plus(p) + (1 - a) x eps_minus(p)."""

    trust: Probability = 0.2
    """eps_minus(p) is trust / p."""
    eps_minus: Probability | list[Probability] | None = None
    """In place of `trust`: one number, or one for each position."""
    eps_plus: Probability | list[Probability] = 1.0
    """One number, or one for each position."""

    def state(self, slots: int, candidates: int, rng: np.random.Generator) -> ClickModel:
        eps_minus = self.trust * power_curve(slots, 1.0)
        if self.eps_minus is not None:
            eps_minus = by_position("eps_minus", self.eps_minus, slots)
        return Trusting(self.curve(slots), by_position("eps_plus", self.eps_plus, slots), eps_minus)

    def assumption(self) -> Assumption:
        eps_minus = f"{self.trust:g} / p" if self.eps_minus is None else self.eps_minus
        return Assumption(
            f"{super().assumption().text} An examined item is clicked with probability {self.eps_plus} if it "
            f"attracts, and {eps_minus} if not."
        )

    @staticmethod
    def family(pages: Pages) -> Family:
        from slatelab.clicks.fitting.trust import TrustFamily

        band, first = bands(pages.slots, exact=100)
        ones, fading = np.ones(pages.slots), power_curve(pages.slots, 1.0)
        return TrustFamily(
            pages.count(band[pages.position], len(first)),
            first,
            lambda examination, trust: Trusting(examination[band], ones, trust * fading),
        )


SETTINGS = TrustSettings
