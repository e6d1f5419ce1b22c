"""Propensity SVM-Rank (Joachims, Swaminathan and Schnabel, 2017), by stochastic gradient steps."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.contract import FREEZING, OFFLINE, Day, Ids, Reals, Visit
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key
from slatelab.policies.bandits.curve import CurveSettings
from slatelab.policies.contract import Deployment
from slatelab.policies.ranking.documents import (
    Documents,
    LinearRankerSettings,
    score,
    score_each,
    step,
)
from slatelab.policies.top import Top, show_top, top_propensities


class Counterfactual(NamedTuple):
    documents: Documents
    weights: np.ndarray
    deployed: np.ndarray  # those that serve
    inverse: Reals  # by position: the weight of a click
    rate: float
    deploy_days: int
    starts: np.ndarray
    every: Ids  # all candidates, where visits offer whole queries: a late page no longer lists its own
    top: Top

    def wake(self, day: Day) -> None:
        if day.visits == FREEZING or (self.deploy_days and day.number % self.deploy_days == 0):
            for index in range(len(self.weights)):
                self.deployed[index] = self.weights[index]

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        _score(self, visit, out)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        _score(self, visit, self.top.scores)
        show_top(self.top, self.top.scores, visit, slate, key)

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        _score(self, visit, self.top.scores)
        return top_propensities(self.top.scores, visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        """A click pulls its item above each candidate that is within the margin of 1."""
        rivals, scores = visit.candidates, self.top.scores
        if len(self.every):
            rivals = self.every[self.starts[visit.query] : self.starts[visit.query + 1]]
        for slot in range(len(slate)):
            if rewards[slot] > 0:
                length, pulls = self.rate * rewards[slot] * self.inverse[slot], 0
                margin = score(self.documents, self.weights, visit, slate[slot]) - 1
                score_each(self.documents, self.weights, visit, rivals, scores)
                for place in range(len(rivals)):
                    if scores[place] > margin and rivals[place] != slate[slot]:
                        step(self.documents, self.weights, visit, rivals[place], -length)
                        pulls += 1
                step(self.documents, self.weights, visit, slate[slot], length * pulls)


@kernel
def _score(policy: Counterfactual, visit: Visit, out: Reals) -> None:
    weights = policy.deployed if policy.deploy_days and visit.request != OFFLINE else policy.weights
    score_each(policy.documents, weights, visit, visit.candidates, out)


class IpsLtrSettings(LinearRankerSettings, CurveSettings):
    """A linear ranker that learns from each click, weighted by 1 over its position's examination."""

    learning_rate: float = Field(0.0001, gt=0, le=1e3)
    """The length of a step."""
    clip: float = Field(100.0, ge=1)
    """The largest weight of a click. With 1 it ignores position bias."""
    deploy_days: int = Field(1, ge=0)
    """What it has learned goes live every so many days, or with 0 at once. Until then pages are random."""

    exact = True

    def ranker(self, stage: Deployment) -> Counterfactual:
        briefing, documents = stage.briefing, self.documents(stage.briefing)
        return Counterfactual(
            documents,
            documents.weights(),
            documents.weights(),
            np.minimum(1 / self.curve(briefing), self.clip),
            self.learning_rate,
            self.deploy_days,
            briefing.starts,
            np.arange(briefing.candidates * briefing.whole_queries, dtype=np.int32),
            Top.over(briefing),
        )


SETTINGS = IpsLtrSettings
