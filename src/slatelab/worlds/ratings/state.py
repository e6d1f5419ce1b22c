"""Raters inside the loop: what attracts them, and what they have consumed."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Page, Reals, Visit, arrive, open_day, with_offer
from slatelab.worlds.attraction import attract
from slatelab.worlds.feed.tastes import Tastes
from slatelab.worlds.traffic import Population


def as_bits(user: np.ndarray, item: np.ndarray, users: int, items: int) -> np.ndarray:
    """(users, bytes): a bit for each item."""
    bits = np.zeros((users, -(-items // 8)), np.uint8)
    np.bitwise_or.at(bits, (user, item >> 3), (1 << (item & 7)).astype(np.uint8))
    return bits


class Consumers(NamedTuple):
    tastes: Tastes
    consumed: np.ndarray  # as bits

    def attract(self, visit: Visit, page: Page, offsets: Reals) -> None:
        attract(self.tastes, visit, page, offsets)

    def react(self, visit: Visit, page: Page) -> None:
        for slot in range(len(page.slate)):
            if page.rewards[slot] > 0:
                self.consumed[visit.user, page.slate[slot] >> 3] |= 1 << (page.slate[slot] & 7)


class Unconsumed(NamedTuple):
    """Each user is offered what they have not consumed or, once that is nothing, everything again."""

    population: Population
    consumed: np.ndarray
    offered: Ids  # scratch

    def open_day(self, day: int) -> Day:
        return open_day(self.population, day)

    def arrive(self, number: int, day: int, turn: int) -> Visit:
        visit, size = arrive(self.population, number, day, turn), np.uint64(0)
        consumed = self.consumed[visit.user]
        for item in range(len(visit.candidates)):
            self.offered[size] = item
            size += np.uint64(1 - (consumed[item >> 3] >> (item & 7) & 1))
        candidates = self.offered[:size] if size else visit.candidates
        return with_offer(visit, min(visit.slots, len(candidates)), candidates, visit.features)
