"""Propensity SVM-Rank (Joachims, Swaminathan and Schnabel, 2017), by stochastic gradient steps."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.contract import FREEZING, OFFLINE, Day, Ids, Reals, Visit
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
from slatelab.policies.top import ByScores, Top


class Counterfactual(NamedTuple):
    documents: Documents
    weights: np.ndarray
    deployed: np.ndarray  # those that serve
    inverse: Reals  # by position: the weight of a click
    rate: float
    deploy_days: int
    starts: np.ndarray
    every: Ids  # all candidates, where visits offer whole queries: a late page no longer lists its own
    scores: Reals  # scratch, by place

    def wake(self, day: Day) -> None:
        if day.visits == FREEZING or (self.deploy_days and day.number % self.deploy_days == 0):
            for index in range(len(self.weights)):
                self.deployed[index] = self.weights[index]

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        weights = self.deployed if self.deploy_days and visit.request != OFFLINE else self.weights
        score_each(self.documents, weights, visit, visit.candidates, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        """A click pulls its item above each candidate that is within the margin of 1."""
        rivals, scores = visit.candidates, self.scores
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


class IpsLtrSettings(LinearRankerSettings, CurveSettings):
    """A linear ranker that learns from each click, weighted by 1 over its position's examination."""

    learning_rate: float = Field(0.0001, gt=0, le=1e3)
    """The length of a step."""
    clip: float = Field(100.0, ge=1)
    """The largest weight of a click. With 1 it ignores position bias."""
    deploy_days: int = Field(1, ge=0)
    """What it has learned goes live every so many days, or with 0 at once. Until then pages are random."""

    exact = True

    def ranker(self, stage: Deployment) -> ByScores:
        briefing, documents = stage.briefing, self.documents(stage.briefing)
        learner = Counterfactual(
            documents,
            documents.weights(),
            documents.weights(),
            np.minimum(1 / self.curve(briefing), self.clip),
            self.learning_rate,
            self.deploy_days,
            briefing.starts,
            np.arange(briefing.candidates * briefing.whole_queries, dtype=np.int32),
            np.zeros(briefing.widest),
        )
        return ByScores(learner, Top.over(briefing))


SETTINGS = IpsLtrSettings
