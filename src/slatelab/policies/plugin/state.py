"""A user's policy inside the loop."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.callback import call, is_set
from slatelab.engine.contract import Day, Ids, Reals, Visit, select
from slatelab.engine.kernels import kernel
from slatelab.engine.ordering import count_below
from slatelab.engine.random import Key, child
from slatelab.plugins.frames import Frame, frame_of, morning_frame
from slatelab.plugins.methods import Method, ask, complain
from slatelab.policies.contract import Deployment
from slatelab.policies.top import Top, show_top

_NO_KEY = np.uint64(0)


class PolicyPlugin(NamedTuple):
    on_score: Method
    on_select: Method
    on_propensities: Method
    on_update: Method
    on_wake: Method
    memo: tuple[int, int]  # its stretch of `visit.memo`, if any: 1 where it chose the page, then its own memo
    top: Top
    columns: np.ndarray  # the world's features that the plug-in may see
    offers: np.ndarray  # as in Tables
    offer_features: np.ndarray  # (offers + 1, features)
    features: np.ndarray  # scratch, like the next
    table: np.ndarray
    place_of: np.ndarray  # int32, by item: where it last stood among a visit's candidates
    taken: np.ndarray  # scratch, by item: False between visits
    slate: Ids  # scratch

    @staticmethod
    def of(methods: dict[str, Method], stage: Deployment, columns: np.ndarray, memo: int) -> "PolicyPlugin":
        briefing = stage.briefing
        offer_features = briefing.tables.encoded("offer")[1]
        return PolicyPlugin(
            **{f"on_{name}": method for name, method in methods.items()},
            memo=stage.reserve_memo(memo),
            top=Top.over(briefing),
            columns=columns.astype(np.int64),
            offers=briefing.tables.offers,
            offer_features=offer_features,
            features=np.zeros(len(columns)),
            table=np.zeros(briefing.widest * offer_features.shape[1]),
            place_of=np.zeros(briefing.candidates, np.int32),
            taken=np.zeros(briefing.candidates, np.bool_),
            slate=np.zeros(briefing.slots, np.int32),
        )

    def wake(self, day: Day) -> None:
        if is_set(self.on_wake.body):
            call(self.on_wake.body, morning_frame(day, _NO_KEY, self.features))

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        scoring = is_set(self.on_score.body)
        answer = self.top.scores[: len(visit.candidates) if scoring else len(slate)]
        frame = _frame(self, visit, slate, answer, child(key, 0))
        ask(self.on_score if scoring else self.on_select, frame, answer)
        if self.memo[1] > self.memo[0]:
            visit.memo[self.memo[0]] = 1.0
        if scoring:
            show_top(self.top, answer, visit, slate, child(key, 1))
        elif not _take_slate(self, visit.candidates, answer, slate):
            complain(self.on_select, frame, len(slate))

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        """A plug-in with `select` ranks just its slate."""
        slate = self.slate[: visit.slots]
        select(self, visit, slate, key)
        for place in range(len(out)):
            out[place] = self.top.scores[place] if is_set(self.on_score.body) else -math.inf
        for slot in range(0 if is_set(self.on_score.body) else len(slate)):
            out[self.place_of[slate[slot]]] = -slot

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        if is_set(self.on_update.body) and (self.memo[1] == self.memo[0] or visit.memo[self.memo[0]]):
            call(self.on_update.body, _frame(self, visit, slate, rewards, _NO_KEY))

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        if is_set(self.on_propensities.body):
            ask(self.on_propensities, _frame(self, visit, slate, out, _NO_KEY), out)
        return is_set(self.on_propensities.body)


@kernel
def _frame(policy: PolicyPlugin, v: Visit, slate: Ids, values: Reals, key: Key) -> Frame:
    """The visit without its hidden truth, and with its candidates' features."""
    features = policy.features
    for index in range(len(features)):
        features[index] = v.features[policy.columns[index]]
    width = policy.offer_features.shape[1]
    for place in range(len(v.candidates) if width else 0):
        offer = v.request * len(policy.taken) + v.candidates[place]
        row = count_below(policy.offers, offer)
        row = row if row < len(policy.offers) and policy.offers[row] == offer else len(policy.offers)
        for column in range(width):
            policy.table[place * width + column] = policy.offer_features[row, column]
    memo, group = v.memo[policy.memo[0] + 1 : policy.memo[1]], v.group * (v.request >= 0)
    seen = Visit(
        v.number, v.day, v.user, v.query, group, len(slate), v.candidates, features, v.request, memo, v.served
    )
    return frame_of(seen, slate, values, key, values, policy.table[: len(v.candidates) * width])


@kernel
def _take_slate(policy: PolicyPlugin, candidates: np.ndarray, ids: np.ndarray, slate: np.ndarray) -> bool:
    """Copy the ids into the slate. False unless they are distinct candidates."""
    for slot in range(len(slate)):
        item = int(ids[slot])
        if (
            item >= len(policy.taken)
            or policy.taken[item]
            or not _is_among(policy.place_of, candidates, item)
        ):
            return False
        slate[slot], policy.taken[item] = item, True
    for item in slate:
        policy.taken[item] = False
    return True


@kernel
def _is_among(place_of: np.ndarray, candidates: np.ndarray, item: int) -> bool:
    """Reads all of the candidates only when they have moved."""
    if place_of[item] >= len(candidates) or candidates[place_of[item]] != item:
        for place in range(len(candidates)):
            place_of[candidates[place]] = place
    return place_of[item] < len(candidates) and candidates[place_of[item]] == item
