"""Fits a model to pages, with or without a correction for position, and scores candidates with it."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from slatelab.engine.tables import Columns, Tables
from slatelab.logs.log import stretches
from slatelab.policies.model.estimator import Estimator
from slatelab.policies.model.inputs import Inputs

Correction = Literal["none", "position", "ipw"]

_LEAST_PROPENSITY = 0.02
_MOST_REMEMBERED = 50_000_000  # scores


@dataclass(frozen=True)
class Recipe:
    estimator: Estimator
    tables: Tables
    inputs: Inputs | list[str]  # or the columns of a frame, for a pipeline that encodes them itself
    correction: Correction
    examination: np.ndarray  # by position
    seed: int

    def trained(self, rows: Columns) -> "Trained | None":
        """None while the rewards are all alike."""
        propensity = np.maximum(self.examination / self.examination.max(), _LEAST_PROPENSITY)[
            rows["position"] - 1
        ]
        shown, rewards = rows.get("impressions", 1), rows["reward"]
        is_flat = not (rewards > 0).any() or ("impressions" not in rows and (rewards > 0).all())
        if not len(rewards) or (
            np.ptp(rewards / shown) == 0 if self.estimator.task == "regressor" else is_flat
        ):
            return None
        x, rates = self._for_training(
            rows, shown * (np.ones(len(rewards)) if self.correction == "none" else propensity)
        )
        gains = rewards / propensity if self.correction == "ipw" else rewards
        page = np.cumsum(np.diff(rows["number"], prepend=rows["number"][0]) != 0)
        if self.estimator.task == "regressor":
            y, weights = gains / shown, rows.get("impressions")
        elif "impressions" in rows:  # a row of counts stands for its clicks, and again for its skips
            twice = np.repeat(np.arange(len(gains)), 2)
            x, page, y = x.take(twice, axis=0), page[twice], np.tile([1, 0], len(gains))
            weights = np.column_stack([gains.clip(0), shown - rewards.clip(0, shown)]).ravel()
        else:  # so weighted, the odds of a reward follow its expected amount
            y, weights = (
                (rewards > 0).astype(np.int32),
                np.where(rewards > 0, gains / rewards[rewards > 0].mean(), 1),
            )
            weights = None if (weights == 1).all() else weights
        return Trained(self, self.estimator.fitted(x, y, weights, page, self.seed), rates)

    def _for_training(self, rows: Columns, exposure: np.ndarray) -> tuple[Any, list[np.ndarray]]:
        if isinstance(self.inputs, list):
            return self._frame(rows, rows["position"]), []
        x, rates = self.inputs.for_training(rows, exposure)
        if self.correction != "position":
            return x[:, :-1], rates
        x[:, -1] = np.log(rows["position"])
        return x, rates

    def for_scoring(self, rows: Columns, rates: list[np.ndarray]) -> Any:
        """Every candidate is scored as if at the top."""
        if isinstance(self.inputs, list):
            return self._frame(rows, 1)
        x = self.inputs.for_scoring(rows, rates)
        return x if self.correction == "position" else x[:, :-1]

    def _frame(self, rows: Columns, position: np.ndarray | int) -> Any:
        frame = self.tables.frame(rows).filter(self.inputs)
        return frame.assign(position=position) if self.correction == "position" else frame


@dataclass
class Trained:
    recipe: Recipe
    model: object
    rates: list[np.ndarray]
    _first: np.ndarray = field(
        default_factory=lambda: np.zeros(0, np.int64)
    )  # by request: in `_known`, or -1
    _known: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def scores(self, rows: Columns) -> np.ndarray:
        scores = self.recipe.estimator.scores(self.model, self.recipe.for_scoring(rows, self.rates))
        if not np.isfinite(scores).all():
            raise ValueError(f"{self.recipe.estimator.name} gave a score that is not a finite number")
        return scores

    def remembered_scores(self, rows: Columns) -> np.ndarray:
        """For a model that many runs share, where a request always has the same user and candidates."""
        opens = np.flatnonzero(np.diff(rows["request"], prepend=-1))
        request, lengths = rows["request"][opens], np.diff(opens, append=len(rows["request"]))
        first, known = (
            np.append(self._first, np.full(max(request.max() + 1 - len(self._first), 0), -1)),
            self._known,
        )
        if (new := first[request] < 0).any():
            fresh = np.repeat(new, lengths)
            first[request[new]] = len(known) + np.cumsum(lengths[new]) - lengths[new]
            known = np.append(known, self.scores({name: values[fresh] for name, values in rows.items()}))
        if len(known) <= _MOST_REMEMBERED:
            self._first, self._known = first, known
        return known[stretches(first[request], first[request] + lengths)[0]]
