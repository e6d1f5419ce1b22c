"""A living world inside the loop: a static one, and the order in which the dynamics act on it."""

from typing import Any, NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Page, Visit, arrive, open_day, respond
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.random import Key, child, uniform
from slatelab.worlds.dynamics.catalogue import Catalogue, on_offer, restock
from slatelab.worlds.dynamics.churn import EMPTY, Churn, admit, leaves, satisfy
from slatelab.worlds.dynamics.drift import Drift, drift_items, drift_user, pull_user
from slatelab.worlds.dynamics.memory import Memory, remember
from slatelab.worlds.dynamics.satiation import Satiation, boredom
from slatelab.worlds.dynamics.social import Social, appeal, update_popularity
from slatelab.worlds.dynamics.suppliers import Suppliers, update_suppliers
from slatelab.worlds.dynamics.sway import sway
from slatelab.worlds.dynamics.turnover import Turnover, expire, note_finds
from slatelab.worlds.slates import attract

NOW = np.dtype(
    [
        ("first", "i8"),  # the static world's number for today's first visit
        ("turns", "i8"),  # its visits today
        ("served", "i8"),  # the visits that this run has served today
        ("seat", "i8"),  # the present visitor's
        ("number", "i8"),  # what the static world calls the present visit,
        ("user", "i8"),  # and its user
        ("recalled", "i8"),  # how many items bear the present visitor's marks
    ]
)

_LEAVING, _HABITS, _VISITING, _NEW_USERS, _TASTES, _QUALITY, _EXPIRY, _ENTRY = range(8)  # streams of draws
_NEWCOMERS = 1 << 60  # their visits are numbered from here, by day and user


class Living(NamedTuple):
    static: Any  # reads `shift`
    shift: np.ndarray  # by slot
    catalogue: Catalogue
    memory: Memory
    satiation: Satiation
    drift: Drift
    churn: Churn
    social: Social
    turnover: Turnover
    suppliers: Suppliers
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
        now["turns"] = open_day(self.static, day).visits
        arrived, gone = _renew_items(self, day) if day else (0, 0)
        self.visits[day], now["served"] = _renew_users(self, day), 0
        return Day(day, self.visits[day], catalogue.arrived[:arrived], catalogue.gone[:gone])

    def arrive(self, number: int, day: int, turn: int) -> Visit:
        now, seat = self.now[0], self.visitors[turn]
        user, regulars = self.churn.seats[seat]["user"], self.churn.come[0]
        keyed = now["first"] + user if user < regulars else _NEWCOMERS + (day << 32) + user
        like = arrive(self.static, keyed, day, user if user < regulars else user % regulars)
        now["seat"], now["number"] = seat, keyed
        now["user"] = seat if self.drift.users.shape[1] else like.user
        _recall(self, seat, day)
        return on_offer(self.catalogue, like, number, user if self.names_users else like.user)

    def attract(self, visit: Visit, page: Page) -> None:
        attract(self.static, _shifted(self, visit, page), page)
        sway(self.static.clicks, page)

    def respond(self, visit: Visit, page: Page, outcomes: np.ndarray) -> None:
        respond(self.static, _shifted(self, visit, page), page, outcomes)
        seat, clicks = self.now[0]["seat"], 0
        for slot in range(len(page.slate)):
            self.clicked[clicks] = page.slate[slot]
            clicks += page.rewards[slot] > 0
        for candidate in self.clicked[:clicks]:
            item = self.catalogue.item_of[candidate]
            self.catalogue.items[item]["clicks"] += 1
            remember(self.memory, seat, item, visit.day)
            if self.drift.pull:
                pull_user(self.drift, seat, candidate)
        satisfy(self.churn, self.churn.seats[seat], clicks)
        self.now[0]["served"] += 1


@kernel
def _shifted(living: Living, visit: Visit, page: Page) -> Visit:
    """Set each slot's shift, and return the visit as the static world knows it."""
    catalogue, now = living.catalogue, living.now[0]
    for slot in range(len(page.slate)):
        candidate = np.uint32(page.slate[slot])
        item = catalogue.items[np.uint32(catalogue.item_of[candidate])]
        gain = living.drift.gain[candidate]
        living.shift[slot] = gain + appeal(living.social, item) - boredom(living.satiation, item)
    number, user = now["number"], now["user"]
    return Visit(
        number, visit.day, user, visit.query, visit.group, visit.slots, visit.candidates, visit.features
    )


@kernel
def _recall(living: Living, seat: int, day: int) -> None:
    """Wipe the last visitor's marks from the items and topics, and put on this one's."""
    items, topics, now = living.catalogue.items, living.satiation.topics, living.now[0]
    for index in range(now["recalled"]):
        item = items[living.recalled[index]]
        item["fatigue"] = item["own_buzz"] = topics[np.uint32(item["topic"])] = 0.0
    now["recalled"], clicks = living.memory.held[seat], living.memory.clicks[seat * living.memory.size :]
    for index in range(now["recalled"]):
        click = clicks[index]
        item, age = items[click["item"]], np.uint32(day - click["day"])
        living.recalled[index], fatigue = click["item"], living.satiation.left[age]
        topics[np.uint32(item["topic"])] += fatigue
        if click["day"] >= item["born"]:  # else it was a forerunner that they clicked
            item["fatigue"] += fatigue
            item["own_buzz"] += living.social.left[age]


@cold_kernel
def _renew_items(living: Living, day: int) -> tuple[int, int]:
    """The night's work on the catalogue. Returns how many candidates have arrived, and how many have gone."""
    items, key, served = living.catalogue.items, child(living.key, day), living.now[0]["served"]
    stocks_move = living.turnover.rate > 0 or len(living.suppliers.places) > 0
    if not (stocks_move or living.social.strength or living.drift.item_kept < 1):
        return 0, 0
    if 0 < served < living.visits[day - 1]:  # an arm of an A/B test stands for all of the traffic
        for number in range(len(items)):
            items[number]["clicks"] *= living.visits[day - 1] / served
    if living.social.strength:
        update_popularity(living.social, items)
    changes = 0, 0
    if stocks_move:
        note_finds(living.turnover, items, day - 1)
        update_suppliers(living.suppliers, items, day, child(key, _ENTRY))
        expire(living.turnover, items, day, child(key, _EXPIRY))
        changes = restock(living.catalogue, day)
    drift_items(living.drift, living.catalogue, day, child(key, _QUALITY))
    for number in range(len(items)):
        items[number]["clicks"] = 0.0
    return changes


@cold_kernel
def _renew_users(living: Living, day: int) -> int:
    """The night's work on the users. Returns how many visit today."""
    churn, drift, key, always = living.churn, living.drift, child(living.key, day), child(living.key, 0)
    leaving, tastes, visiting = child(key, _LEAVING), child(key, _TASTES), child(key, _VISITING)
    regulars, turns = churn.come[0], living.now[0]["turns"]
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
            living.memory.held[place] = living.memory.cursor[place] = 0
            if day:
                drift_user(drift, place, 0.0, child(child(always, _NEW_USERS), user))
        else:
            continue
        retained += user < regulars
        has_turn = turns == regulars or user % regulars < turns  # some days of a log's week are quieter
        living.visitors[visitors] = place
        visitors += has_turn and uniform(child(visiting, user)) < seat["activity"]
    churn.retained[day] = retained
    return visitors
