"""Neural linear: log visits under random templates, learn features with a network, and run LinUCB on them."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from slatelab.engine.briefing import Sample
from slatelab.engine.contract import Ids, Reals, Visit, report_uncertainty, select, update, with_offer
from slatelab.engine.kernels import compiled, kernel
from slatelab.engine.loop import Share, falls_in
from slatelab.engine.random import Key, below, generator
from slatelab.errors import InputError
from slatelab.policies.contract import Deployment
from slatelab.policies.linear.network import Encoder, encode, forward, train
from slatelab.policies.linear.policy import Linear
from slatelab.policies.linear.settings import Optimistic, TemplateBandit

RIVALS = ("estimated", "oracle")  # the feature sets whose held-out fit is reported beside the network's
_HELD_OUT = 4000
_LEAST_LOGGED = 2  # a visit to train on, and one to hold back


class NeuralLinear(NamedTuple):
    """The network is fitted beforehand to the log that this run will write, and steers nothing until then."""

    linear: Linear
    encoder: Encoder
    logged: np.ndarray  # the random templates of the first visits
    encoded: np.ndarray  # one number: the visit whose code the encoder holds
    unheard: np.ndarray  # one count: the logged visits whose rewards have yet to come

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        if visit.number < len(self.logged):
            slate[0] = self.logged[visit.number]
        elif self.unheard[0]:
            slate[0] = below(key, len(visit.candidates))
        else:
            select(self.linear, _through_network(self, visit), slate, key)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        self.unheard[0] -= visit.number < len(self.logged)
        update(self.linear, _through_network(self, visit), slate, rewards)

    def report_uncertainty(self, traces: Reals) -> None:
        report_uncertainty(self.linear, traces)


@kernel
def _through_network(policy: NeuralLinear, visit: Visit) -> Visit:
    if policy.encoded[0] != visit.number:
        encode(policy.encoder, visit.features)
        policy.encoded[0] = visit.number
    return with_offer(visit, visit.slots, visit.candidates, policy.encoder.code)


class NeuralLinearSettings(TemplateBandit, Optimistic):
    """Logs random templates, fits a network to that log, freezes it, and runs LinUCB on its outputs."""

    logging_visits: int = Field(10_000, ge=100, le=1_000_000)
    """The run's first visits, which get random templates. What they lose counts against the policy."""
    layers: list[Annotated[int, Field(ge=1, le=1024)]] = Field([64, 64, 20], min_length=1, max_length=8)
    """The widths of the ReLU layers. The last is the number of features that LinUCB sees."""
    epochs: int = Field(100, ge=1, le=10_000)
    """The most passes over the log. Training stops sooner once a tenth that is held back gains no more."""
    learning_rate: float = Field(0.001, gt=0, le=1)
    """Adam's step size."""

    @property
    def holds_gil(self) -> bool:
        return True

    @property
    def python_work(self) -> str:
        return "trains in Python"

    def build(self, stage: Deployment) -> NeuralLinear:
        briefing, trials = stage.briefing, stage.briefing.trials
        assert trials
        if self.logging_visits >= trials.visits:
            raise InputError(
                f"logging_visits is {self.logging_visits:,}, and a run has only {trials.visits:,} visits; "
                "lower it, or raise days"
            )
        rng, arms = generator(*briefing.stream, "neural linear", self.seed), briefing.candidates
        shown, raw = rng.integers(arms, size=self.logging_visits), briefing.feature_sets["raw"]
        served = np.zeros(len(shown), np.bool_)
        _mark_served(stage.share, served)
        if served.sum() < _LEAST_LOGGED:
            raise InputError(
                f"its share of the traffic has {served.sum()} of the {len(shown):,} logging_visits; "
                "raise that key, or ab_test.shares"
            )
        features, rewards, logged = (values[served] for values in (*trials.first(shown), shown))
        layers = train(
            features[:, raw], logged, rewards, [*self.layers, arms], self.epochs, self.learning_rate, rng
        )

        unseen, truth = trials.earlier(_HELD_OUT)
        predictions = [forward(layers, unseen[:, raw])[-1]]
        predictions += [
            _ridge_predictions((features, rewards), logged, arms, briefing.feature_sets[name], unseen)
            for name in RIVALS
        ]
        stage.details["held_out_r2"] = np.array(
            [1 - np.mean((guess - truth) ** 2) / (truth.var() or 1.0) for guess in predictions]
        )

        size = self.layers[-1] + 1
        linear = Linear.over(self.bandit(arms, size), np.arange(size), np.arange(arms), arms)
        return NeuralLinear(linear, Encoder.of(layers, raw), shown, np.array([-1]), np.array([served.sum()]))


@compiled
def _mark_served(share: Share, served: np.ndarray) -> None:
    """By visit. The storefront does not tell its users apart."""
    for number in range(len(served)):
        served[number] = falls_in(share, number)


def _ridge_predictions(
    log: Sample, shown: np.ndarray, arms: int, columns: np.ndarray, unseen: np.ndarray
) -> np.ndarray:
    """What a textbook ridge for each template, fitted to the same log, predicts for unseen visits."""
    features, rewards = log[0][:, columns], log[1]
    weights = [
        np.linalg.solve(x.T @ x + np.eye(len(columns)), x.T @ r)
        for x, r in ((features[shown == arm], rewards[shown == arm]) for arm in range(arms))
    ]
    return unseen[:, columns] @ np.transpose(weights)


SETTINGS = NeuralLinearSettings
