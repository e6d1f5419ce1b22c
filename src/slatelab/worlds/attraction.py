"""Attraction: the chance of a click on this item, in this request, if it is examined."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from slatelab.clicks.state import attend
from slatelab.engine.contract import Day, Page, Reals, Visit, arrive, page_for, wake
from slatelab.engine.kernels import hook, kernel, optional_hook, role

_SUREST = 1e-6  # attractions are kept this far from 0 and 1, where their log-odds are infinite


@hook
def attract(part: "Attraction", visit: Visit, page: Page, offsets: Reals) -> None:
    """Set `page.attraction` for this visitor and slate. `offsets`, unless empty, add to each slot's logit."""
    raise NotImplementedError


@optional_hook
def react(part: "Attraction", visit: Visit, page: Page) -> None:
    """Let the visitor be changed by a page and their clicks on it."""


@role(wake, attract, react)
class Attraction(Protocol):
    def attract(self, visit: Visit, page: Page, offsets: Reals) -> None: ...


@role(arrive, attract, attend)
class Truth(Attraction, Protocol):
    """A run's world of slates, as an oracle reads it."""

    def open_day(self, day: int) -> Day: ...

    def arrive(self, number: int, day: int, turn: int) -> Visit: ...

    def attend(self, page: Page) -> None: ...


@kernel
def attract_all(part: Attraction, visit: Visit, scratch: Page, values: Reals) -> None:
    """Each of the visit's candidates' attraction. It asks for a full page at a time, as a plug-in expects."""
    page, offered = page_for(visit, scratch), len(visit.candidates)
    for step in range(0, offered, visit.slots):
        first = min(step, offered - visit.slots)
        for slot in range(visit.slots):
            page.slate[slot] = visit.candidates[first + slot]
        attract(part, visit, page, values[:0])
        for slot in range(visit.slots):
            values[first + slot] = page.attraction[slot]


@kernel
def add_to_logits(attraction: Reals, offsets: Reals) -> None:
    for slot in range(min(len(offsets), len(attraction))):
        chance, odds = attraction[slot], math.exp(min(offsets[slot], 700.0))
        attraction[slot] = min(chance * odds / max(1 + chance * (odds - 1), 1e-300), 1.0)


class Tabulated(NamedTuple):
    values: np.ndarray  # (users, candidates), or one row that holds for all

    def attract(self, visit: Visit, page: Page, offsets: Reals) -> None:
        row = self.values[min(visit.user, len(self.values) - 1)]
        for slot in range(len(page.slate)):
            page.attraction[slot] = row[np.uint32(page.slate[slot])]
        add_to_logits(page.attraction, offsets)


def shift_for_mean(logits: np.ndarray, mean: float) -> float:
    """What to add to these log odds, so that the chances have this mean."""
    from scipy.optimize import brentq
    from scipy.special import expit

    return brentq(lambda shift: expit(logits + shift).mean() - mean, -800, 800)


def logits_of(attraction: np.ndarray) -> np.ndarray:
    attraction = attraction.clip(_SUREST, 1 - _SUREST)
    return np.log(attraction / (1 - attraction))


class Traits(NamedTuple):
    """What users and items are like, for the dynamics that change them."""

    users: np.ndarray  # (users, dimensions), standard normal; no dimensions where the world has no vectors
    items: np.ndarray  # (candidates, dimensions)
    quality: np.ndarray  # by candidate
    centre: np.ndarray  # by query: the mean of quality
    spread: float  # its standard deviation around that

    @staticmethod
    def of(attraction: np.ndarray, starts: np.ndarray) -> "Traits":
        """Without vectors, a candidate's quality is its logit."""
        sizes = np.diff(starts)
        quality, query = logits_of(attraction), np.repeat(np.arange(len(sizes)), sizes)
        centre = np.bincount(query, quality, len(sizes)) / np.maximum(sizes, 1)
        variance = ((quality - centre[query]) ** 2).sum() / max(len(query) - np.count_nonzero(sizes), 1)
        return Traits(np.zeros((0, 0)), np.zeros((len(query), 0)), quality, centre, math.sqrt(variance))
