"""One click model that holds the named ones as special cases, so that doubt between them is in the posterior.

It gives each position's chance of a click given the clicks above. The fit and the runs share that formula.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Page, Reals
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, uniform

_TRACE_KEPT = 0.5  # of a click's effect on momentum, with each further position


class Habit(NamedTuple):
    """A parameter's normal prior, and its bounds."""

    mean: float
    spread: float
    low: float
    high: float


HABITS = {
    "stop": Habit(0.0, 0.5, 0.0, 0.995),  # the chance that a click ends the visit
    "stop_by_depth": Habit(0.0, 0.05, -0.3, 0.3),  # as in DCM
    "stop_by_attraction": Habit(0.0, 0.1, -0.6, 0.6),  # as in CCM
    "give_up": Habit(0.0, 0.2, 0.0, 0.6),  # the chance of leaving after any position
    "keenness": Habit(0.0, 1.0, 0.0, 20.0),  # the variance of a visit's factor on all of its clicks
    "momentum": Habit(0.0, 0.5, 0.0, 4.0),  # how much likelier a click is just after another, as in UBM
    "caused": Habit(
        0.5, 0.5, 0.0, 1.0
    ),  # the share of momentum that the click causes, and does not just reveal
    "trust": Habit(0.0, 0.3, 0.0, 2.0),  # clicks on anything at the top, over the usual attraction
    "rivalry": Habit(0.0, 0.3, 0.0, 4.0),  # what an item loses to the others on its page
}

_CHAIN: dict[str, float | None] = {"stop": None, "give_up": None}
MODELS: dict[str, dict[str, float | None]] = {  # each habit is fitted (None), fixed or, if left out, 0
    "auto": dict.fromkeys(HABITS),
    "pbm": {"keenness": None},
    "trust": {"keenness": None, "trust": None},
    "ubm": {"keenness": None, "momentum": None, "caused": 1.0},
    "cascade": {"stop": 1.0},
    "dcm": {"stop": None, "stop_by_depth": None},
    "dbn": _CHAIN,
    "ccm": _CHAIN | {"stop_by_attraction": None},
}
READ_IN_ORDER = ("cascade", "dcm", "dbn", "ccm")  # these have no examination curve of their own

SLOT = np.dtype([(name, "f8") for name in ("examination", "per_reach", "usual", *HABITS)])
"""`examination` is with no click above. `reach` is the share of visits that would not have left by then."""


class Reader(NamedTuple):
    """What the clicks so far say of a visit."""

    reading: float  # the chance that it goes on, over `reach`
    clicks: float
    expected: float
    trace: float  # of the last click
    expected_trace: float


@kernel
def first_reader() -> Reader:
    return Reader(1.0, 0.0, 0.0, 0.0, 0.0)


@kernel
def pull(slot: np.void, attraction: float, others: float) -> float:
    """The chance of a click if examined, beside other items whose attractions sum to `others`."""
    rivalry = slot["rivalry"]
    if rivalry:
        attraction *= (1 + rivalry * slot["usual"]) / (1 + rivalry * max(others, 0.0))
    return attraction + (1 - attraction) * slot["trust"]


@kernel
def eagerness(slot: np.void, reader: Reader) -> float:
    """The factor that the clicks above put on a click, apart from leaving."""
    keenness, surplus = slot["keenness"], reader.trace - (1 - slot["caused"]) * reader.expected_trace
    keen = (1 + keenness * reader.clicks) / (1 + keenness * reader.expected)
    return keen * max(1 + slot["momentum"] * surplus, 0.05)


@kernel
def read_on(slot: np.void, reader: Reader, drawn: float, click: float, satisfaction: float) -> Reader:
    """The reader after a position whose `pull` was `drawn`. A fraction of a click gives the mean."""
    chance = min(slot["examination"] * reader.reading * drawn, 0.999)
    stop = min(max(slot["stop"] + slot["stop_by_attraction"] * (drawn - 0.3) + satisfaction, -0.5), 1.0)
    after_skip = (reader.reading - chance * slot["per_reach"]) / (1 - chance)
    after_skip = min(max(after_skip, 0.02 * reader.reading), reader.reading)
    return Reader(
        click * (1 - stop) * slot["per_reach"] + (1 - click) * after_skip,
        reader.clicks + click,
        reader.expected + chance,
        click + (1 - click) * _TRACE_KEPT * reader.trace,
        chance + (1 - chance) * _TRACE_KEPT * reader.expected_trace,
    )


class Browsing(NamedTuple):
    slots: np.ndarray  # SLOT records (curves, positions)
    curve_of: np.ndarray  # by group
    satisfaction: np.ndarray  # by candidate: what it adds to `stop`

    def attend(self, page: Page) -> None:
        _go_down(self, page, np.uint64(0), False)

    def browse(self, page: Page, key: Key) -> None:
        _go_down(self, page, key, True)


@kernel
def _go_down(model: Browsing, page: Page, key: Key, draws: bool) -> None:
    slots, reader, total = model.slots[model.curve_of[page.group]], first_reader(), total_of(page.attraction)
    for position in range(len(page.slate)):
        slot, attraction = slots[position], page.attraction[position]
        drawn = pull(slot, attraction, total - attraction)
        click = min(slot["examination"] * reader.reading * eagerness(slot, reader) * drawn, 1.0)
        if draws:
            click = page.rewards[position] = 1.0 * (uniform(child(key, position)) < click)
        else:
            page.attention[position] = click / attraction if attraction else slot["examination"]
        reader = read_on(slot, reader, drawn, click, model.satisfaction[np.uint32(page.slate[position])])


@kernel
def total_of(values: Reals) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


def slots_of(curves: np.ndarray, habits: np.ndarray, usual: float, in_order: bool) -> np.ndarray:
    """`curves` is examination by curve and position, and `usual` the mean attraction."""
    named, position = dict(zip(HABITS, habits, strict=True)), np.arange(curves.shape[1])
    slots, stays = np.zeros(curves.shape, SLOT), (1 - named["give_up"]) ** position
    for name, value in named.items():
        slots[name] = value
    slots["examination"] = curves * stays if in_order else curves
    slots["per_reach"] = 1 / np.maximum(stays, 0.8 * np.minimum(slots["examination"], 1)).clip(1e-100)
    slots["usual"] = usual * (len(position) - 1)
    slots["stop"] += named["stop_by_depth"] * (np.log1p(position) - math.log(2))
    slots["momentum"] *= np.log1p(position)
    slots["trust"] *= min(usual, 0.4) / (1 + position)
    return slots
