"""What a click is worth: purchases per click, and revenue and margin per purchase, as features foretell."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.tables import Tables
from slatelab.logs.log import METRICS, Log
from slatelab.stats.regression import RegressedRates
from slatelab.worlds.log.evidence import Evidence
from slatelab.worlds.log.model.variables import normal_scores
from slatelab.worlds.slates.orders import Spending

_PAIRS_PER_ITEM = 3  # with more, an item's pairs share its purchase rate
_MOST_ORDERS = 100_000  # whose luck is kept


class Money(NamedTuple):
    names: tuple[str, ...] = ()  # of purchases, revenue and margin, those that the log has
    purchases: RegressedRates | None = None  # per click
    unit: np.ndarray = np.zeros(0, int)  # by pair: its unit of that
    values: tuple[RegressedRates | None, ...] = ()  # by name: per purchase and item, or None for 1
    item: np.ndarray = np.zeros(0, int)  # by pair
    luck: np.ndarray = np.zeros((0, 0))  # as in `Spending`

    @staticmethod
    def of(evidence: Evidence) -> "Money":
        log, item = evidence.train, evidence.split.item
        if not (names := money_names(log)):
            return Money()
        orders, amounts = orders_in(log), log.present(*(name for name in names if name != "purchases"))
        features = _item_features(evidence.tables)
        by_pair = len(item) <= _PAIRS_PER_ITEM * len(np.unique(item))
        unit, known = (np.arange(len(item)), features[item]) if by_pair else (item, features)
        trials = np.maximum(log.click, orders > 0)  # a purchase with no click still counts
        scaled = orders * trials.sum() / log.click.sum()
        purchases = RegressedRates.of(scaled, trials, unit[evidence.split.train.pair], known, "poisson")

        values: dict[str, RegressedRates | None] = {} if log.purchase is None else {"purchases": None}
        for name, amount in amounts.items():
            family = "normal" if amount.min() < 0 else "gamma"
            values[name] = RegressedRates.of(amount, orders, log.item, features, family)  # type: ignore[arg-type]
        money = Money(names, purchases, unit, tuple(values.values()), item)
        rows = np.flatnonzero(orders)[-_MOST_ORDERS:]
        means = money._by_item(
            [None if rates is None else rates.mean for rates in money.values], log.item[rows]
        )
        seen = np.column_stack([amounts.get(name, orders)[rows] / orders[rows] for name in values])
        luck = (seen - means) / money._scales(means)
        signed = np.array([bool(rates and rates.additive) for rates in money.values])
        centred = np.where(signed, luck - luck.mean(axis=0), (1 + luck) / (1 + luck).mean(axis=0) - 1)
        return money._replace(luck=centred)

    def draw(self, rng: np.random.Generator) -> Spending:
        if self.purchases is None:
            return Spending()
        purchases = self.purchases.draw(rng)[self.unit]
        means = self._by_item(
            [None if rates is None else rates.draw(rng) for rates in self.values], self.item
        )
        return Spending(purchases, means, self._scales(means), self.luck)

    @staticmethod
    def _by_item(values: list[np.ndarray | None], item: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(item)) if one is None else one[item] for one in values])

    def _scales(self, means: np.ndarray) -> np.ndarray:
        """An amount varies in proportion to its mean. One that may be negative follows revenue, if any."""
        scales = means.clip(1e-300)
        for index, rates in enumerate(self.values):
            if rates and rates.additive:
                scales[:, index] = scales[:, self.names.index("revenue")] if "revenue" in self.names else 1.0
        return scales


def money_names(log: Log) -> tuple[str, ...]:
    amounts = [name for name, values in log.present("revenue", "margin").items() if values.any()]
    return (*["purchases"] * (log.purchase is not None), *amounts) if orders_in(log).any() else ()


def orders_in(log: Log) -> np.ndarray:
    """By row. An amount with no purchase marked is one order."""
    paid = np.any([np.zeros(log.rows), *log.present("revenue", "margin").values()], axis=0)
    return paid * 1.0 if log.purchase is None else np.where(log.purchase > 0, log.purchase, paid)


def amounts_of(evidence: Evidence, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each fitted row's pair, and its amount of a money metric."""
    return evidence.split.train.pair, evidence.train.present(METRICS[name])[METRICS[name]]


def _item_features(tables: Tables) -> np.ndarray:
    """By item, with the means of its candidates' and offers'. A price is also there as its logarithm."""
    columns, items = [], len(tables.item_ids)
    owners = {"item": np.arange(items), "candidate": tables.item}
    for level, item in (owners | {"offer": tables.item[tables.offers % len(tables.item)]}).items():
        for values in tables.encoded(level)[1][: len(item)].T:  # type: ignore[arg-type]
            known = np.isfinite(values)
            counts, sums = (np.bincount(item[known], v, items) for v in (None, values[known]))
            means = np.where(counts > 0, sums / counts.clip(1), np.nan)
            if len(np.unique(means[counts > 0])) <= 2:
                columns.append(np.nan_to_num(normal_scores(means) > 0) * 1.0)
                continue
            for form in means, np.log(means) if np.nanmin(means) > 0 else normal_scores(means):
                columns.append(np.nan_to_num((form - np.nanmean(form)) / np.nanstd(form)))
    return np.column_stack(columns) if columns else np.zeros((items, 0))
