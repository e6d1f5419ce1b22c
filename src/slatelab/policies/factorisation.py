"""Logistic matrix factorisation (Johnson, 2014), online. It needs only user ids and clicks."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Reals, Visit, score_all, select
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, generator, normal, root_key
from slatelab.policies.contract import Deployment
from slatelab.policies.personalised.affinity import Affinity, score_query
from slatelab.policies.personalised.from_log import replay, replay_likes, started
from slatelab.policies.personalised.settings import PersonalSettings
from slatelab.policies.wrappers.settings import assumed_examination
from slatelab.stats.shrinkage import smoothed_rate

_FIRST_SPREAD = 0.1  # of the factors: at 0 they would have no gradient
_PASSES, _NEGATIVES = 20, 4  # over a starting history; random items for each of its likes


class Factors(NamedTuple):
    """attraction = sigmoid(level + bias + user . item), by stochastic gradient steps."""

    users: np.ndarray  # (users, factors)
    affinity: Affinity  # holds the items' factors
    biases: np.ndarray  # float32, by candidate
    level: np.ndarray  # one number
    attention: np.ndarray  # as assumed, by position
    step: float
    bias_step: float
    decay: float
    key: Key

    def learned(self) -> tuple[np.ndarray, ...]:
        return self.users, self.affinity.vectors, self.biases, self.level

    def wake(self, day: Day) -> None:
        for item in day.arrived:
            self.biases[item], key = 0.0, child(child(self.key, day.number), item)
            for factor in range(self.users.shape[1]):
                self.affinity.vectors[factor, item] = _FIRST_SPREAD * normal(child(key, factor))

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        score_query(self.affinity, visit.query, self.biases, self.users[visit.user])
        select(self.affinity, visit, slate, key)

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        """The chance of a click."""
        score_query(self.affinity, visit.query, self.biases, self.users[visit.user])
        score_all(self.affinity, visit, out, key)
        for place in range(len(out)):
            out[place] = 1 / (1 + math.exp(-self.level[0] - out[place]))

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        for slot in range(len(slate)):
            _descend(self, self.users[visit.user], slate[slot], rewards[slot], self.attention[slot])


@kernel
def _descend(model: Factors, user: np.ndarray, item: int, click: float, examined: float) -> None:
    """A step on the logistic loss of click / examined, weighted by `examined`."""
    items, utility = model.affinity.vectors, model.level[0] + model.biases[item]
    for factor in range(len(user)):
        utility += user[factor] * items[factor, item]
    error, decay = click - examined / (1 + math.exp(-utility)), examined * model.decay
    model.level[0] += model.bias_step * error / 100
    model.biases[item] += model.bias_step * error
    for factor in range(len(user)):
        ours, theirs = user[factor], items[factor, item]
        user[factor] = _bounded(ours + model.step * (error * theirs - decay * ours))
        items[factor, item] = _bounded(theirs + model.step * (error * ours - decay * theirs))


@kernel
def _bounded(factor: float) -> float:
    """Past this the sigmoid is flat, and steps that are too long would only overflow."""
    return min(max(factor, -10.0), 10.0)


class FactorisationSettings(PersonalSettings):
    """The top items by a bias plus the product of learned user and item factors. It does not explore."""

    factors: int = Field(8, ge=1, le=1024)
    """The length of the learned vectors."""
    learning_rate: float = Field(0.1, gt=0, le=10)
    """The length of a gradient step for the factors."""
    bias_learning_rate: float = Field(0.1, gt=0, le=10)
    """The same for an item's bias."""
    decay: float = Field(0.002, ge=0, le=1)
    """The weight of the penalty on the factors' squares."""

    def ranker(self, stage: Deployment) -> Factors:
        briefing = stage.briefing
        self.check(briefing, 8 * self.factors)
        stream, warm = (
            (*briefing.stream, self.seed),
            (briefing.past or briefing.earlier) and self.start == "log",
        )
        rng = generator(self.seed, "factors") if warm else generator(*stream, "factors")
        policy = Factors(
            rng.normal(0, _FIRST_SPREAD, (briefing.users, self.factors)),
            Affinity.over(briefing, rng.normal(0, _FIRST_SPREAD, (briefing.candidates, self.factors))),
            np.zeros(briefing.candidates, np.float32),
            np.zeros(1),
            assumed_examination(briefing, self.assumed_steepness),
            self.learning_rate,
            self.bias_learning_rate,
            self.decay,
            root_key(*stream, "new factors"),
        )
        setting = self.seed, self.factors, self.learning_rate, self.bias_learning_rate, self.decay
        return started(policy, briefing, setting, partial(_teach, briefing)) if warm else policy


def _teach(briefing: Briefing, policy: Factors) -> None:
    """The biases come from the log's counts, which steps would only blur. The factors take one pass."""
    if not briefing.past:
        policy.level[0] = -math.log(_NEGATIVES)
        replay_likes(policy, briefing, _PASSES, _NEGATIVES)
        return
    clicks, trials = briefing.past.counts(policy.attention)
    usual = min(smoothed_rate(clicks.sum(), trials.sum(), 0.5), 0.99)
    rates = np.minimum(smoothed_rate(clicks, trials, usual, 1 / usual), 0.99)
    policy.level[0] = math.log(usual / (1 - usual))
    policy.biases[:] = np.log(rates / (1 - rates)) - policy.level[0]
    replay(policy._replace(bias_step=0.0), briefing, most=1)


SETTINGS = FactorisationSettings
