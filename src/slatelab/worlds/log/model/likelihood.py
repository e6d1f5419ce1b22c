"""One pass over a log's pages: each row's chance of a click given those above, and its derivatives.

Random effects are integrated out by expectation propagation. A row is judged at the effects' posterior
without that row, so that a click does not explain itself, not even through the other rows of its page.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Reals
from slatelab.engine.kernels import compiled, kernel
from slatelab.logs.log import stretches
from slatelab.worlds.log.model.browsing import (
    Reader,
    attention,
    first_crowd,
    first_reader,
    pass_by,
    pull,
    read_on,
)
from slatelab.worlds.log.model.offers import (
    DEPTH,
    OMITTED,
    RANK,
    Design,
    Effects,
    Offers,
    add_choice,
    chance_shown,
    describe,
    set_log_odds,
)

STEP = 1e-5  # of a habit, for its derivative
KNOWLEDGE, BY_RANK = 1, 2  # the terms whose weights the incumbent's own pages must not decide
_LEAST, _MOST = 1e-7, 0.995  # chances of a click

ROW = np.dtype(
    [
        *((name, "f8") for name in ("shown", "odds", "odds_left_out", "variance", "attraction", "given")),
        *((name, "f8") for name in ("chance", "slope", "slope_left_out", "depth", "usual", "rank", "firmer")),
        *((name, "f8") for name in ("push", "above", "others", "given_slope")),
    ]
)
"""Scratch for a row. An item of a random page is one that the incumbent would have `shown`, or not."""


class Observed(NamedTuple):
    """Some of a log's pages."""

    starts: np.ndarray
    request: np.ndarray  # by page, down to `columns`
    group: np.ndarray
    random: np.ndarray
    shuffled: np.ndarray
    weight: np.ndarray
    columns: np.ndarray  # (pages, 2): the parameters of its day and its segment
    pair: np.ndarray  # by row, like the rest
    position: np.ndarray
    click: np.ndarray
    score: np.ndarray  # the incumbent's; NaN on a random page

    def take(self, pages: np.ndarray) -> "Observed":
        rows, cut = stretches(self.starts[pages], self.starts[pages + 1])[0], self._fields.index("pair")
        starts = np.append(0, np.cumsum(np.diff(self.starts)[pages]))
        return Observed(starts, *(part[pages] for part in self[1:cut]), *(part[rows] for part in self[cut:]))

    def one_by_one(self) -> "Observed":
        """Counts, which are pages of one row, as a page for each row's clicks and one for its skips."""
        weight = np.append(self.click, self.weight - self.click)
        kept = np.flatnonzero(weight)
        return self.take(kept % len(self.pair))._replace(
            weight=weight[kept], click=(kept < len(self.pair)).astype(np.int32)
        )


class Point(NamedTuple):
    """Where the likelihood is measured."""

    design: Design
    means: Effects
    variances: Effects
    slots: np.ndarray  # SLOT (1 + habits, curves, positions): as they are, then with each habit moved by STEP
    curve_of: np.ndarray  # by group
    satisfaction: np.ndarray  # by pair
    of_query: (
        np.ndarray
    )  # by unit: the standard deviation of the error that it shares with its query's others


class Sums(NamedTuple):
    """Scores and Fisher information. Each small effect has its pair of them in a last axis."""

    gradient: np.ndarray  # by parameter: terms, habits, and then those that few rows have
    information: np.ndarray  # its lower triangle
    coupling: np.ndarray  # (units that were shown, parameters)
    unit: np.ndarray
    left_out: np.ndarray
    tastes: np.ndarray  # (users, dimensions, dimensions + 1): information, then scores
    satisfaction: np.ndarray
    ranks: np.ndarray  # (parameters, 2): sums for the next pass's `Layout.ranks`


class Layout(NamedTuple):
    place: np.ndarray  # by unit: its row of `coupling`
    cell: np.ndarray  # (curves, positions): the parameter of its examination
    habits: np.ndarray  # those that are fitted
    ranks: np.ndarray  # by cell: the mean effect of RANK on the log chance; empty where scores are logged


