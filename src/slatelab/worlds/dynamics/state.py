"""A non-stationary world inside the loop: a static one, and the order in which the dynamics act on it."""

from typing import NamedTuple

import numpy as np

from slatelab.clicks.state import attend
from slatelab.engine.contract import Day, Page, Reals, Visit, arrive, open_day, with_visitor
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.random import Key, child, uniform
from slatelab.worlds.attraction import attract
from slatelab.worlds.dynamics.catalogue import Catalogue, on_offer, restock
from slatelab.worlds.dynamics.churn import EMPTY, Churn, admit, leaves, satisfy
from slatelab.worlds.dynamics.drift import Drift, drift_items, drift_user, pull_user
from slatelab.worlds.dynamics.memory import Memory, remember
from slatelab.worlds.dynamics.satiation import Satiation, boredom
from slatelab.worlds.dynamics.social import Social, appeal, update_popularity
from slatelab.worlds.dynamics.suppliers import Suppliers, update_suppliers
from slatelab.worlds.dynamics.turnover import Turnover, expire, note_finds
from slatelab.worlds.slates.state import Slates, show

NOW = np.dtype(
    [
        ("first", "i8"),  # the static world's number for today's first visit
        ("turns", "i8"),  # its visits today
        ("served", "i8"),  # the visits that this run has served today
        ("opening", "i8"),  # this world's own number for today's first visit
        ("marked", "i8"),  # 1 + the number of the visit whose marks are on the items; 0 if they are stale
        ("recalled", "i8"),  # how many items bear the present visitor's marks
    ]
)

_LEAVING, _HABITS, _VISITING, _NEW_USERS, _TASTES, _QUALITY, _EXPIRY, _ENTRY = range(8)  # streams of draws
_NEWCOMERS = 1 << 60  # their visits are numbered from here, by day and user


class NonStationary(NamedTuple):
    static: Slates
    offsets: np.ndarray  # scratch, by slot: what is added to its logit; empty where nothing ever is
    catalogue: Catalogue
    memory: Memory
    satiation: Satiation
    drift: Drift
    churn: Churn
    social: Social
    turnover: Turnover
    suppliers: Suppliers
    own_users: bool  # `memory` is by the requests' users, and not by seat
    names_users: bool  # visits carry the numbers of `churn`, and not the static world's
    visitors: np.ndarray  # today's seats, in order
    visits: np.ndarray  # by day, served or not
    recalled: np.ndarray  # scratch: items
    clicked: np.ndarray  # scratch: candidates
    now: np.ndarray  # one NOW record
    key: Key

    def open_day(self, day: int) -> Day:
        now, catalogue = self.now[0], self.catalogue
        now["first"] += now["turns"]
        now["opening"] += self.visits[day - 1] if day else 0
        now["turns"] = open_day(self.static, day).visits
        arrived, gone = _renew_items(self, day) if day else (0, 0)
        self.visits[day], now["served"] = _renew_users(self, day), 0
        return Day(day, self.visits[day], catalogue.arrived[:arrived], catalogue.gone[:gone])

    def arrive(self, number: int, day: int, turn: int) -> Visit:
        user = self.churn.seats[self.visitors[turn]]["user"]
        like = _static_visit(self, user, day)
        return with_visitor(
            on_offer(self.catalogue, like), number, day, user if self.names_users else like.user
        )

    def attract(self, visit: Visit, page: Page, offsets: Reals) -> None:
        attract(self.static.attraction, _set_offsets(self, visit, page), page, self.offsets)

    def attend(self, page: Page) -> None:
        attend(self.static, page)

    def respond(self, visit: Visit, page: Page, outcomes: Reals) -> int:
        show(self.static, _set_offsets(self, visit, page), page, self.offsets, outcomes)
        seat, clicks = self.visitors[visit.number - self.now[0]["opening"]], 0
        for slot in range(len(page.slate)):
            self.clicked[clicks] = page.slate[slot]
            clicks += page.rewards[slot] > 0
        for candidate in self.clicked[:clicks]:
            item = self.catalogue.item_of[candidate]
            self.catalogue.items[item]["clicks"] += 1
            remember(self.memory, np.uint32(visit.user) if self.own_users else seat, item, visit.day)  # type: ignore[arg-type]
            if self.drift.pull:
                pull_user(self.drift, seat, candidate)
        satisfy(self.churn, self.churn.seats[seat], clicks)
        self.now[0]["served"] += 1
        self.now[0]["marked"] = 0
        return len(page.slate)


@kernel
def _static_number(world: NonStationary, user: int, day: int) -> int:
    return world.now[0]["first"] + user if user < world.churn.come[0] else _NEWCOMERS + (day << 32) + user


@kernel
def _static_visit(world: NonStationary, user: int, day: int) -> Visit:
    regulars = world.churn.come[0]
    return arrive(
        world.static, _static_number(world, user, day), day, user if user < regulars else user % regulars
    )


