"""Lays a table of scores or probabilities over the pages of a log."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from slatelab.engine.tables import codes_among
from slatelab.errors import InputError
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.estimate.off_policy.target import Menu, Rest, Target, find
from slatelab.logs.groups import combined
from slatelab.logs.log import Log, number_keys, stretches
from slatelab.logs.matching import MAX_UNMATCHED, Join
from slatelab.logs.score_file import Scores
from slatelab.policies.propensities import Propensities, drawn, ranked


def tabulated_target(
    logger: LoggingPolicy, scores: Scores, max_unmatched: float = MAX_UNMATCHED
) -> tuple[Target, list[str]]:
    """The target, and what had to be assumed of it. Candidates that the table leaves out rank last."""
    log, name, offered = logger.log, scores.table.name, logger.menu()
    side = Join(name, log.name, 1.0 if scores.learned_from else max_unmatched)
    keys = {key: _ids(log, key, name) for key in scores.keys}
    group_of_page, item = _groups(log, scores, keys, side), _items(log, scores, side)
    context_of_page = combined(offered.of_page, group_of_page)
    contexts = Menu(context_of_page, item[:0], item[:0])
    group, offer = contexts.by_context(group_of_page), contexts.by_context(offered.of_page)
    if scores.position is not None:
        context, row = _members(scores.group, group)
        return _by_position(logger, scores, Menu(context_of_page, context, item[row]), row), []

    # A table's own items count as candidates only where it is clear which query they are for.
    adds = logger.offered is None and (len(log.query_ids) == 1 or bool({"query", "request_id"} & set(keys)))
    shorter = adds | (
        np.bincount(scores.group)[group] <= offered.sizes()[offer]
    )  # so that the work is linear
    ours, row = _members(scores.group, np.where(shorter, group, -1))
    theirs, entry = _members(offered.context, np.where(shorter | (group < 0), -1, offer))
    context, row = (
        np.append(ours, theirs),
        np.append(row, find((scores.group, item), (group[theirs], offered.item[entry]))),
    )
    within = find((offered.context, offered.item), (offer[context], item[row])) >= 0
    known = (row >= 0) & (within | adds)
    scored = np.bincount(context[known], minlength=len(group))[context_of_page] > 0
    strangers = len(np.unique(item[item >= len(log.item_ids)]))
    kept = np.flatnonzero(known & (not scores.are_probabilities or scores.value[row] > 0))
    if not len(kept):
        raise InputError(f"{name} scores no candidate of any page of {log.name}; check the ids")
    side.require(scored if strangers else group_of_page >= 0, keys or {"query": (log.query_ids, log.query)})
    kept = kept[np.argsort(context[kept], kind="stable")]
    menu, within = Menu(context_of_page, context[kept], item[row[kept]]), within[kept]

    notes = (
        []
        if scored.all()
        else [f"{name} scores nothing on {np.mean(~scored):.1%} of pages. The target is uniform there."]
    )
    if strangers:
        notes.append(f"{strangers:,} of the items in {name} are not in the log.")
    listed, left = menu.sizes(), offered.sizes()[offer] - np.bincount(menu.context, within, len(group))
    if scores.are_probabilities and not logger.has_slates:  # each row is a draw of its own
        is_open = np.repeat(listed[:, None] == 0, logger.slots, axis=1)
    else:
        is_open = ((place := np.arange(logger.slots) - listed[:, None]) >= 0) & (place < left[:, None])
    rest = Rest(offered, within, is_open / np.maximum(left, 1)[:, None]) if is_open.any() else None
    chances = _propensities(logger, scores, menu.context, scores.value[row[kept]])
    return Target(log, logger.pairs, menu, chances, rest=rest), notes


def _propensities(
    logger: LoggingPolicy, scores: Scores, context: np.ndarray, value: np.ndarray
) -> Propensities:
    if not scores.are_probabilities:
        return ranked(context, value, logger.slots)
    if logger.has_slates:
        return drawn(context, value, logger.slots)
    share = value / np.bincount(context, value)[context]
    return Propensities(np.arange(len(share)), np.repeat(share[:, None], logger.slots, axis=1))


def _by_position(logger: LoggingPolicy, scores: Scores, listed: Menu, row: np.ndarray) -> Target:
    """`listed` has an entry for each row of the table that a context uses."""
    assert scores.position is not None
    log, name, width = logger.log, scores.table.name, np.int64(listed.item.max(initial=0)) + 1
    cells, entry = number_keys(listed.context * width + listed.item, listed.contexts * int(width))
    table = np.zeros((len(cells), logger.slots + 1))
    table[entry, np.minimum(scores.position[row], logger.slots)] = scores.value[row]
    table = np.ascontiguousarray(table[:, :-1])
    filled = (
        find((listed.context, scores.position[row]), (listed.of_page[log.page_of_row], log.position)) >= 0
    )
    if not filled.all():
        gap = int(filled.argmin())
        keys = {key: _ids(log, key, name) for key in scores.keys}
        whom = "".join(f", {key} {ids[codes[log.page_of_row[gap]]]!r}" for key, (ids, codes) in keys.items())
        raise InputError(
            f"{name} has nothing for position {log.position[gap] + 1}{whom}; the log has, so add it"
        )
    if logger.has_slates and table.sum(axis=1).max() > 1.02:
        raise InputError(
            f"{name}: an item's probabilities sum to more than 1, but a page shows it at most once"
        )
    menu = Menu(listed.of_page, *np.divmod(cells, width))
    return Target(log, logger.pairs, menu, Propensities(np.arange(len(cells)), table))


def _groups(
    log: Log, scores: Scores, keys: Mapping[str, tuple[np.ndarray, np.ndarray]], side: Join
) -> np.ndarray:
    """The table's group for each page, or -1."""
    if not keys:
        return np.zeros(log.pages, np.int64)
    first, codes = np.unique(scores.group, return_index=True)[1], []
    for key, (ids, ours) in keys.items():
        theirs = side.codes(key, scores.table[key][first], ids, np.bincount(ours, minlength=len(ids)))
        codes.append(np.append(theirs, ours).astype(np.int64) + 1)
    theirs, ours = np.split(combined(*codes), [len(first)])
    return find((0 * theirs, theirs), (0 * ours, ours))


def _ids(log: Log, key: str, table: str) -> tuple[np.ndarray, np.ndarray]:
    """The log's ids for one of the table's keys, and each page's code among them."""
    ids, codes = {
        "query": (log.query_ids if log.has_queries else None, log.query),
        "segment": (log.segment_ids, log.segment),
        "user_id": (log.user_ids, log.user),
        "request_id": (log.request_ids, None),
    }[key]
    if ids is None:
        raise InputError(
            f"{table} has a column {key}, but {log.name} has none; add it there or remove it here"
        )
    return ids, codes_among(ids, ids.astype(object)) if codes is None else codes


def _items(log: Log, scores: Scores, side: Join) -> np.ndarray:
    """Codes in the log's table of ids. Ids that it lacks get codes past its end."""
    codes, ids = pd.factorize(scores.table["item_id"])
    known = side.codes(
        "item_id", ids, log.item_ids, np.bincount(log.item, minlength=len(log.item_ids)), needed=False
    )
    return np.where(known < 0, len(log.item_ids) + np.cumsum(known < 0) - 1, known)[codes]


def _members(group: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each wanted group in turn (none for -1), its place in `wanted` and the index of each member."""
    order = np.argsort(group, kind="stable")
    first, last = (np.searchsorted(group[order], wanted, side) for side in ("left", "right"))
    place, asker = stretches(first, last)
    return asker, order[place]