class Scratch(NamedTuple):
    rows: np.ndarray  # ROW records
    offers: Offers
    terms: np.ndarray  # (2, positions, terms): if shown, and if left out
    slopes: np.ndarray  # (positions, terms + habits)
    loadings: np.ndarray  # (2, positions, dimensions + 1): two rows' errors covary by [0, one] . [1, other]
    running: np.ndarray  # (dimensions + 3, dimensions + 1): sums over a page

    @staticmethod
    def of(point: Point) -> "Scratch":
        positions, terms = point.slots.shape[2], len(point.design.terms)
        shared = point.design.vectors.shape[1] + 1
        slopes = np.zeros((positions, terms + len(point.slots) - 1))
        return Scratch(
            np.zeros(positions, ROW),
            Offers.empty(point.design, positions),
            np.zeros((2, positions, terms)),
            slopes,
            np.zeros((2, positions, shared)),
            np.zeros((2 + shared, shared)),
        )


@compiled
def add_up(pages: Observed, point: Point, layout: Layout, scratch: Scratch, sums: Sums) -> None:
    terms = len(point.design.terms)
    for page in range(len(pages.request)):
        first, size = pages.starts[page], pages.starts[page + 1] - pages.starts[page]
        curve = point.curve_of[pages.group[page]]
        _leave_out(pages, page, point, scratch.rows, _describe_page(pages, page, point, scratch))
        _leave_out_of_neighbours(scratch.rows[:size], scratch.loadings, scratch.running)
        _judge(pages, page, point, scratch.rows)
        for habit in layout.habits:
            reader = first_reader()
            for index in range(size):
                row, slot = scratch.rows[index], point.slots[1 + habit, curve, pages.position[first + index]]
                chance = attention(slot, reader) * pull(slot, row["attraction"], row["others"])
                scratch.slopes[index, terms + habit] = (chance - row["chance"]) / STEP
                reader = _read_past(pages, first + index, point, slot, row, reader)
        last_click = -1
        for index in range(size):
            _add_row(pages, page, index, last_click, point, layout, scratch, sums)
            last_click = pages.pair[first + index] if pages.click[first + index] else last_click


@compiled
def forecast(pages: Observed, point: Point, scratch: Scratch, chances: Reals, attraction: Reals) -> None:
    """Each row's chance of a click, with no click known, and its attraction."""
    for page in range(len(pages.request)):
        total, crowd = _describe_page(pages, page, point, scratch), first_crowd()
        for at in range(pages.starts[page], pages.starts[page + 1]):
            slot = point.slots[0, point.curve_of[pages.group[page]], pages.position[at]]
            attraction[at] = scratch.rows[at - pages.starts[page]]["given"]
            drawn = pull(slot, attraction[at], total - attraction[at])
            chances[at], crowd = pass_by(slot, crowd, drawn, point.satisfaction[pages.pair[at]])


@kernel
def _describe_page(pages: Observed, page: int, point: Point, scratch: Scratch) -> float:
    """Returns the sum of its attractions, each `given` all of the log."""
    design, offers, rows, request = point.design, scratch.offers, scratch.rows, pages.request[page]
    first, size, total = pages.starts[page], pages.starts[page + 1] - pages.starts[page], 0.0
    describe(design, request, pages.group[page], pages.pair[first : first + size], offers)
    for index in range(size):
        row, unit = rows[index], offers.unit[index]
        row["shown"], row["variance"], row["depth"] = 1.0, point.variances.unit[unit], 0.0
        vector, covariance = design.vectors[offers.pair[index]], point.variances.tastes[design.user[request]]
        for one in range(len(vector)):
            moved = 0.0
            for other in range(len(vector)):
                moved += covariance[one, other] * vector[other]
            row["variance"] += vector[one] * moved
            scratch.loadings[0, index, one], scratch.loadings[1, index, one] = vector[one], moved
        scratch.loadings[0, index, -1] = scratch.loadings[1, index, -1] = point.of_query[unit]
    for left_out in range(1 if pages.random[page] else 0, -1, -1):
        for index in range(size):
            offers.score[index] = OMITTED if left_out else pages.score[first + index]
        add_choice(design, request, size, offers)
        set_log_odds(design, point.means, request, size, offers)
        _products(design.terms, offers.variables, size, scratch.terms[left_out])
        for index in range(size if left_out else 0):
            row, variance = rows[index], point.variances.left_out[offers.unit[index]]
            row["shown"] = chance_shown(design, request, offers.expected[index])
            row["depth"], row["odds_left_out"] = offers.variables[DEPTH, index], offers.log_odds[index]
            row["variance"] += (1 - row["shown"]) * variance * row["depth"] ** 2
    for index in range(size):
        row = rows[index]
        row["odds"], row["rank"] = offers.log_odds[index], offers.variables[RANK, index]
        row["usual"] = design.usual[offers.unit[index]]
        _attract(row, 0.0, row["variance"])
        row["given"], row["given_slope"] = row["attraction"], row["slope"] + row["slope_left_out"]
        total += row["given"]
    return total


