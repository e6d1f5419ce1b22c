"""An offer's attraction: the log odds of a request's candidate, in the fit and in the runs alike."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from slatelab.engine.briefing import LoggedPages
from slatelab.engine.contract import Page, Reals, Visit
from slatelab.engine.kernels import kernel, vector_kernel
from slatelab.engine.ordering import count_below
from slatelab.worlds.attraction import add_to_logits

# The variables that every offer has. Those of its pair, its request and itself follow.
ONE, USUAL, UNSEEN, SURPRISE, RANK, SHOWN, LEFT_OUT, DEPTH, OWN_VARIABLES = range(9)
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


@kernel
def describe(design: Design, request: int, pair: int, unit: int, variables: Reals) -> float:
    """Fill in the variables that do not depend on the incumbent's choice. Returns its expected score."""
    variables[ONE], variables[UNSEEN] = 1.0, design.unseen[unit]
    variables[USUAL] = design.usual[unit] - design.typical
    at, listed, expected = OWN_VARIABLES, design.listed, design.centre[unit]
    for index in range(design.by_pair.shape[1]):
        variables[at + index] = design.by_pair[pair, index]
    at += design.by_pair.shape[1]
    for index in range(design.by_request.shape[1]):
        variables[at + index] = design.by_request[request, index]
    at += design.by_request.shape[1]
    if len(listed.starts):
        row = _row_of(listed, request, pair)
        for index in range(len(design.leaning)):
            variables[at + index] = listed.values[row, index]
            expected += design.leaning[index] * listed.values[row, index]
    return expected


@kernel
def _row_of(listed: Listed, request: int, pair: int) -> int:
    first, end = listed.starts[request], listed.starts[request + 1]
    row = first + pair - listed.pair[min(first, len(listed.pair) - 1)]  # right if a whole query is listed
    if not (first <= row < end and listed.pair[row] == pair):
        row = first + count_below(listed.pair[first:end], pair)
    return row if row < end and listed.pair[row] == pair else len(listed.pair)


@kernel
def as_shown(design: Design, request: int, expected: float, score: float, variables: Reals) -> None:
    """The incumbent chose it. A NaN `score` says that its place on the page is not known."""
    cut = design.cut[request]
    for index in range(
        len(design.of_page)
    ):  # less its expected value, so that 0 is right for an unknown page
        surplus = variables[design.of_page[index]]
        for other in range(len(variables)):
            surplus -= design.foreseen[index, other] * variables[other]
        variables[design.of_page[index]] = 0.0 if math.isnan(score) else surplus
    if math.isnan(score):
        score = cut + design.spread * _depth((expected - cut) / design.spread)
    variables[SURPRISE], variables[RANK] = score - design.typical - variables[USUAL], score
    variables[SHOWN], variables[LEFT_OUT], variables[DEPTH] = 1.0, 0.0, 0.0


@kernel
def as_left_out(design: Design, request: int, expected: float, variables: Reals) -> None:
    cut = design.cut[request]
    depth = _depth((cut - expected) / design.spread)
    variables[SURPRISE], variables[RANK] = (
        cut - design.spread * depth - design.typical - variables[USUAL],
        cut,
    )
    variables[SHOWN], variables[LEFT_OUT], variables[DEPTH] = 0.0, 1.0, min(depth, _DEEPEST)


@kernel
def chance_shown(design: Design, request: int, expected: float) -> float:
    return 0.5 * math.erfc((design.cut[request] - expected) / design.spread * 0.5**0.5)


@kernel
def _depth(bound: float) -> float:
    """How far a standard normal lies under this bound on average, given that it does."""
    place = (min(max(bound, -_FURTHEST), _FURTHEST) + _FURTHEST) * _STEPS
    below = np.uint32(place)
    return max(bound, 0.0) + _EXCESS[below] + (place - below) * (_EXCESS[below + 1] - _EXCESS[below])


@vector_kernel
def log_odds(design: Design, effects: Effects, request: int, pair: int, unit: int, variables: Reals) -> float:
    total = effects.unit[unit] + effects.level[request] + variables[DEPTH] * effects.left_out[unit]
    for term in range(len(design.terms)):
        total += effects.weights[term] * variables[design.terms[term, 0]] * variables[design.terms[term, 1]]
    for dimension in range(design.vectors.shape[1]):
        total += effects.tastes[design.user[request], dimension] * design.vectors[pair, dimension]
    return total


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


class Fitted(NamedTuple):
    """Attraction inside the loop."""

    design: Design
    effects: Effects
    pages: LoggedPages  # by the visit's request, like the next
    like: np.ndarray  # the request of `design` that it stands for
    scores: np.ndarray  # the incumbent's, by row of `pages`
    assumed: np.ndarray  # by candidate: a factor that the study puts on attraction
    variables: np.ndarray  # scratch

    def attract(self, visit: Visit, page: Page, offsets: Reals) -> None:
        design, variables, request = self.design, self.variables, self.like[visit.request]
        first = self.pages.starts[visit.request]
        shown = self.pages.shown[first : self.pages.starts[visit.request + 1]]
        for slot in range(len(page.slate) if len(design.listed.starts) else 0):  # cache misses overlap here
            page.attraction[slot] = design.listed.values[_row_of(design.listed, request, page.slate[slot]), 0]
        for slot in range(len(page.slate)):
            pair, found = page.slate[slot], -1
            unit = pair + visit.group * design.stride
            expected = describe(design, request, pair, unit, variables)
            for place in range(len(shown)):
                found = place if shown[place] == pair else found
            if found >= 0:
                as_shown(design, request, expected, self.scores[first + found], variables)
            else:
                as_left_out(design, request, expected, variables)
            odds = math.exp(min(log_odds(design, self.effects, request, pair, unit, variables), 30.0))
            page.attraction[slot] = min(self.assumed[pair] * odds / (1 + odds), 1.0)
        add_to_logits(page.attraction, offsets)
