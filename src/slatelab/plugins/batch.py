"""A batch plug-in's methods, with their answers checked."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from slatelab.plugins.contract import SCORES, Mistake
from slatelab.plugins.methods import attempt, numbers_in

if TYPE_CHECKING:
    import pandas as pd


class BatchPlugin(Protocol):
    def score_batch(self, candidates: "pd.DataFrame") -> object: ...

    def fit(self, log: "pd.DataFrame") -> object: ...


@dataclass
class BatchModel:
    instance: BatchPlugin
    awaits_fit: bool

    def fit(self, log: "pd.DataFrame") -> None:
        attempt(self.instance.fit, log)
        self.awaits_fit = False

    def score(self, candidates: "pd.DataFrame") -> np.ndarray:
        """Until its first fit a model may lack its attributes, as scikit-learn's do. All items then tie."""
        import pandas as pd

        label, items = f"{type(self.instance).__name__}.score_batch", candidates["item_id"].copy()
        try:
            answer = attempt(self.instance.score_batch, candidates)
        except Mistake as mistake:
            if self.awaits_fit and isinstance(mistake.__cause__, AttributeError):
                return np.zeros(len(items))
            raise
        scores = numbers_in(answer, SCORES, label)
        if len(scores) != len(items):
            raise Mistake(
                f"{label} returned {len(scores):,} numbers; return {len(items):,}, one score for each row"
            )
        if (
            isinstance(answer, pd.Series)
            and not answer.index.name
            and answer.index.sort_values().equals(items.index)
        ):
            scores = scores[answer.index.argsort()]  # sorting or grouping the rows keeps their labels
        for row in np.flatnonzero(~np.isfinite(scores))[:1]:
            raise Mistake(
                f"{label} gave item {items[row]} the score {scores[row]}; it must be {SCORES.rule}, so fill "
                "in any that are missing",
                "non-finite scores",
            )
        return scores
