"""LinUCB and linear Thompson sampling over users and items.

The model is attraction = the item's rate + the user's weights . the item's vector. A slot that is
examined with probability w is an observation click / w of weight w. The rates and the weights are each
fitted to what the other leaves unexplained.
"""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Reals, Visit, score_all, select
from slatelab.engine.kernels import kernel, vector_kernel
from slatelab.engine.random import Key, child, normal
from slatelab.policies.linear.ridge import (
    Ridge,
    add_draw,
    add_scaled,
    focus,
    forget,
    learn,
    mean,
    packed,
    solve,
)
from slatelab.policies.personalised.affinity import Affinity, score_query
from slatelab.stats.shrinkage import smoothed_rate


class Tastes(NamedTuple):
    users: Ridge  # an arm for each
    affinity: Affinity
    sums: np.ndarray  # by candidate: the clicks that users' weights leave unexplained
    examined: np.ndarray  # by candidate: expected examinations
    usual: np.ndarray  # those two, summed over candidates, as of this morning
    rates: np.ndarray  # float32, by candidate, like the next
    rate_variances: np.ndarray  # the rate's variance, in units of the noise's
    last_seen: np.ndarray  # by user: the day up to which they have been forgotten
    attention: np.ndarray  # as assumed, by position
    item_prior: float
    retention: float
    optimism: float  # the bonus, in widths
    sampling: float  # the spread of the draws, in widths
    taste: np.ndarray  # scratch from here on
    variances: np.ndarray
    row: np.ndarray

    def learned(self) -> tuple[np.ndarray, ...]:
        users = self.users
        return users.gram, users.moments, users.covariance, users.weights, self.sums, self.examined

    def wake(self, day: Day) -> None:
        self.usual[0], self.usual[1] = 0.5, 1.0
        retention = self.retention if day.number else 1.0
        for item in range(len(self.sums)):
            self.sums[item] *= retention
            self.examined[item] *= retention
            self.usual[0] += self.sums[item]
            self.usual[1] += self.examined[item]
        for item in day.arrived:
            self.sums[item] = self.examined[item] = 0.0
        for item in range(len(self.sums)):
            _rate(self, item)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        _score(self, visit, key)
        select(self.affinity, visit, slate, child(key, 2))

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        _score(self, visit, key)
        score_all(self.affinity, visit, out, key)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        users, user = self.users, visit.user
        if self.retention < 1 and visit.day > self.last_seen[user]:
            forget(users, user, self.retention ** (visit.day - self.last_seen[user]))
            solve(users, user)
            self.last_seen[user] = visit.day
        for slot in range(len(slate)):
            item, examined = slate[slot], self.attention[slot]
            if examined > 0:
                for dimension in range(len(users.x)):
                    users.x[dimension] = self.affinity.vectors[dimension, item]
                focus(users)
                self.sums[item] += rewards[slot] - examined * mean(users, user)
                self.examined[item] += examined
                learn(users, user, rewards[slot] / examined - self.rates[item], examined)
                _rate(self, item)


@kernel
def _score(tastes: Tastes, visit: Visit, key: Key) -> None:
    for dimension in range(len(tastes.taste)):
        tastes.taste[dimension] = tastes.users.weights[visit.user, dimension]
    if tastes.sampling:
        add_draw(tastes.users, visit.user, tastes.sampling, child(key, 0), tastes.taste)
    score_query(tastes.affinity, visit.query, tastes.rates, tastes.taste)
    first, last = tastes.affinity.starts[visit.query], tastes.affinity.starts[visit.query + 1]
    if tastes.sampling:
        _draw_rates(tastes, first, last, child(key, 1))
    if tastes.optimism:
        _add_bonus(tastes, visit.user, first, last)


@kernel
def _rate(tastes: Tastes, item: int) -> None:
    tastes.rate_variances[item] = 1 / (tastes.examined[item] + tastes.item_prior)
    tastes.rates[item] = smoothed_rate(
        tastes.sums[item], tastes.examined[item], tastes.usual[0] / tastes.usual[1], tastes.item_prior
    )


@kernel
def _draw_rates(tastes: Tastes, first: int, last: int, key: Key) -> None:
    scores, rate_variances, z = (
        tastes.affinity.scores[first:last],
        tastes.rate_variances[first:last],
        tastes.row[first:last],
    )
    for index in range(len(z)):
        z[index] = normal(child(key, index))
    spread = np.float32(tastes.sampling)
    for index in range(len(z)):
        scores[index] += spread * math.sqrt(rate_variances[index]) * z[index]


@vector_kernel
def _add_bonus(tastes: Tastes, user: int, first: int, last: int) -> None:
    """optimism * sqrt(the rate's variance + x' A^-1 x), for each item's vector x."""
    vectors, covariance = tastes.affinity.vectors, tastes.users.covariance[user]
    scores, rate_variances = tastes.affinity.scores[first:last], tastes.rate_variances[first:last]
    variances, row = tastes.variances[first:last], tastes.row[first:last]
    for index in range(len(row)):
        variances[index] = rate_variances[index]
    for i in range(len(vectors)):
        x, diagonal = vectors[i][first:last], np.float32(covariance[packed(i, i)])
        for index in range(len(row)):
            row[index] = diagonal * x[index]
        for j in range(i):
            add_scaled(row, np.float32(covariance[packed(i, j)]), vectors[j][first:last])  # type: ignore[arg-type]
        for index in range(len(row)):
            variances[index] += row[index] * x[index]
    optimism = np.float32(tastes.optimism)
    for index in range(len(row)):
        scores[index] += optimism * math.sqrt(abs(variances[index]))
