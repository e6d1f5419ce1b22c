"""An offer's attraction: the log odds of a request's candidate, in the fit and in the runs alike."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from slatelab.engine.contract import Ids, Reals
from slatelab.engine.kernels import kernel
from slatelab.engine.ordering import count_below

# The variables that every offer has. Those of its pair, its request and itself follow.
ONE, USUAL, UNSEEN, SURPRISE, RANK, SHOWN, LEFT_OUT, DEPTH, OWN_VARIABLES = range(9)
OMITTED = -math.inf  # the score of an offer that the incumbent left out
_DEEPEST = 3.0
_FURTHEST, _STEPS = 8, 16  # of the table behind `_depth`, which is several times quicker than its formula
_BOUNDS = np.arange(2 * _FURTHEST * _STEPS + 2) / _STEPS - _FURTHEST
_EXCESS = np.minimum(_BOUNDS, 0) + np.exp(-(_BOUNDS**2) / 2) / np.sqrt(2 * np.pi) / ndtr(_BOUNDS)


class Listed(NamedTuple):
    """Variables of the offers that some table lists."""

    starts: np.ndarray  # by request; empty where there are no such variables
    pair: np.ndarray  # rising within a request
    values: np.ndarray  # float32 (offers + 1, variables). The last row is for any other offer


class Design(NamedTuple):
    """What is known of each offer. A unit is a pair, or a segment's pair."""

    stride: int  # unit = pair + group x stride
    by_pair: np.ndarray  # float32 (pairs, variables)
    by_request: np.ndarray  # float32 (requests, variables)
    listed: Listed
    of_page: np.ndarray  # the variables that describe the incumbent's whole page
    foreseen: np.ndarray  # (those, variables): their regression on the others, over the offers that it showed
    terms: np.ndarray  # (terms, 2): each is the product of two variables
    user: np.ndarray  # by request
    vectors: np.ndarray  # float32 (pairs, dimensions): a 1, then what tastes are about; no columns if unused
    # The incumbent's score of an offer is `centre` + `leaning` . the listed variables + `spread` x noise.
    usual: np.ndarray  # by unit: its mean score
    typical: float  # the mean of that over what was shown
    centre: np.ndarray  # by unit
    unseen: np.ndarray  # bool, by unit: the incumbent never showed it
    leaning: np.ndarray
    spread: float
    cut: np.ndarray  # by request: the score that it took to be shown


class Effects(NamedTuple):
    """A value for each parameter of attraction, or its variance."""

    weights: np.ndarray  # by term
    unit: np.ndarray
    level: np.ndarray  # by request: its day's and its segment's
    left_out: np.ndarray  # by unit: how it differs, for each unit of DEPTH, where the incumbent left it out
    tastes: np.ndarray  # (users, dimensions); as variances, a matrix for each user


class Offers(NamedTuple):
    """Scratch for one page's offers. Its kernels take a variable at a time, so that cache misses overlap."""

    variables: np.ndarray  # (variables, positions)
    pair: np.ndarray  # by position, like the rest
    unit: np.ndarray
    row: np.ndarray  # of `Listed`
    expected: Reals  # the incumbent's score, before its noise
    score: Reals  # the one that it gave: NaN if shown at an unknown place, or OMITTED
    log_odds: Reals

    @staticmethod
    def empty(design: Design, positions: int) -> "Offers":
        variables = np.ones((design.foreseen.shape[1], positions))
        return Offers(variables, *np.zeros((3, positions), np.uint64), *np.zeros((3, positions)))