@kernel
def _products(terms: np.ndarray, variables: np.ndarray, size: int, out: np.ndarray) -> None:
    for term in range(len(terms)):
        first, second = variables[terms[term, 0]], variables[terms[term, 1]]
        for index in range(size):
            out[index, term] = first[index] * second[index]


@kernel
def _attract(row: np.void, shift: float, variance: float) -> None:
    """Set the row's attraction, and its slopes in the log odds."""
    wide = math.exp(math.sqrt(3 * max(variance, 0.0)))
    mean, slope = _mean_chance(row["odds"] + shift, wide)
    row["attraction"], row["slope"], row["slope_left_out"] = row["shown"] * mean, row["shown"] * slope, 0.0
    if row["shown"] < 1:
        mean, slope = _mean_chance(row["odds_left_out"] + shift, wide)
        row["attraction"] += (1 - row["shown"]) * mean
        row["slope_left_out"] = (1 - row["shown"]) * slope


@kernel
def _mean_chance(logit: float, wide: float) -> tuple[float, float]:
    """The logistic function and its slope, over a normal logit, by Gauss and Hermite's three points."""
    odds = math.exp(min(max(logit, -30.0), 30.0))
    low, middle, high = odds / (odds + wide), odds / (1 + odds), odds * wide / (1 + odds * wide)
    slope = low * (1 - low) + 4 * middle * (1 - middle) + high * (1 - high)
    return (low + 4 * middle + high) / 6, slope / 6


@kernel
def _leave_out(pages: Observed, page: int, point: Point, rows: np.ndarray, total: float) -> None:
    """Take each row out of its effects. Its `push` is how far it had moved them, over their variance."""
    reader, first = first_reader(), pages.starts[page]
    for index in range(pages.starts[page + 1] - first):
        row, click = rows[index], 1.0 * pages.click[first + index]
        slot = point.slots[0, point.curve_of[pages.group[page]], pages.position[first + index]]
        looks, row["others"] = attention(slot, reader), total - row["given"]
        floor = pull(slot, 0.0, row["others"])
        rise, variance = looks * (pull(slot, 1.0, row["others"]) - floor), row["variance"]
        row["firmer"], row["push"] = (
            1.0,
            0.0,
        )  # the first: its curvature with the effects known, over that without
        for _ in range(0 if variance < 0.003 else 1 if variance < 0.1 else 2):
            chance = min(max(looks * floor + rise * row["attraction"], _LEAST), _MOST)
            slope = rise * (row["slope"] + row["slope_left_out"])
            weighted = slope / (chance * (1 - chance))
            row["firmer"] = 1 / max(1 - variance * slope * weighted, 0.5)
            row["push"] = row["firmer"] * min(max((click - chance) * weighted, -1.0), 1.0)
            _attract(row, -variance * row["push"], variance * row["firmer"])
        row["above"] = row["attraction"]
        reader = _read_past(pages, first + index, point, slot, row, reader)


@kernel
def _leave_out_of_neighbours(rows: np.ndarray, loadings: np.ndarray, running: np.ndarray) -> None:
    """A click also raises the other rows' attraction, by way of their user and query.

    It is taken out of those `above` it, or an attractive item would seem to make users read on, and out of
    the sum of its `others`, or it would hide their rivalry. That takes the second order: the first cancels
    between items that are alike and unlike, and alone it would invent rivalry.
    """
    pushes, slopes, bends = running[0], running[1], running[2:]
    shared = len(pushes)
    running[:] = 0.0
    for index in range(len(rows)):
        slope, ours = rows[index]["given_slope"], loadings[0, index]
        for one in range(shared):
            slopes[one] += slope * ours[one]
            for other in range(shared):
                bends[one, other] += _bend(rows[index]) * ours[one] * ours[other]
    for index in range(len(rows) - 1, -1, -1):
        row, moved = rows[index], loadings[1, index]
        from_below = own = first = second = 0.0
        for one in range(shared):
            from_below += moved[one] * pushes[one]
            pushes[one] += row["push"] * loadings[0, index, one]
            own += moved[one] * loadings[0, index, one]
            first += moved[one] * slopes[one]
            for other in range(shared):
                second += moved[one] * bends[one, other] * moved[other]
        slope = row["slope"] + row["slope_left_out"]
        row["above"] = min(max(row["attraction"] - slope * from_below, 0.0), 1.0)
        row["others"] -= row["push"] * (first - row["given_slope"] * own)
        row["others"] += row["push"] ** 2 * (second - _bend(row) * own**2) / 2


