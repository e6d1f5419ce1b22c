"""How a log was served: what the logger chose among, and with what propensities."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slatelab.errors import InputError
from slatelab.estimate.off_policy.target import Menu, Target
from slatelab.logs.log import Log, Pairs, number_keys
from slatelab.policies.propensities import even

_ROUNDING = 0.01  # logged propensities are often rounded


@dataclass(frozen=True)
class LoggingPolicy:
    log: Log
    pairs: Pairs
    reorders: bool  # a page's candidates are its own items, not all of its query's
    source: str  # of the propensities: logged, uniform or estimated
    choices: np.ndarray  # by page: how many candidates it had
    propensity: np.ndarray  # by row: the chance of this item at this position

    @staticmethod
    def of(
        log: Log, candidates: str = "auto", propensities: str = "auto", pairs: Pairs | None = None
    ) -> "LoggingPolicy":
        if log.impressions is not None:
            raise InputError(
                f"{log.name} holds counts, not pages; scoring a policy needs a row per shown item"
            )
        pairs, lengths = pairs or log.pairs(), np.diff(log.starts)
        source = (
            propensities if propensities != "auto" else "estimated" if log.propensity is None else "logged"
        )
        logged = _logged(log) if source == "logged" else None
        whole_pages = lengths.max() > 1 and is_gapless(log)
        reorders = candidates == "page" or (
            candidates == "auto" and whole_pages and _only_reordered(log, logged)
        )
        if reorders and not whole_pages:
            raise InputError(
                f"{log.name}: to reorder pages, each needs its request id and all of its positions"
            )
        choices = lengths if reorders else _choices(log, pairs, logged)
        if logged is None:
            logged = (
                1 / choices[log.page_of_row] if source == "uniform" else _frequencies(log, pairs, reorders)
            )
        return LoggingPolicy(log, pairs, reorders, source, choices, logged)

    def take(self, pages: slice) -> "LoggingPolicy":
        """Some consecutive pages, with the same candidates."""
        first, last, _ = pages.indices(self.log.pages)
        log, rows = self.log.take(pages), slice(self.log.starts[first], self.log.starts[last])
        pairs = self.pairs._replace(of_row=self.pairs.of_row[rows])
        propensity = (
            _frequencies(log, pairs, self.reorders) if self.source == "estimated" else self.propensity[rows]
        )
        return replace(self, log=log, pairs=pairs, choices=self.choices[pages], propensity=propensity)

    def split(self, holdout: float) -> tuple["LoggingPolicy", "LoggingPolicy"]:
        """The earlier pages, and the last `holdout` share of them."""
        cut = self.log.split(holdout)[0].pages
        if not 0 < cut < self.log.pages:
            raise InputError(f"{self.log.name} has too few pages to learn from some and score on others")
        return self.take(slice(0, cut)), self.take(slice(cut, None))

    @cached_property
    def slots(self) -> int:
        return int(self.log.position.max()) + 1

    @property
    def has_slates(self) -> bool:
        return self.log.rows > self.log.pages

    @property
    def is_uniform(self) -> bool:
        return self.source != "estimated" and _is_even(self.propensity, self.choices[self.log.page_of_row])

    def menu(self) -> Menu:
        return Menu.by_page(self.log) if self.reorders else Menu.by_query(self.log, self.pairs)

    def uniform_target(self) -> Target:
        menu = self.menu()
        sizes = menu.sizes()
        if (sizes[menu.of_page] == self.choices).all():
            return Target(self.log, self.pairs, menu, even(sizes[menu.context], self.slots))
        menu = Menu.by_page(self.log)  # the log says how many choices a page had, but not which
        return Target(self.log, self.pairs, menu, even(self.choices[menu.context], self.slots), blind=True)

    def assumptions(self) -> list[str]:
        candidates = "its own items" if self.reorders else "the items logged for its query"
        if len(self.log.query_ids) == 1 and not self.reorders:
            candidates = "all items"
        sources = {
            "logged": "The logged propensity is the chance of this item at this position.",
            "uniform": "The logger drew every slate uniformly from the candidates.",
            "estimated": "Propensities are the log's own frequencies by query, item and position. They are "
            "wrong if the logger knew anything else about the visit, such as who the user is.",
        }
        return [f"A page's candidates are {candidates}.", sources[self.source]]


def is_gapless(log: Log) -> bool:
    """Whether every page has all positions from the first to its last."""
    return bool((log.position[log.starts[1:] - 1] + 1 == np.diff(log.starts)).all())


def _logged(log: Log) -> np.ndarray:
    if log.propensity is None:
        raise InputError(f"{log.name} has no propensity column; name it, or ask for estimated propensities")
    if not (log.propensity >= 1e-100).all():
        raise InputError(f"{log.name}: a shown item has a propensity of 0, which is impossible; correct it")
    return log.propensity


def _is_even(propensity: np.ndarray, choices: np.ndarray) -> bool:
    return bool((np.abs(propensity * choices - 1) < _ROUNDING).all())


def _only_reordered(log: Log, propensity: np.ndarray | None) -> bool:
    """Whether the logger had no candidates beyond each page, and pages differ in their items."""
    lengths = np.diff(log.starts)
    if (np.diff(log.pairs().starts)[log.query] == lengths).all():
        return False  # then a query's items are its pages' items, and working by query is quicker
    if log.actions is not None:
        return bool((log.actions == lengths).all())
    return propensity is not None and _is_even(propensity, lengths[log.page_of_row])


def _choices(log: Log, pairs: Pairs, propensity: np.ndarray | None) -> np.ndarray:
    """A uniform logger's propensities also count the candidates that it happened never to show."""
    if log.actions is not None:
        return log.actions
    listed = np.diff(pairs.starts)[log.query]
    if propensity is None:
        return listed
    implied = np.zeros(len(log.query_ids))
    implied[log.query] = 1 / propensity[log.starts[:-1]]
    implied = np.round(implied[log.query])
    if implied.max() > 2**31 or not _is_even(propensity, implied[log.page_of_row]):
        return listed
    return np.where(implied > listed * (1 + _ROUNDING), implied, listed).astype(np.int64)


def _frequencies(log: Log, pairs: Pairs, reorders: bool) -> np.ndarray:
    slots = np.int64(log.position.max()) + 1

    def alike(keys: np.ndarray) -> np.ndarray:
        number = number_keys(keys.astype(np.int64), int(keys.max()) + 1)[1]
        return np.bincount(number)[number]

    trials = pairs.of_row if reorders else log.query[log.page_of_row] * slots + log.position
    return alike(pairs.of_row * slots + log.position) / alike(trials)
