"""One click model that holds the named ones as special cases, so that doubt between them is in the posterior.

It gives each position's chance of a click given the clicks above. The fit and the runs share that formula.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.clicks.state import browse
from slatelab.engine.contract import Page, Reals
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, uniform

_TRACE_KEPT = 0.5  # of a click's effect on momentum, with each further position


class Habit(NamedTuple):
    """A parameter's normal prior, and its bounds. A spread of 0 fixes it."""

    mean: float
    spread: float
    low: float
    high: float


HABITS = {
    "stop": Habit(0.0, 0.5, 0.0, 0.995),  # the chance that a click ends the visit
    "stop_by_depth": Habit(0.0, 0.1, -0.6, 0.6),  # as in DCM
    "stop_by_attraction": Habit(0.0, 0.2, -1.2, 1.2),  # as in CCM
    "give_up": Habit(0.0, 0.2, 0.0, 0.6),  # the chance of leaving after any position
    "keenness": Habit(0.0, 0.5, 0.0, 20.0),  # the variance of a visit's factor on all of its clicks
    "momentum": Habit(0.0, 0.5, 0.0, 4.0),  # how much likelier a click is just after another, as in UBM
    "caused": Habit(0.75, 0.4, 0.0, 1.0),  # the share of momentum that a click causes, and not just reveals
    "trust": Habit(0.0, 0.05, 0.0, 2.0),  # clicks on anything at the top, over the usual attraction
    "rivalry": Habit(0.0, 0.3, 0.0, 4.0),  # what an item loses to the others on its page
}


def _only(*names: str, **others: Habit) -> dict[str, Habit]:
    return {name: HABITS[name] for name in names} | others


ABSENT, _CERTAIN = Habit(0.0, 0.0, 0.0, 0.0), Habit(1.0, 0.0, 0.0, 1.0)
MODELS = {
    "auto": HABITS,
    "pbm": _only("keenness"),
    "trust": _only("keenness", trust=HABITS["trust"]._replace(spread=0.5)),
    "ubm": _only("keenness", "momentum", caused=_CERTAIN),
    "cascade": _only(stop=_CERTAIN),
    "dcm": _only("stop", "stop_by_depth"),
    "dbn": _only("stop", "give_up"),
    "ccm": _only("stop", "give_up", "stop_by_attraction"),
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
def attention(slot: np.void, reader: Reader) -> float:
    """The chance of a click, over its `pull`."""
    keenness, surplus = slot["keenness"], reader.trace - (1 - slot["caused"]) * reader.expected_trace
    keen = (1 + keenness * reader.clicks) / (1 + keenness * reader.expected)
    return slot["examination"] * reader.reading * keen * max(1 + slot["momentum"] * surplus, 0.05)


@kernel
def read_on(slot: np.void, reader: Reader, drawn: float, click: float, satisfaction: float) -> Reader:
    """The reader after a position whose `pull` was `drawn`. A fraction of a click gives the mean."""
    chance = min(slot["examination"] * reader.reading * drawn, 0.999)
    sated = slot["stop_by_attraction"] * (drawn - 0.3) + satisfaction
    go_on = (1 - slot["stop"]) * (math.sqrt(1 + sated * sated) - sated)  # like exp(-sated), but quicker
    after_skip = (reader.reading - chance * slot["per_reach"]) / (1 - chance)
    after_skip = min(max(after_skip, 0.02 * reader.reading), reader.reading)
    return Reader(
        click * go_on * slot["per_reach"] + (1 - click) * after_skip,
        reader.clicks + click,
        reader.expected + chance,
        click + (1 - click) * _TRACE_KEPT * reader.trace,
        chance + (1 - chance) * _TRACE_KEPT * reader.expected_trace,
    )


class Crowd(NamedTuple):
    """All the visits that a page could have: exactly those with no click yet, and the mean of the rest."""

    share: float  # of the first
    unclicked: Reader
    clicked: Reader


@kernel
def first_crowd() -> Crowd:
    return Crowd(1.0, first_reader(), first_reader())


@kernel
def pass_by(slot: np.void, crowd: Crowd, drawn: float, satisfaction: float) -> tuple[float, Crowd]:
    """The chance of a click at this position with no click known, and the crowd after it."""
    share, unclicked, clicked = crowd
    first, again = min(attention(slot, unclicked) * drawn, 1.0), min(attention(slot, clicked) * drawn, 1.0)
    new, old = (
        read_on(slot, unclicked, drawn, 1.0, satisfaction),
        read_on(slot, clicked, drawn, again, satisfaction),
    )
    part = share * first / max(1 - share * (1 - first), 1e-300)
    mean = Reader(
        old.reading + part * (new.reading - old.reading),
        old.clicks + part * (new.clicks - old.clicks),
        old.expected + part * (new.expected - old.expected),
        old.trace + part * (new.trace - old.trace),
        old.expected_trace + part * (new.expected_trace - old.expected_trace),
    )
    after = Crowd(share * (1 - first), read_on(slot, unclicked, drawn, 0.0, satisfaction), mean)
    return share * first + (1 - share) * again, after


class Browsing(NamedTuple):
    slots: np.ndarray  # SLOT records (curves, positions)
    curve_of: np.ndarray  # by group
    satisfaction: np.ndarray  # by candidate: how far a click on it lowers the log chance of going on

    def attend(self, page: Page) -> None:
        slots, crowd, total = self.slots[self.curve_of[page.group]], first_crowd(), total_of(page.attraction)
        for position in range(len(page.slate)):
            slot, attraction = slots[position], max(page.attraction[position], 1e-300)
            satisfaction = self.satisfaction[np.uint32(page.slate[position])]
            chance, crowd = pass_by(slot, crowd, pull(slot, attraction, total - attraction), satisfaction)
            page.attention[position] = chance / attraction

    def browse(self, page: Page, key: Key) -> None:
        """It also sets the attention, given the clicks above. On average that is exact."""
        slots, reader, total = (
            self.slots[self.curve_of[page.group]],
            first_reader(),
            total_of(page.attraction),
        )
        for position in range(len(page.slate)):
            slot, attraction = slots[position], max(page.attraction[position], 1e-300)
            drawn = pull(slot, attraction, total - attraction)
            chance = min(attention(slot, reader) * drawn, 1.0)
            page.rewards[position], page.attention[position] = (
                uniform(child(key, position)) < chance,
                chance / attraction,
            )
            reader = read_on(
                slot,
                reader,
                drawn,
                page.rewards[position],
                self.satisfaction[np.uint32(page.slate[position])],
            )

    def click(self, page: Page, key: Key) -> None:
        browse(self, page, key)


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
    slots["rivalry"] /= np.maximum(slots["usual"], 1)
    slots["stop"] = 1 - (1 - named["stop"]) * ((1 + position) / 2) ** -named["stop_by_depth"]
    slots["momentum"] *= np.log1p(position)
    slots["trust"] *= min(usual, 0.4) / (1 + position)
    return slots
