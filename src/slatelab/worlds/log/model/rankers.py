"""A table of scores as a variable of the fit."""

import numpy as np
from scipy.special import ndtri

from slatelab.engine.tables import Tables
from slatelab.logs.log import places_in, stretches
from slatelab.logs.score_codes import Coded
from slatelab.worlds.log.model.choices import Choices
from slatelab.worlds.log.model.reranking import own_opinion, reranked
from slatelab.worlds.log.model.variables import COVERED, LEVEL, Sparse, Variables, normal_scores

_BY_PAIR = LEVEL + "each pair in "
_MOST_OFFERS = 20_000_000  # that one ranker's scores are spread over
_ALL_SHOWN = 0.995  # of rows: too few are then left to show what an unlisted item is like


def add_ranker(variables: Variables, name: str, scores: Coded, tables: Tables) -> None:
    """An offer that it leaves out is below all that it lists, unless the incumbent chose the list."""
    choices, items = variables.choices, np.int64(len(tables.item_ids))
    per_request, per_user, per_query, per_group = scores.strides
    if per_request or per_user or per_group:
        _add_by_offer(variables, name, *_by_offer(choices, scores, items))
        return
    row = places_in(scores.key * items + scores.item, per_query * choices.query * items + tables.item)
    listed, is_own_list = scores.value[row[row >= 0]], np.mean(row[choices.pages.shown] >= 0) < _ALL_SHOWN
    values, blank = _with_unlisted(listed, choices.pairs if is_own_list else max(len(listed), 1))
    variables.by_pair[name] = np.append(values, blank)[np.where(row >= 0, np.cumsum(row >= 0) - 1, -1)]
    _note_short_lists(variables, name, np.bincount(choices.query, row >= 0)[choices.requests["query"]])


def drop_ranker(variables: Variables, name: str) -> None:
    variables.drop([name, LEVEL + name, _BY_PAIR + name])


def _add_by_offer(variables: Variables, name: str, keys: np.ndarray, values: np.ndarray) -> None:
    choices = variables.choices
    counts = np.bincount(request := keys // choices.pairs, minlength=len(choices.requests))
    offers = choices.widths[covered := counts > 0].sum()
    if covered.mean() < COVERED:
        variables.notes.append(
            f"Only {covered.mean():.0%} of requests have any of {name}. The rest get a random order."
        )
    if (is_free := reranked(variables, keys, values)) is not None:
        _add_reranker(variables, name, keys[is_free], values[is_free])
        variables.unfinished |= {name} if _short_share(choices, counts) > 1 - COVERED else set()
        return
    _note_short_lists(variables, name, counts)
    if len(keys) < COVERED * offers:
        shown = places_in(keys, choices.request * np.int64(choices.pairs) + choices.pages.shown) >= 0
        if shown[covered[choices.request]].mean() >= _ALL_SHOWN:
            _add_reranker(variables, name, keys, values)
            return
    values, blank = _with_unlisted(values, max(offers, 1))
    variables.add_offers(name, Sparse(keys, values, blank))
    if covered.mean() < COVERED:
        variables.by_request[f"{LEVEL}whom {name} cover"] = normal_scores(covered * 1.0)
    if name in variables.by_offer and len(keys) >= COVERED * offers > 0:
        level = variables.by_request[LEVEL + name] = variables.request_means(name)
        values = values - level[request]  # only the order within a request is its opinion
        values = (values / max(values.std(), 1e-9)).astype(np.float32)
        variables.by_offer[name] = Sparse(keys, values, -2.0 * (covered.mean() >= COVERED))


def _add_reranker(variables: Variables, name: str, keys: np.ndarray, values: np.ndarray) -> None:
    """What holds for a pair goes to all of its offers. Of the rest, 0 is a fair value for any other offer."""
    variables.rerankers.add(name)
    if len(keys):
        own, pairs = own_opinion(variables, keys, normal_scores(values)), variables.choices.pairs
        usual = np.bincount(pair := keys % pairs, own, pairs) / (np.bincount(pair, minlength=pairs) + 1)
        variables.by_offer[name] = Sparse(keys, (own - usual[pair]).astype(np.float32))
        variables.by_pair[_BY_PAIR + name] = usual


def _short_share(choices: Choices, counts: np.ndarray) -> float:
    """Of requests, whose list cannot fill the page. `counts` is by request: the candidates with a score."""
    return float(np.mean((counts > 0) & (counts < choices.lengths)))


def _note_short_lists(variables: Variables, name: str, counts: np.ndarray) -> None:
    if (share := _short_share(variables.choices, counts)) > 1 - COVERED:
        variables.notes.append(
            f"On {share:.0%} of requests, {name} cover fewer items than the page holds, so random candidates "
            "fill it."
        )


def _by_offer(choices: Choices, scores: Coded, items: np.int64) -> tuple[np.ndarray, np.ndarray]:
    """The offers that a table scores, as `Sparse.keys`, and their scores. Of too many, each list's best."""
    requests, (key, item, value, (per_request, *strides)) = choices.requests, scores
    wanted = per_request * np.arange(len(requests))
    for stride, code in zip(strides, ("user", "query", "group"), strict=True):
        wanted = wanted + stride * requests[code].astype(np.int64)
    first, end = (np.searchsorted(key, wanted, side) for side in ("left", "right"))
    if choices.by_request or choices.widths.sum() < min((end - first).sum(), _MOST_OFFERS):
        place, request = stretches(requests["first"], requests["end"])
        request, pair = np.divmod(np.sort(request * choices.pairs + choices.offers[place]), choices.pairs)
        lists = np.searchsorted(key, key) * items + item
        row = np.where(
            (end > first)[request], places_in(lists, first[request] * items + choices.item[pair]), -1
        )
        return (request * choices.pairs + pair)[row >= 0], value[row[row >= 0]]
    if (end - first).sum() > _MOST_OFFERS:
        order = np.lexsort((-value, key))
        kept = np.sort(
            order[np.arange(len(key)) - np.searchsorted(key, key) <= _MOST_OFFERS // len(requests)]
        )
        key, item, value = key[kept], item[kept], value[kept]
        first, end = (np.searchsorted(key, wanted, side) for side in ("left", "right"))
    row, request = stretches(first, end)
    pair = places_in(choices.query * items + choices.item, requests["query"][request] * items + item[row])
    return (request * choices.pairs + pair)[pair >= 0], value[row[pair >= 0]]


def _with_unlisted(values: np.ndarray, offers: int) -> tuple[np.ndarray, float]:
    """Normal scores, and the mean one of the offers that have no value."""
    share = min(max(len(values), 1) / offers, 1.0)
    blank = -np.exp(-(ndtri(share) ** 2) / 2) / np.sqrt(2 * np.pi) / (1 - share) if share < 1 else 0.0
    return normal_scores(values, share), float(blank)
