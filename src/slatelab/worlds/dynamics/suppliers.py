"""Suppliers: each owns some items, and leaves with them when they do not pay."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, uniform
from slatelab.errors import InputError
from slatelab.settings import Probability, Settings
from slatelab.worlds.contract import MAX_ITEMS, Measures, Metric
from slatelab.worlds.dynamics.catalogue import launch
from slatelab.worlds.slates.stage import gini

METRICS = {
    "suppliers_alive": Metric("suppliers alive"),
    "supplier_utility": Metric("utility per supplier"),
    "supplier_gini": Metric("Gini of supplier utility", higher_is_better=False),
}

_SUPPLIER = np.dtype([("earnings", "f8"), ("days", "i4"), ("bad_days", "i4"), ("gone", "?")], align=True)


class Suppliers(NamedTuple):
    places: np.ndarray  # _SUPPLIER records; place p owns the items p, p + count, p + 2 count, ...
    cost: float
    floor: float
    patience_days: int
    entry: float
    fading: float  # the weight of the latest day in earnings
    alive: np.ndarray  # by day, in the morning, like the next
    utility: np.ndarray  # the mean over places, where an empty one has 0

    def measure(self, measures: Measures) -> None:
        places = self.places
        surplus = np.maximum(places["earnings"] - self.cost, 0) * ~places["gone"]
        measures.daily |= {"suppliers_alive": self.alive, "supplier_utility": self.utility}
        measures.overall["suppliers_alive"] = self.alive[-1]
        measures.overall["supplier_utility"] = self.utility[-1]
        measures.overall["supplier_gini"] = gini(surplus)


@kernel
def update_suppliers(suppliers: Suppliers, items: np.ndarray, day: int, key: Key) -> None:
    count, alive, total = len(suppliers.places), 0, 0.0
    for place in range(count):
        supplier, owned = suppliers.places[place], items[place::count]
        if not supplier["gone"]:
            utility = _earn(suppliers, supplier, owned) - suppliers.cost
            supplier["bad_days"] = supplier["bad_days"] + 1 if utility < suppliers.floor else 0
            supplier["gone"] = supplier["bad_days"] >= suppliers.patience_days
            for number in range(len(owned) * supplier["gone"]):
                owned[number]["stocked"] = False
            total += 0.0 if supplier["gone"] else utility
        elif uniform(child(key, place)) < suppliers.entry:
            supplier["gone"], supplier["earnings"], supplier["days"], supplier["bad_days"] = False, 0.0, 0, 0
            for number in range(len(owned)):
                launch(owned[number], day)
        alive += not supplier["gone"]
    suppliers.alive[day], suppliers.utility[day] = alive, total / max(count, 1)


@kernel
def _earn(suppliers: Suppliers, supplier: np.void, owned: np.ndarray) -> float:
    """Recent clicks a day: a plain mean at first, and then one that fades."""
    clicks = 0.0
    for number in range(len(owned)):
        clicks += owned[number]["clicks"]
    supplier["days"] += 1
    supplier["earnings"] += (clicks - supplier["earnings"]) * max(suppliers.fading, 1 / supplier["days"])
    return supplier["earnings"]


class SupplierSettings(Settings):
    """`[world.dynamics.suppliers]`: a two-sided market. A supplier earns 1 for each click on its items."""

    count: int = Field(60, ge=1, le=MAX_ITEMS)
    """The number of suppliers at the start, and the most there can be. They own equal shares of the items."""
    cost: float = Field(2.0, ge=0)
    """Clicks a day that a supplier needs to break even. Its utility is its recent earnings less this."""
    floor: float = 0.0
    """The least utility that a supplier puts up with."""
    patience_days: int = Field(7, ge=1, le=2**31 - 1)
    """It leaves, with its items, after this many days in a row below the floor."""
    entry: Probability = 0.02
    """The daily chance that a new supplier, with new items, takes each empty place."""
    half_life_days: float = Field(7.0, gt=0)
    """A day's earnings count half as much after this many days."""

    def supplier_of(self, item_of: np.ndarray) -> np.ndarray:
        """By candidate."""
        if self.count > (items := item_of.max() + 1):
            raise InputError(
                f"world.dynamics.suppliers.count is {self.count}, but there are only {items} items; lower it"
            )
        return item_of % self.count

    def state(self, days: int, present: bool) -> Suppliers:
        places, fading = np.zeros(self.count * present, _SUPPLIER), 1 - 0.5 ** (1 / self.half_life_days)
        by_day = np.full(days, self.count), np.zeros(days)
        return Suppliers(places, self.cost, self.floor, self.patience_days, self.entry, fading, *by_day)

    def assumption(self) -> str:
        return (
            f"{self.count:,} suppliers own equal shares of the items. One whose recent clicks a day stay "
            f"under {self.cost + self.floor:g} for {self.patience_days} days leaves with its items. "
            f"Each day a newcomer fills its place with chance {self.entry:g}."
        )
