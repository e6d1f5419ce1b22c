"""POEM: learns a policy from a log by counterfactual risk minimisation (Swaminathan and Joachims, 2015).

The policy draws each query's items by softmax, without replacement. It maximises clipped IPS less
`caution` standard errors, so it moves toward what the log vouches for, not toward lucky rare rows.
"""

import math
from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd
from pydantic import Field

from slatelab.errors import InputError
from slatelab.estimate.off_policy.evaluate import evaluate_scores, fingerprint
from slatelab.estimate.off_policy.evaluation import Evaluation
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.estimate.off_policy.options import EvaluateOptions, LogOptions
from slatelab.estimate.off_policy.scoring import objection
from slatelab.estimate.off_policy.target import find
from slatelab.estimate.optimise import minimise
from slatelab.estimate.outputs import OF_LEARN, write_table
from slatelab.logs.log import Log
from slatelab.logs.paths import Source
from slatelab.logs.read import read_log
from slatelab.logs.score_file import FORMAT, read_scores
from slatelab.logs.selection import refuse_clicked_pages_only
from slatelab.stats.plackett_luce import gain_gradient, position_propensities
from slatelab.worlds.contract import MAX_SLATE

CAUTIONS = (0.0, 2.0, 8.0)
_MOST_WORK = 1_000_000  # entries x (slots^2 + 30), past which each row is taken as a draw of its own
_LOGIT_SPREAD = 3.0  # of a normal prior, which leaves items with little evidence where the logger had them
_LARGEST_LOGIT = 15.0
_ROUGHNESS = 2.0  # propensities to 1e-5 are enough to climb by


class LearnOptions(LogOptions):
    """How to learn a policy from a log."""

    holdout: float = Field(0.25, gt=0, lt=1)
    """This last share of the log is not learned from. It scores the policy."""
    caution: float | None = Field(None, ge=0)
    """How many standard errors the objective takes off. Left out, it is chosen within the training part."""


@dataclass(frozen=True)
class Learned:
    probabilities: pd.DataFrame  # a target for `evaluate`; saved, the `path` of a policy of kind "scores"
    caution: float
    held_out: Evaluation

    def save(self, path: str | PathLike[str]) -> None:
        write_table(self.probabilities, path, OF_LEARN)


def learn(log: Source | Log, **options: object) -> Learned:
    """Learns from the earlier pages, and is scored on the rest. `options` are those of `LearnOptions`."""
    chosen = LearnOptions.checked(**options)
    logger = LoggingPolicy.chosen(read_log(log, **chosen.read_options()), chosen)
    log, pairs = logger.log, logger.pairs
    refuse_clicked_pages_only(log)
    if cause := objection(logger, chosen):
        raise InputError(f"{log.name}: {cause}")
    if logger.slots > MAX_SLATE:
        raise InputError(f"{log.name} has {logger.slots} positions, and a policy fills at most {MAX_SLATE}")
    training, _ = logger.split(chosen.holdout)
    caution = chosen.caution
    if caution is None:
        fitting, checking = (Objective(part, chosen) for part in training.split(0.25))
        caution = max(CAUTIONS, key=lambda value: checking.bound(fitting.maximise(value), 1.0)[0])
    logits = Objective(training, chosen).maximise(caution)

    queries = {"query": log.query_ids[pairs.query]} if log.has_queries else {}
    policy = {"item_id": log.item_ids[pairs.item], "probability": _softmax(logits, pairs.query)}
    frame = pd.DataFrame(queries | policy | {"format": FORMAT, "learned_from": fingerprint(training.log)})
    scoring = EvaluateOptions.model_construct(
        **{name: value for name, value in chosen if name in LogOptions.model_fields}
    )
    return Learned(frame, caution, evaluate_scores(logger, read_scores(frame), scoring))


class Objective:
    """The target's gain over the logger, in total over the pages, as a function of each pair's logit.

    Rewards are measured from their position's mean, so nothing is gained by merely copying the logger.
    """

    def __init__(self, logger: LoggingPolicy, options: LogOptions) -> None:
        log, pairs, reward = logger.log, logger.pairs, options.rewards(logger.log)
        usual = np.bincount(log.position, reward) / np.maximum(np.bincount(log.position), 1)
        advantage = (reward - usual[log.position]) / (
            np.abs(reward).mean() ** 0.5 * np.abs(reward).max() ** 0.5 or 1
        )
        self.worth = advantage / logger.propensity  # of each unit of the target's chance,
        self.ceiling = logger.propensity * (options.clip or math.sqrt(log.rows))  # up to this much
        self.units, self.pairs = log.units(), len(pairs.item)
        menu = logger.menu()  # each of its contexts is a race
        self.starts, self.race = np.append(0, np.cumsum(menu.sizes())), menu.context
        self.pair = logger.offered.shown if logger.offered else np.arange(self.pairs)
        entry = find((menu.context, menu.item), (menu.of_page[log.page_of_row], log.item))
        shown = (
            np.ones(self.pairs) if logger.offered else np.bincount(pairs.of_row, minlength=self.pairs) + 1.0
        )
        self.logger = np.log(
            shown * np.bincount(pairs.query)[pairs.query] / np.bincount(pairs.query, shown)[pairs.query]
        )
        affordable = len(self.pair) * (logger.slots**2 + 30) <= _MOST_WORK
        self.slots = logger.slots if logger.has_slates and affordable else 1
        self.cell = entry * np.int64(self.slots) + np.minimum(log.position, self.slots - 1)

    def bound(self, logits: np.ndarray, caution: float) -> tuple[float, np.ndarray]:
        """The gain less `caution` standard errors, and its gradient."""
        shares = _softmax(logits[self.pair], self.race)
        chance = position_propensities(self.starts, shares, self.slots, _ROUGHNESS).ravel()[self.cell]
        unclipped = chance < self.ceiling
        np.minimum(chance, self.ceiling, out=chance)
        totals = self.units.totals(np.multiply(chance, self.worth, out=chance))
        errors = totals - totals.sum() * self.units.pages / self.units.pages.sum()
        error = math.sqrt((errors**2).sum() + 1e-12)
        errors -= (errors * self.units.pages).sum() / self.units.pages.sum()
        by_row = self.worth * unclipped
        by_row *= (1 - caution * errors / error)[self.units.codes()]
        gain = np.bincount(self.cell, by_row, len(shares) * self.slots).reshape(-1, self.slots)
        gradient = np.bincount(self.pair, gain_gradient(self.starts, shares, gain, _ROUGHNESS), self.pairs)
        return float(totals.sum()) - caution * error, gradient

    def maximise(self, caution: float) -> np.ndarray:
        def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
            bound, gradient = self.bound(logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT), caution)
            gradient *= np.abs(logits) < _LARGEST_LOGIT
            moved = (logits - self.logger) / _LOGIT_SPREAD
            return (moved**2).sum() / 2 - bound, moved / _LOGIT_SPREAD - gradient

        found = minimise(loss, self.logger, maxiter=40, maxfun=60, ftol=1e-4)
        return found.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)


def _softmax(logits: np.ndarray, group: np.ndarray) -> np.ndarray:
    weights = np.exp(logits)
    return weights / np.bincount(group, weights)[group]
