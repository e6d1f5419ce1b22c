"""The best fixed slate for the whole population, against which regret is counted."""

from typing import NamedTuple

import numpy as np

from slatelab.clicks.pbm import PositionBased
from slatelab.clicks.state import ClickModel, attend
from slatelab.engine.contract import Page
from slatelab.engine.kernels import kernel
from slatelab.worlds.feed.tastes import Tastes

_SAMPLE_OF_USERS = 10_000
_SHORTLIST = 500
_RIVALS_PER_SLOT = 4
_USERS_IN_SEARCH = 400


class _Search(NamedTuple):
    clicks: ClickModel
    page: Page
    items: np.ndarray
    table: np.ndarray  # (items, users)
    order: np.ndarray  # rows of the table: the slate, then its rivals
    best: np.ndarray  # one number: the answer


def best_fixed_clicks(tastes: Tastes, clicks: ClickModel, slots: int) -> float:
    """Its expected clicks per visit.

    With position-based clicks the best slate is the most attractive items, the best where most people look.
    In the other models items affect each other, so that slate is then improved by swaps.
    """
    items = _shortlist(tastes)
    table = tastes.attractions(items, _SAMPLE_OF_USERS)
    means = table.mean(axis=1, dtype=np.float64)
    order = np.argsort(-means)[: _RIVALS_PER_SLOT * slots]
    if isinstance(clicks, PositionBased):
        return float(means[order[:slots]] @ np.sort(clicks.examination)[::-1])
    from slatelab.engine.linking import bind

    search = _Search(clicks, Page.empty(slots), items, np.ascontiguousarray(table), order, np.zeros(1))
    bind(_search, [search])[0]()
    return float(search.best[0])


def _shortlist(tastes: Tastes) -> np.ndarray:
    """The items that may be best, by the probit approximation of their mean attraction."""
    if len(tastes.table) or len(tastes.items) <= _SHORTLIST:
        return np.arange(len(tastes.items))
    users = tastes.users[:_SAMPLE_OF_USERS]
    mean = np.einsum("id,d->i", tastes.items, users.mean(axis=0)) + tastes.quality
    variance = np.einsum("id,id,d->i", tastes.items, tastes.items, users.var(axis=0))
    return np.argpartition(-mean / np.sqrt(1 + np.pi / 8 * variance), _SHORTLIST)[:_SHORTLIST]


@kernel
def _search(search: _Search) -> None:
    """Try each lower row of `order` in each slot, and keep the swaps that gain."""
    _, page, _, table, order, _ = search
    users = min(table.shape[1], _USERS_IN_SEARCH)
    best = _expected_clicks(search, users)
    for slot in range(len(page.slate)):
        for rival in range(slot + 1, min(len(order), slot + 1 + _USERS_IN_SEARCH // len(page.slate))):
            order[slot], order[rival] = order[rival], order[slot]
            value = _expected_clicks(search, users)
            if value > best:
                best = value
            else:
                order[slot], order[rival] = order[rival], order[slot]
    search.best[0] = _expected_clicks(search, table.shape[1])


@kernel
def _expected_clicks(search: _Search, users: int) -> float:
    clicks, page, items, table, order, _ = search
    total = 0.0
    for user in range(users):
        for slot in range(len(page.slate)):
            page.slate[slot], page.attraction[slot] = items[order[slot]], table[order[slot], user]
        attend(clicks, page)
        for slot in range(len(page.slate)):
            total += page.attention[slot] * page.attraction[slot]
    return total / users
