"""How a log was served: what the logger chose among, and with what propensities."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slatelab.engine.briefing import LoggedPages
from slatelab.errors import InputError
from slatelab.estimate.off_policy.options import LogOptions
from slatelab.estimate.off_policy.target import Menu, Target
from slatelab.logs.candidates import own_lists, read_lists
from slatelab.logs.confounding import contradiction
from slatelab.logs.groups import combined
from slatelab.logs.log import DAY, Log, Pairs, number_keys, number_pairs
from slatelab.logs.personalisation import personalisation
from slatelab.logs.randomisation import drawn_from, random_pages, shuffled_pages
from slatelab.logs.sources import readable
from slatelab.policies.propensities import even
from slatelab.worlds.contract import MAX_ITEMS

_ROUNDING = 0.01  # logged propensities are often rounded


@dataclass(frozen=True)
class LoggingPolicy:
    log: Log
    pairs: Pairs
    reorders: bool  # a page's candidates are its own items, not all of its query's
    source: str  # of the propensities: logged, uniform, estimated or random pages
    choices: np.ndarray  # by page: how many candidates it had
    propensity: np.ndarray  # by row: of this item at this position; infinite where it is not to count
    lists: LoggedPages | None = None  # each page's own candidates as pairs, where the log or a table has them
    contradiction: str | None = None  # the evidence that the propensities are wrong

    @staticmethod
    def chosen(log: Log, options: LogOptions) -> "LoggingPolicy":
        kind, listed = options.candidates, None
        if not isinstance(kind, str):
            log, listed = read_lists(readable(kind), log, options, MAX_ITEMS)
        elif kind == "auto":
            log, listed = own_lists(log)
        if listed is None:
            return LoggingPolicy.of(log, str(kind), options.propensities)
        pairs = number_pairs(log, listed=listed[:2])
        shown, entries = np.split(pairs.of_row, [log.rows])
        width = np.int64(len(pairs.item))
        lists = None
        if listed.request is not None:
            keys = np.append(log.page_of_row * width + shown, listed.request * width + entries)
            page, pair = np.divmod(number_keys(keys, log.pages * int(width))[0], width)
            lists = LoggedPages(np.searchsorted(page, np.arange(log.pages + 1)), pair.astype(np.int32))
        return LoggingPolicy.of(log, "query", options.propensities, pairs._replace(of_row=shown), lists)

    @staticmethod
    def of(
        log: Log,
        candidates: str = "auto",
        propensities: str = "auto",
        pairs: Pairs | None = None,
        lists: LoggedPages | None = None,
    ) -> "LoggingPolicy":
        if log.impressions is not None:
            raise InputError(
                f"{log.name} holds counts, not pages; scoring a policy needs a row per shown item"
            )
        pairs, lengths, source = pairs or log.pairs(), np.diff(log.starts), propensities
        if source == "auto":
            source = "estimated" if log.propensity is None else "logged"
        logged = _logged(log) if source == "logged" else None
        wrong = None if logged is None else contradiction(log)
        drawn, shuffled = _pages_to_count(log, bool(wrong)) if propensities == "auto" else (None, False)
        whole_pages = lengths.max() > 1 and is_gapless(log)
        reorders = candidates == "page" or (
            candidates == "auto" and whole_pages and (shuffled or _only_reordered(log, logged))
        )
        if reorders and not whole_pages:
            raise InputError(
                f"{log.name}: to reorder pages, each needs its request id and all of its positions"
            )
        choices = lengths if reorders else np.diff(lists.starts) if lists else _choices(log, pairs, logged)
        if drawn is not None:
            source, logged = "random pages", _by_random_pages(log, drawn, lengths if shuffled else choices)
        elif source == "uniform":
            logged = 1 / choices[log.page_of_row]
        if logged is None:
            logged = _frequencies(log, pairs, reorders, lists)
        elif source != "logged":
            wrong = contradiction(log, logged)
        return LoggingPolicy(log, pairs, reorders, source, choices, logged, lists, wrong)

    def take(self, pages: slice) -> "LoggingPolicy":
        """Some consecutive pages, with the same candidates."""
        first, last, _ = pages.indices(self.log.pages)
        log, rows = self.log.take(pages), slice(self.log.starts[first], self.log.starts[last])
        pairs, lists = self.pairs._replace(of_row=self.pairs.of_row[rows]), self.lists
        if lists:
            starts = lists.starts[first : last + 1]
            lists = LoggedPages(starts - starts[0], lists.shown[starts[0] : starts[-1]])
        propensity = (
            _frequencies(log, pairs, self.reorders, lists)
            if self.source == "estimated"
            else self.propensity[rows]
        )
        return replace(
            self, log=log, pairs=pairs, choices=self.choices[pages], propensity=propensity, lists=lists
        )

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

    @property
    def offered(self) -> LoggedPages | None:
        """Each page's candidates as pairs; None where they are all of its query's."""
        return LoggedPages(self.log.starts, self.pairs.of_row) if self.reorders else self.lists

    def menu(self) -> Menu:
        if (offered := self.offered) is None:
            return Menu.by_query(self.log, self.pairs)
        pages = np.arange(self.log.pages)
        return Menu(pages, np.repeat(pages, np.diff(offered.starts)), self.pairs.item[offered.shown])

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
        if self.lists:
            candidates = "those listed for it"
        sources = {
            "random pages": "Only the random or shuffled pages have known propensities, so only they are "
            "weighed.",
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


def _pages_to_count(log: Log, contradicted: bool) -> tuple[np.ndarray | None, bool]:
    """The random pages, or else the shuffled ones, where no sound propensity covers all; and if shuffled."""
    shuffled = not (drawn := random_pages(log)).any()
    drawn = shuffled_pages(log) if shuffled else drawn
    if not drawn.any():
        return None, False
    if log.propensity is None:
        return (None, False) if personalisation(log) == "fixed" else (drawn, shuffled)
    own = log.propensity[~drawn[log.page_of_row]]
    level = _is_even(log.propensity, 1 / log.propensity[log.starts[log.page_of_row]])
    # Each page may state the chance under the policy that served it, or given the items above.
    return (
        (drawn, shuffled) if contradicted or ((own == 1).all() and (len(own) or not level)) else (None, False)
    )


def _by_random_pages(log: Log, drawn: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """By row: the chance that a page is drawn, on its day, and then shows this item here."""
    day = (
        np.zeros(log.pages, int)
        if log.time is None
        else combined(np.zeros(log.pages, int), (log.time // DAY).astype(int))
    )
    share = (np.bincount(day, drawn) / np.bincount(day))[day]
    share = share if drawn.sum() >= 10 * (day.max() + 1) else drawn.mean()  # too few to go by days
    stated = drawn_from(log)
    return np.where(drawn, share / np.where(np.isnan(stated), choices, stated), np.inf)[log.page_of_row]


def _frequencies(log: Log, pairs: Pairs, reorders: bool, lists: LoggedPages | None) -> np.ndarray:
    slots = np.int64(log.position.max()) + 1

    def alike(keys: np.ndarray) -> np.ndarray:
        number = number_keys(keys.astype(np.int64), int(keys.max()) + 1)[1]
        return np.bincount(number)[number]

    if lists:  # among the pages that offered the item
        offers = np.bincount(lists.shown)[pairs.of_row]
        return alike(pairs.of_row * slots + log.position) / offers
    trials = pairs.of_row if reorders else log.query[log.page_of_row] * slots + log.position
    return alike(pairs.of_row * slots + log.position) / alike(trials)