@kernel
def _set_offsets(world: NonStationary, visit: Visit, page: Page) -> Visit:
    """Returns the visit as the static world knows it."""
    catalogue, now = world.catalogue, world.now[0]
    seat = np.int64(world.visitors[visit.number - now["opening"]])
    if now["marked"] != visit.number + 1:
        now["marked"] = visit.number + 1
        _recall(world, np.int64(visit.user) if world.own_users else seat, visit.day)  # type: ignore[arg-type]
    for slot in range(min(len(page.slate), len(world.offsets))):
        candidate = np.uint32(page.slate[slot])
        item = catalogue.items[np.uint32(catalogue.item_of[candidate])]
        gain = world.drift.gain[candidate]
        world.offsets[slot] = gain + appeal(world.social, item) - boredom(world.satiation, item)
    user, like = world.churn.seats[seat]["user"], visit.user
    if world.drift.users.shape[1]:
        like = seat  # type: ignore[assignment]
    elif world.names_users:
        like = _static_visit(world, user, visit.day).user
    return with_visitor(visit, _static_number(world, user, visit.day), visit.day, like)


@kernel
def _recall(world: NonStationary, seat: int, day: int) -> None:
    """Wipe the last visitor's marks from the items and topics, and put on this one's."""
    items, topics, now = world.catalogue.items, world.satiation.topics, world.now[0]
    for index in range(now["recalled"]):
        item = items[world.recalled[index]]
        item["fatigue"] = item["own_buzz"] = topics[np.uint32(item["topic"])] = 0.0
    now["recalled"], clicks = world.memory.held[seat], world.memory.clicks[seat * world.memory.size :]
    for index in range(now["recalled"]):
        click = clicks[index]
        item, age = items[click["item"]], np.uint32(day - click["day"])
        world.recalled[index], fatigue = click["item"], world.satiation.left[age]
        topics[np.uint32(item["topic"])] += fatigue
        if click["day"] >= item["born"]:  # else it was a forerunner that they clicked
            item["fatigue"] += fatigue
            item["own_buzz"] += world.social.left[age]


@cold_kernel
def _renew_items(world: NonStationary, day: int) -> tuple[int, int]:
    """The night's work on the catalogue. Returns how many candidates have arrived, and how many have gone."""
    items, key, served = world.catalogue.items, child(world.key, day), world.now[0]["served"]
    stocks_move = world.turnover.rate > 0 or len(world.suppliers.places) > 0
    if not (stocks_move or world.social.strength or world.drift.item_kept < 1):
        return 0, 0
    if 0 < served < world.visits[day - 1]:  # an arm of an A/B test stands for all of the traffic
        for number in range(len(items)):
            items[number]["clicks"] *= world.visits[day - 1] / served
    if world.social.strength:
        update_popularity(world.social, items)
    changes = 0, 0
    if stocks_move:
        note_finds(world.turnover, items, day - 1)
        update_suppliers(world.suppliers, items, day, child(key, _ENTRY))
        expire(world.turnover, items, day, child(key, _EXPIRY))
        changes = restock(world.catalogue, day)
    drift_items(world.drift, world.catalogue, day, child(key, _QUALITY))
    for number in range(len(items)):
        items[number]["clicks"] = 0.0
    return changes


@cold_kernel
def _renew_users(world: NonStationary, day: int) -> int:
    """The night's work on the users. Returns how many visit today."""
    churn, drift, key, always = world.churn, world.drift, child(world.key, day), child(world.key, 0)
    leaving, tastes, visiting = child(key, _LEAVING), child(key, _TASTES), child(key, _VISITING)
    regulars, turns = churn.come[0], world.now[0]["turns"]
    newcomer, visitors, retained = churn.come[day - 1] if day else 0, 0, 0
    for place in range(len(churn.seats)):
        seat = churn.seats[place]
        user = seat["user"]
        if user != EMPTY and leaves(churn, seat, child(leaving, user)):
            seat["user"] = user = EMPTY
        if user != EMPTY:
            if drift.user_kept < 1:
                drift_user(drift, place, drift.user_kept, child(tastes, user))
        elif newcomer < churn.come[day]:
            user, newcomer = newcomer, newcomer + 1
            admit(churn, seat, user, child(always, _HABITS))
            if not world.own_users:
                world.memory.held[place] = world.memory.cursor[place] = 0
            if day:
                drift_user(drift, place, 0.0, child(child(always, _NEW_USERS), user))
        else:
            continue
        retained += user < regulars
        has_turn = turns == regulars or user % regulars < turns  # some days of a log's week are quieter
        world.visitors[visitors] = place
        visitors += has_turn and uniform(child(visiting, user)) < seat["activity"]
    churn.retained[day] = retained
    return visitors