@kernel
def describe(design: Design, request: int, group: int, pairs: Ids, offers: Offers) -> None:
    """Fill in the variables that do not depend on the incumbent's choice."""
    variables, listed, slots, at = offers.variables, design.listed, range(len(pairs)), OWN_VARIABLES
    for slot in slots:
        offers.pair[slot], offers.unit[slot] = pairs[slot], pairs[slot] + group * design.stride
    for slot in slots:
        unit = offers.unit[slot]
        variables[UNSEEN, slot], offers.expected[slot] = design.unseen[unit], design.centre[unit]
        variables[USUAL, slot] = design.usual[unit] - design.typical
    for index in range(design.by_pair.shape[1]):
        for slot in slots:
            variables[at + index, slot] = design.by_pair[offers.pair[slot], index]
    at += design.by_pair.shape[1]
    for index in range(design.by_request.shape[1]):
        for slot in slots:
            variables[at + index, slot] = design.by_request[request, index]
    at += design.by_request.shape[1]
    for slot in range(len(pairs) if len(listed.starts) else 0):
        offers.row[slot] = _row_of(listed, request, pairs[slot])
    for index in range(len(design.leaning)):
        for slot in slots:
            variables[at + index, slot] = value = listed.values[offers.row[slot], index]
            offers.expected[slot] += design.leaning[index] * value
    for index in range(len(design.of_page)):  # less what is foreseen, so that 0 is right for an unknown page
        for other in range(len(variables)):
            weight = design.foreseen[index, other]
            for slot in range(len(pairs) if weight else 0):
                variables[design.of_page[index], slot] -= weight * variables[other, slot]


@kernel
def _row_of(listed: Listed, request: int, pair: int) -> int:
    first, end = listed.starts[request], listed.starts[request + 1]
    row = first + pair - listed.pair[min(first, len(listed.pair) - 1)]  # right if a whole query is listed
    if not (first <= row < end and listed.pair[row] == pair):
        row = first + count_below(listed.pair[first:end], pair)
    return row if row < end and listed.pair[row] == pair else len(listed.pair)


@kernel
def add_choice(design: Design, request: int, size: int, offers: Offers) -> None:
    """Fill in the other variables, from `offers.score`."""
    variables, cut = offers.variables, design.cut[request]
    for slot in range(size):
        score, bound = offers.score[slot], (cut - offers.expected[slot]) / design.spread
        shown, rank, depth = score != OMITTED, score, 0.0
        if not shown:
            depth = _depth(bound)
            score, rank = cut - design.spread * depth, cut
        elif math.isnan(score):
            score = rank = cut + design.spread * _depth(-bound)
            for variable in design.of_page:
                variables[variable, slot] = 0.0
        variables[SURPRISE, slot] = score - design.typical - variables[USUAL, slot]
        variables[RANK, slot], variables[DEPTH, slot] = rank, min(depth, _DEEPEST)
        variables[SHOWN, slot], variables[LEFT_OUT, slot] = shown, not shown


@kernel
def chance_shown(design: Design, request: int, expected: float) -> float:
    return 0.5 * math.erfc((design.cut[request] - expected) / design.spread * 0.5**0.5)


@kernel
def _depth(bound: float) -> float:
    """How far a standard normal lies under this bound on average, given that it does."""
    place = (min(max(bound, -_FURTHEST), _FURTHEST) + _FURTHEST) * _STEPS
    below = np.uint32(place)
    return max(bound, 0.0) + _EXCESS[below] + (place - below) * (_EXCESS[below + 1] - _EXCESS[below])


@kernel
def set_log_odds(design: Design, effects: Effects, request: int, size: int, offers: Offers) -> None:
    variables, total, level = offers.variables, offers.log_odds, effects.level[request]
    for slot in range(size):
        unit = offers.unit[slot]
        total[slot] = effects.unit[unit] + level + variables[DEPTH, slot] * effects.left_out[unit]
    for dimension in range(design.vectors.shape[1]):
        taste = effects.tastes[design.user[request], dimension]
        for slot in range(size):
            total[slot] += taste * design.vectors[offers.pair[slot], dimension]
    for term in range(len(design.terms)):
        first, second = variables[design.terms[term, 0]], variables[design.terms[term, 1]]
        weight = effects.weights[term]
        for slot in range(size):
            total[slot] += weight * first[slot] * second[slot]


def pair_log_odds(design: Design, effects: Effects) -> np.ndarray:
    """By pair, on an average request, with all that differs between requests at 0."""
    pairs, known = len(design.by_pair), OWN_VARIABLES + design.by_pair.shape[1]
    variables = np.column_stack([np.zeros((pairs, OWN_VARIABLES)), design.by_pair])
    variables[:, ONE], variables[:, UNSEEN] = 1.0, design.unseen[:pairs]
    variables[:, USUAL] = design.usual[:pairs] - design.typical
    total = effects.unit[:pairs] + effects.level.mean()
    for (first, second), weight in zip(design.terms, effects.weights, strict=True):
        total += weight * variables[:, first] * variables[:, second] if max(first, second) < known else 0
    return total
