"""What a click is worth: purchases by pair, and revenue and margin per purchase by item."""

from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.split import Split
from slatelab.logs.log import Log
from slatelab.stats.shrinkage import ShrunkRates


class Money(NamedTuple):
    names: tuple[str, ...]  # of purchases, revenue and margin, those that the log has
    purchases: ShrunkRates | None  # per click, by pair
    values: dict[str, ShrunkRates]  # per purchase, by item
    item: np.ndarray  # by pair

    @staticmethod
    def of(log: Log, split: Split) -> "Money":
        amounts = {name: v for name, v in log.present("revenue", "margin").items() if v.any()}
        paid = np.any([values != 0 for values in amounts.values()], axis=0)
        orders = paid * 1.0 if log.purchase is None else np.where(log.purchase > 0, log.purchase, paid)
        if not orders.any():
            return Money((), None, {}, split.item)
        trials = np.maximum(log.click, orders > 0)  # a purchase with no click still counts
        scale, items = trials.sum() / log.click.sum(), split.item.max() + 1
        purchases = ShrunkRates.of(orders * scale, trials, split.train.pair, split.train.pairs)
        values = {name: ShrunkRates.of(v, orders, log.item, items) for name, v in amounts.items()}
        return Money((*["purchases"] * (log.purchase is not None), *values), purchases, values, split.item)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """(pairs, names): the expected amount per click."""
        if self.purchases is None:
            return np.zeros((len(self.item), 0))
        purchases = self.purchases.draw(rng)
        amounts = {name: purchases * rates.draw(rng)[self.item] for name, rates in self.values.items()}
        return np.column_stack([amounts.get(name, purchases) for name in self.names])
