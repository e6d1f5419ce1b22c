from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, wake
from slatelab.policies.wrappers.delay import Delayed
from slatelab.worlds.dynamics.delay import DelaySettings
from tests.playing import visit_of

NONE = np.zeros(0, np.int32)
SLATE = np.array([2, 0, 1], np.int32)


class Listener(NamedTuple):
    heard: list

    def update(self, visit, slate, rewards):
        self.heard.append((visit.number, visit.user, slate.tolist(), rewards.tolist()))


def deliveries(settings, days=4, visits=4, arrived=()):
    """What the policy heard, and how many pages it had heard of before each visit."""
    briefing = Briefing(3, days, np.array([0, 3]))
    listener, known, delay = Listener([]), [], DelaySettings(**settings).schedule(visits, days)
    delayed = Delayed.around(listener, delay, briefing, memo=0) if delay else listener
    for day in range(days):
        wake(delayed, Day(day, visits, np.array(arrived if day == 1 else [], np.int32), NONE))
        for number in range(day * visits, (day + 1) * visits):
            known.append(len(listener.heard))
            visit = visit_of(SLATE, 3, number=number, day=day, user=number + 7)
            delayed.update(visit, SLATE, np.array([number % 2, 1.0, 0.0]))
    return listener.heard, np.array(known)


@pytest.mark.parametrize(
    ("settings", "known"),
    [
        ({}, lambda n: n),
        ({"every_visits": 3}, lambda n: n // 3 * 3),
        ({"nightly": True}, lambda n: n // 4 * 4),
        ({"lag_days": 0.5}, lambda n: n - 2),
        ({"lag_days": 2}, lambda n: n - 8),
        ({"nightly": True, "lag_days": 1}, lambda n: n // 4 * 4 - 4),
        ({"every_visits": 5, "lag_days": 0.25}, lambda n: n // 5 * 5 - 1),
    ],
)
def test_what_is_known_before_each_visit(settings, known):
    assert deliveries(settings)[1].tolist() == known(np.arange(16)).clip(0).tolist()


@given(st.integers(0, 12), st.floats(0, 3), st.integers(1, 6))
def test_pages_come_whole_and_in_order(every, lag, visits):
    settings = {"lag_days": lag} | ({"every_visits": every} if every else {"nightly": True})
    heard = deliveries(settings, 9, visits)[0]
    assert heard == [(n, n + 7, [2, 0, 1], [n % 2, 1, 0]) for n in range(len(heard))]
    assert len(heard) >= (8 - lag) * visits - every - 1


def test_a_replaced_items_feedback_never_reaches_its_successor():
    heard = deliveries({"lag_days": 1}, arrived=[0])[0]
    assert [slate for _, _, slate, _ in heard[:8]] == [[2]] * 4 + [[2, 0, 1]] * 4


def test_nightly_learning_comes_before_restocking():
    assert all(slate == [2, 0, 1] for _, _, slate, _ in deliveries({"nightly": True}, arrived=[0])[0])
