"""Checks on what estimators assume of a logger: that its propensities are true, and that it knew no more."""

import numpy as np

from slatelab.logs.groups import combined
from slatelab.logs.log import Log
from slatelab.logs.personalisation import personalisation
from slatelab.logs.randomisation import in_random_order

_SLACK, _ERRORS = 0.02, 5  # by which an item may be shown more often than its propensities allow
_CLEAR = 3.0  # standard errors

KNEW = "the logger knew its visitors: an item is clicked more where the logger favoured it"
PERSONAL = "the logger knew its visitors: each user got pages of their own"


def contradiction(log: Log, propensity: np.ndarray | None = None) -> str | None:
    """The evidence that these propensities, or the log's own, are not those of its rows.

    An item's inverse propensities at a position add up to the pages that could have shown it there, and so
    to no more than all of them.
    """
    if (
        propensity := log.propensity if propensity is None else propensity
    ) is None or log.impressions is not None:
        return None
    weight = 1 / propensity.clip(1e-100)
    for by_query in {log.has_queries, False}:
        slot = combined(log.query[log.page_of_row] * by_query, log.position)
        cell = combined(slot, log.item)
        total, squares, pages = (
            np.bincount(cell, weight),
            np.bincount(cell, weight**2),
            np.zeros(cell.max() + 1),
        )
        pages[cell] = np.bincount(slot)[slot]
        excess = total - (1 + _SLACK) * pages
        variance = np.maximum(squares - total**2 / pages, pages * (squares / total.clip(1e-300) - 1))
        wrong = excess > _ERRORS * np.sqrt(variance.clip(1))
        if (
            wrong.any() and log.user is not None and log.has_users
        ):  # one draw may settle all of a user's pages
            group = combined(cell, log.user[log.page_of_row])
            by_user = np.bincount(cell, weight * (np.bincount(group, weight)[group] - weight))
            wrong = excess > _ERRORS * np.sqrt((variance + by_user).clip(1))
        if wrong.any():
            rows = np.flatnonzero(cell == (worst := np.argmax(excess * wrong)))
            query = f" of query {log.query_ids[log.query[log.page_of_row[rows[0]]]]!r}" * by_query
            return (
                f"the propensities contradict the log: item {log.item_ids[log.item[rows[0]]]!r} fills "
                "position "
                f"{log.position[rows[0]] + 1}{query} on {len(rows) / pages[worst]:.0%} of pages, where its "
                "propensity "
                f"is about {len(rows) / total[worst]:.2g}. Give the chance of this item at this position, "
                "and keep "
                "every page that was served"
            )
    return None


def foretells(log: Log, outcome: np.ndarray) -> bool:
    """Whether an item at a position does better where the logger favoured it more."""
    if log.impressions is not None:
        return False
    own = ~in_random_order(log)
    favour = 1.0 * own[log.page_of_row] if log.propensity is None else np.log(log.propensity.clip(1e-100))
    if np.ptp(favour) < 1e-9:
        return False
    cell = combined(log.pairs().of_row, log.position)
    favour, outcome = (
        part - (np.bincount(cell, part) / np.bincount(cell))[cell] for part in (favour, outcome)
    )
    products = log.units().totals(favour * outcome)
    return bool(products.sum() > _CLEAR * np.linalg.norm(products) + 1e-6)


def knowledge(log: Log) -> str | None:
    """The evidence that the logger's choice depends on who is looking, as a clause."""
    if foretells(log, log.click):
        return KNEW
    return (
        PERSONAL if log.has_users and personalisation(log) == "personal" and not _has_few_pages(log) else None
    )


def _has_few_pages(log: Log) -> bool:
    """As where users are split by lot among a few rankers: a query has far fewer pages than users."""
    assert log.user is not None
    marks = np.random.default_rng(0).integers(2**62, size=len(log.item_ids))
    page = np.add.reduceat(marks[log.item] * (2 * log.position + 1), log.starts[:-1])
    kinds = combined(log.query, np.unique(page, return_inverse=True)[1]).max() + 1
    return bool(
        kinds
        <= min(4 * np.count_nonzero(np.bincount(log.query)), (combined(log.query, log.user).max() + 1) / 2)
    )
