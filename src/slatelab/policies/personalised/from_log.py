"""Teaches a policy the pages that a log world was fitted to, or a starting history."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple, Protocol

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Reals, Visit, update, wake
from slatelab.engine.kernels import compiled
from slatelab.engine.random import generator
from slatelab.policies.derived import once


class Learner(Protocol):
    @property
    def attention(self) -> np.ndarray:
        """By position: the weight that `update` gives it."""

    def learned(self) -> tuple[np.ndarray, ...]:
        """The arrays that a log changes."""


class _Rows(NamedTuple):
    request: Ids
    user: Ids
    candidate: Ids
    examined: Reals
    reward: Reals


def started[L: Learner](policy: L, briefing: Briefing, setting: Hashable, teach: Callable[[L], None]) -> L:
    """The first run with this setting teaches its policy, and the others copy what that learned."""

    def work() -> list[np.ndarray]:
        teach(policy)
        return [array.copy() for array in policy.learned()]

    name = type(policy), setting, briefing.past and briefing.past.reward, policy.attention.tobytes()
    for ours, taught in zip(policy.learned(), once(briefing.tables, name, work), strict=True):
        ours[...] = taught
    return policy


def replay(policy: Learner, briefing: Briefing, most: float = math.inf, by_user: bool = True) -> bool:
    """Hand the log's rows to `update`, in their order. False if it must tell users apart, and cannot.

    A row of counts weighs as at most `most` impressions.
    """
    assert briefing.past
    rows, attention = briefing.past.impressions(), policy.attention
    if by_user and briefing.users > 1 and not rows["user"].any():
        return False
    shown = rows.get("impressions", np.ones(1))
    kept = np.minimum(1, most / np.maximum(shown, 1))
    examined, reward = attention[rows["position"] - 1] * shown * kept, rows["reward"] * kept
    request, user, candidate = (rows[name].astype(np.int32) for name in ("request", "user", "candidate"))
    _teach(policy, _Rows(request, user, candidate, examined, reward))
    return True


def replay_likes(policy: Learner, briefing: Briefing, passes: int, negatives: int) -> None:
    """Each earlier like is a click, beside so many random items that count as examined and skipped."""
    assert briefing.earlier
    rng, (user, liked) = generator("negatives"), briefing.earlier
    for _ in range(passes):
        like, draw = np.divmod(rng.permutation(len(user) * (1 + negatives)), 1 + negatives)
        candidate = np.where(draw, rng.integers(briefing.candidates, size=len(like)), liked[like])
        request, users, items = np.array([np.full(len(like), -1), user[like], candidate], np.int32)
        _teach(policy, _Rows(request, users, items, np.ones(len(like)), (draw == 0) * 1.0))


def _teach(policy: Learner, rows: _Rows) -> None:
    attention = policy.attention.copy()
    _replay(policy, policy.attention, rows)
    policy.attention[:] = attention


@compiled
def _replay(policy: Learner, attention: np.ndarray, rows: _Rows) -> None:
    """Each row is a page of one slot that has its position's attention, since a log may have gaps."""
    wake(policy, Day(0, 0, rows.candidate[:0], rows.candidate[:0]))
    for row in range(len(rows.user)):
        slate, attention[0] = rows.candidate[row : row + 1], rows.examined[row]
        nothing = rows.reward[:0]
        visit = Visit(row, 0, rows.user[row], 0, 0, 1, slate, nothing, rows.request[row], nothing, True)
        update(policy, visit, slate, rows.reward[row : row + 1])
