"""Lays a table of scores or probabilities over the pages of a log."""

import numpy as np
import pandas as pd

from slatelab.errors import InputError
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.estimate.off_policy.target import Menu, Target, find
from slatelab.logs.log import Log, number_keys
from slatelab.logs.score_file import Scores
from slatelab.policies.propensities import Propensities, drawn, ranked


def tabulated_target(logger: LoggingPolicy, scores: Scores) -> tuple[Target, list[str]]:
    """The target, and what had to be assumed of it. Candidates that the table leaves out rank last."""
    log, name = logger.log, scores.table.name
    group_of_page = _groups(log, scores)
    item = _codes(log.item_ids, scores.table["item_id"])
    by_page = logger.reorders and scores.position is None
    context_of_page = np.arange(log.pages) if by_page else _contexts(log, group_of_page)
    page = np.zeros(context_of_page.max() + 1, np.int64)  # one page of each context
    page[context_of_page] = np.arange(log.pages)
    group = group_of_page[page]

    if scores.position is not None:
        context, row = _members(scores.group, group)
        return _by_position(logger, scores, Menu(context_of_page, context, item[row]), row), []

    # A table's own items count as candidates only where it is clear which query they are for.
    lists = not by_page and (len(log.query_ids) == 1 or bool({"query", "request_id"} & set(scores.keys)))
    context, row = _members(scores.group, group if lists else np.full(len(group), -1))
    short = np.bincount(context, minlength=len(page)) < logger.slots
    if scores.are_probabilities:
        short = np.bincount(context, scores.value[row] > 0, len(page)) < logger.slots
    logged = logger.menu()
    more_context, entry = _members(logged.context, np.where(short, logged.of_page[page], -1))
    width = np.int64(max(item.max(), len(log.item_ids))) + 1
    keys = np.concatenate([context * width + item[row], more_context * width + logged.item[entry]])
    menu = Menu(context_of_page, *np.divmod(number_keys(keys, len(page) * int(width))[0], width))

    row = find((scores.group, item), (group[menu.context], menu.item))
    scored = np.bincount(menu.context, row >= 0, len(page))[context_of_page] > 0
    if not scored.any():
        example = f"it has {scores.table['item_id'][0]!r}, and the log has {log.item_ids[log.item[0]]!r}"
        raise InputError(f"{name} scores no candidate of any page of {log.name}; check the ids: {example}")
    notes = []
    if not scored.all():
        notes.append(
            f"{name} scores nothing on {1 - scored.mean():.1%} of pages. The target is uniform there."
        )
    if strangers := len(np.unique(item[item >= len(log.item_ids)])):
        notes.append(f"{strangers:,} of the items in {name} are not in the log.")
    value = np.append(scores.value, 0.0 if scores.are_probabilities else -np.inf)[row]
    return Target(log, logger.pairs, menu, _propensities(logger, scores, menu.context, value)), notes


def _propensities(
    logger: LoggingPolicy, scores: Scores, context: np.ndarray, value: np.ndarray
) -> Propensities:
    if not scores.are_probabilities:
        return ranked(context, value, logger.slots)
    if logger.has_slates:
        return drawn(context, value, logger.slots)
    value = value + (np.bincount(context, value)[context] == 0)  # each row is a draw of its own
    share = value / np.bincount(context, value)[context]
    return Propensities(np.arange(len(share)), np.repeat(share[:, None], logger.slots, axis=1))


def _by_position(logger: LoggingPolicy, scores: Scores, listed: Menu, row: np.ndarray) -> Target:
    """`listed` has an entry for each row of the table that a context uses."""
    assert scores.position is not None
    log, name, width = logger.log, scores.table.name, np.int64(listed.item.max(initial=0)) + 1
    keys, entry = number_keys(listed.context * width + listed.item, listed.contexts * int(width))
    table = np.zeros((len(keys), logger.slots + 1))
    table[entry, np.minimum(scores.position[row], logger.slots)] = scores.value[row]
    table = np.ascontiguousarray(table[:, :-1])
    filled = (
        find((listed.context, scores.position[row]), (listed.of_page[log.page_of_row], log.position)) >= 0
    )
    if not filled.all():
        gap = int(filled.argmin())
        whom = "".join(f", {key} {_ids(log, key, name)[log.page_of_row[gap]]!r}" for key in scores.keys)
        raise InputError(
            f"{name} has nothing for position {log.position[gap] + 1}{whom}; the log has, so add it"
        )
    if logger.has_slates and table.sum(axis=1).max() > 1.02:
        raise InputError(
            f"{name}: an item's probabilities sum to more than 1, but a page shows it at most once"
        )
    menu = Menu(listed.of_page, *np.divmod(keys, width))
    return Target(log, logger.pairs, menu, Propensities(np.arange(len(keys)), table))


def _groups(log: Log, scores: Scores) -> np.ndarray:
    """The table's group for each page, or -1."""
    if not scores.keys:
        return np.zeros(log.pages, np.int64)
    first = np.unique(scores.group, return_index=True)[1]
    groups = pd.MultiIndex.from_arrays([scores.table[key][first] for key in scores.keys])
    return groups.get_indexer(
        pd.MultiIndex.from_arrays([_ids(log, key, scores.table.name) for key in scores.keys])
    )


def _ids(log: Log, key: str, table: str) -> np.ndarray:
    """Each page's value of one of the table's keys."""
    ids, codes = {
        "query": (log.query_ids, log.query),
        "segment": (log.segment_ids, log.segment),
        "user_id": (log.user_ids, log.user),
        "request_id": (log.request_ids, None),
    }[key]
    if ids is None or (key == "query" and list(ids) == [""]):
        raise InputError(
            f"{table} has a column {key}, but {log.name} has none; add it there or remove it here"
        )
    return ids if codes is None else ids[codes]


def _codes(known: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Codes in the log's table of ids. Ids that it lacks get codes past its end."""
    return pd.factorize(np.concatenate([known.astype(object), ids]))[0][len(known) :]


def _contexts(log: Log, group: np.ndarray) -> np.ndarray:
    queries = len(log.query_ids)
    return number_keys((group + 1) * queries + log.query, int(group.max() + 2) * queries)[1]


def _members(group: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each wanted group in turn (none for -1), its place in `wanted` and the index of each member."""
    order = np.argsort(group, kind="stable")
    first, last = (np.searchsorted(group[order], wanted, side) for side in ("left", "right"))
    asker = np.repeat(np.arange(len(wanted)), last - first)
    return asker, order[np.arange(len(asker)) + (last - np.cumsum(last - first))[asker]]
