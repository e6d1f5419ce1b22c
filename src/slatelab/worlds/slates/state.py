"""A static world of slates inside the loop."""

from typing import NamedTuple

import numpy as np

from slatelab.clicks.state import ClickModel, attend, click
from slatelab.engine.contract import Day, Ids, Page, Reals, Traffic, Visit, arrive, open_day, wake
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.marks import prefetch
from slatelab.engine.random import Key, child
from slatelab.worlds.attraction import Attraction, attract, react
from slatelab.worlds.slates.orders import Orders, buy

CLICKS, EXPECTED_CLICKS, ATTENTION, UNSUPPORTED, MONEY = range(5)  # outcomes; each money metric has two

_EXPOSURE = np.dtype([("impressions", "i8"), ("attention", "f8"), ("seen_until", "i8")])


class Exposure(NamedTuple):
    """What each item was given."""

    item_of: np.ndarray  # int32, by candidate
    items: np.ndarray  # _EXPOSURE records
    distinct: np.ndarray  # items shown, by day

    @staticmethod
    def empty(item_of: np.ndarray, days: int) -> "Exposure":
        return Exposure(item_of, np.zeros(item_of.max() + 1, _EXPOSURE), np.zeros(days, np.int64))


class Slates(NamedTuple):
    traffic: Traffic
    attraction: Attraction
    clicks: ClickModel
    exposure: Exposure
    unsupported: np.ndarray  # bool, by candidate; empty unless the world was fitted
    orders: Orders
    key: Key

    def open_day(self, day: int) -> Day:
        morning = open_day(self.traffic, day)
        wake(self.attraction, morning)
        return morning

    def arrive(self, number: int, day: int, turn: int) -> Visit:
        return arrive(self.traffic, number, day, turn)

    def attract(self, visit: Visit, page: Page, offsets: Reals) -> None:
        attract(self.attraction, visit, page, offsets)

    def attend(self, page: Page) -> None:
        attend(self.clicks, page)

    def respond(self, visit: Visit, page: Page, outcomes: Reals) -> int:
        return show(self, visit, page, outcomes[:0], outcomes)


@kernel
def show(world: Slates, visit: Visit, page: Page, offsets: Reals, outcomes: Reals) -> int:
    attract(world.attraction, visit, page, offsets)
    if len(world.unsupported):
        _prefetch_tallies(world.exposure, world.unsupported, page.slate)
    click(world.clicks, page, child(world.key, visit.number))
    react(world.attraction, visit, page)
    exposure, clicked, expected, first_today = world.exposure, 0.0, 0.0, 0
    for slot in range(len(page.slate)):
        clicked += page.rewards[slot]
        expected += page.attention[slot] * page.attraction[slot]
        item = exposure.items[np.uint32(exposure.item_of[np.uint32(page.slate[slot])])]
        item["impressions"] += 1
        item["attention"] += page.attention[slot]
        first_today += item["seen_until"] <= visit.day
        item["seen_until"] = visit.day + 1
    outcomes[CLICKS] += clicked
    outcomes[EXPECTED_CLICKS] += expected
    exposure.distinct[visit.day] += first_today
    for slot in range(len(page.slate) if len(world.unsupported) else 0):
        candidate = np.uint32(page.slate[slot])
        outcomes[ATTENTION] += page.attention[slot]
        outcomes[UNSUPPORTED] += page.attention[slot] * world.unsupported[candidate]
    if len(world.orders.earned):
        buy(world.orders, page, visit.number, outcomes[MONEY:])
    return len(page.slate)


@cold_kernel
def _prefetch_tallies(exposure: Exposure, unsupported: np.ndarray, slate: Ids) -> None:
    """A fitted world outgrows the cache."""
    for candidate in slate:
        prefetch(unsupported, candidate)
        prefetch(exposure.items, exposure.item_of[candidate])
