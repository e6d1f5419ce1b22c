"""A ranker that starts from the incumbent's order has that order in its scores.

The fit would take it for the ranker's opinion, and could not tell it from position.
"""

import numpy as np

from slatelab.engine.tables import INCUMBENT_SCORE
from slatelab.logs.log import places_in
from slatelab.worlds.log.model.variables import Variables, ranks_within

_REQUESTS, _FEWEST = 2000, 50  # that are looked at
_SAMPLE = 100_000
_DEEPEST = 300  # ranks that are told apart
_ALWAYS = 0.98  # of requests


def reranked(variables: Variables, keys: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """Which of these offers it reorders. None unless, for some k, its first k are always the incumbent's."""
    pairs = variables.choices.pairs
    covered = np.flatnonzero(np.bincount(keys // pairs))
    offers, rank = _ranks(variables, covered[:: 1 + len(covered) // _REQUESTS])
    if not rank.any():
        return None
    row, place = np.unique(offers // pairs, return_inverse=True)[1], places_in(keys, offers)
    scores = np.full((row.max() + 1, rank.max() + 1), np.nan)
    scores[row, rank] = np.where(place >= 0, values[place], -np.inf)
    above = np.fmin.accumulate(scores, axis=1)[:, :-1]
    below = np.fmax.accumulate(scores[:, ::-1], axis=1)[:, -2::-1]
    enough = _ALWAYS * np.maximum(np.sum(~np.isnan(above) & ~np.isnan(below), axis=0), _FEWEST)
    if not (np.sum(above > below, axis=0) >= enough).any():
        return None
    is_crossed = np.sum(above >= below, axis=0) < enough  # between each rank and the next
    is_free = np.append(is_crossed, False) | np.append(False, is_crossed)
    rank = _ranks_of(variables, keys)
    return (rank >= 0) & is_free[rank.clip(max=len(is_free) - 1)]


def own_opinion(variables: Variables, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The part of these offers' values that the incumbent's score, or else its rank, does not explain.

    Values that are mere ranks follow the incumbent's ranks, whatever its score is.
    """
    is_scored = INCUMBENT_SCORE in variables.by_offer | variables.by_pair
    are_ranks = len(np.unique(values[:_SAMPLE])) <= _DEEPEST
    cell = _ranks_of(variables, keys) + 1 if are_ranks or not is_scored else np.zeros(len(keys), int)

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(cell, values) / np.maximum(np.bincount(cell), 1))[cell]

    if not is_scored:
        return centred(values)
    score = centred(variables.at(INCUMBENT_SCORE, *np.divmod(keys, variables.choices.pairs)))
    return centred(values) - score * (score @ values) / max(score @ score, 1e-9)


def _ranks_of(variables: Variables, keys: np.ndarray) -> np.ndarray:
    """The deepest for an offer that the incumbent left out, and -1 where its order is unknown."""
    choices = variables.choices
    offers, rank = _ranks(variables, np.arange(len(choices.requests)))
    place, is_random = places_in(offers, keys), (choices.random | choices.shuffled)[keys // choices.pairs]
    return np.where(place >= 0, np.append(rank, 0)[place], np.where(is_random, -1, _DEEPEST))


def _ranks(variables: Variables, requests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offers of these requests whose place in the incumbent's order is known, rising, and that place."""
    choices = variables.choices
    is_asked = np.isin(np.arange(len(choices.requests)), requests)
    if INCUMBENT_SCORE in variables.by_offer:
        keys, scores, _ = variables.by_offer[INCUMBENT_SCORE]
        kept = is_asked[keys // choices.pairs]
        return keys[kept], ranks_within(keys[kept] // choices.pairs, scores[kept]).clip(max=_DEEPEST)
    kept = (is_asked & ~(choices.random | choices.shuffled))[choices.request]
    keys = choices.request[kept] * np.int64(choices.pairs) + choices.pages.shown[kept]
    keys, row = np.unique(keys, return_index=True)
    return keys, choices.position[kept][row].clip(max=_DEEPEST)