@kernel
def _bend(row: np.void) -> float:
    """The second derivative of its `given` attraction in the log odds."""
    return row["given_slope"] * (1 - 2 * row["given"])


@kernel
def _judge(pages: Observed, page: int, point: Point, rows: np.ndarray) -> None:
    """Set each row's chance. Its slopes become those of the chance."""
    reader, first = first_reader(), pages.starts[page]
    for index in range(pages.starts[page + 1] - first):
        row, slot = (
            rows[index],
            point.slots[0, point.curve_of[pages.group[page]], pages.position[first + index]],
        )
        looks, others = attention(slot, reader), row["others"]
        rise = looks * (pull(slot, 1.0, others) - pull(slot, 0.0, others))
        row["chance"] = looks * pull(slot, row["attraction"], others)
        row["slope"] *= rise
        row["slope_left_out"] *= rise
        reader = _read_past(pages, first + index, point, slot, row, reader)


@kernel
def _read_past(pages: Observed, at: int, point: Point, slot: np.void, row: np.void, reader: Reader) -> Reader:
    drawn = pull(slot, row["above"], row["others"])
    return read_on(slot, reader, drawn, 1.0 * pages.click[at], point.satisfaction[pages.pair[at]])


@kernel
def _add_row(
    pages: Observed,
    page: int,
    index: int,
    last_click: int,
    point: Point,
    layout: Layout,
    scratch: Scratch,
    sums: Sums,
) -> None:
    design, row, at = point.design, scratch.rows[index], pages.starts[page] + index
    if row["chance"] < _LEAST:
        return
    chance, pair, slopes, terms = (
        min(row["chance"], _MOST),
        pages.pair[at],
        scratch.slopes[index],
        len(design.terms),
    )
    weight = pages.weight[page] / (chance * max(1 - chance, 0.05))
    error, slope = weight * (pages.click[at] - chance), row["slope"] + row["slope_left_out"]
    weight *= row["firmer"]
    cell = layout.cell[point.curve_of[pages.group[page]], pages.position[at]]
    for term in range(terms):
        slopes[term] = (
            row["slope"] * scratch.terms[0, index, term]
            + row["slope_left_out"] * scratch.terms[1, index, term]
        )
    if len(layout.ranks) and not (pages.random[page] or pages.shuffled[page]):
        # Rank and position are one here. Only the shape of the link could part them, and that is no evidence.
        sums.ranks[cell, 0] += weight * chance * slope * row["rank"]
        sums.ranks[cell, 1] += weight * chance * chance
        slopes[BY_RANK] = chance * layout.ranks[cell]
        slopes[KNOWLEDGE] = slopes[BY_RANK] - slope * row["usual"]

    unit = pair + pages.group[page] * design.stride
    coupling = sums.coupling[layout.place[unit]]
    for one in range(len(slopes)):
        _add_parameter(one, slopes[one], slopes[: one + 1], weight, error, sums)
        coupling[one] += weight * slope * slopes[one]
    columns, values = (cell, pages.columns[page, 0], pages.columns[page, 1]), (chance, slope, slope)
    for one in range(3):
        _add_parameter(columns[one], values[one], slopes, weight, error, sums)
        coupling[columns[one]] += weight * slope * values[one]
        for other in range(one + 1):
            sums.information[columns[one], columns[other]] += weight * values[one] * values[other]

    _add_effect(sums.unit[unit], slope, weight, error)
    if pages.random[page]:
        _add_effect(sums.left_out[unit], row["slope_left_out"] * row["depth"], weight, error)
    vector, tastes = design.vectors[pair], sums.tastes[design.user[pages.request[page]]]
    for one in range(len(vector)):
        tastes[one, len(vector)] += error * slope * vector[one]
        for other in range(len(vector)):
            tastes[one, other] += weight * slope * slope * vector[one] * vector[other]
    if last_click >= 0:
        _add_effect(
            sums.satisfaction[last_click], slopes[terms] * (1 - point.slots[0, 0, 1]["stop"]), weight, error
        )


@kernel
def _add_parameter(column: int, slope: float, others: Reals, weight: float, error: float, sums: Sums) -> None:
    if slope:
        sums.gradient[column] += error * slope
        information, scale = sums.information[column], weight * slope
        for other in range(len(others)):
            information[other] += scale * others[other]


@kernel
def _add_effect(sums: Reals, slope: float, weight: float, error: float) -> None:
    sums[0] += error * slope
    sums[1] += weight * slope * slope
