"""A batch plug-in's methods, with their answers checked."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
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
        _attempt(self.instance.fit, log)
        self.awaits_fit = False

    def score(self, candidates: "pd.DataFrame") -> np.ndarray:
        """Until its first fit a model may lack its attributes, as scikit-learn's do. All items then tie."""
        import pandas as pd

        label, items = f"{type(self.instance).__name__}.score_batch", candidates["item_id"].copy()
        try:
            answer = _attempt(self.instance.score_batch, candidates)
        except Mistake as mistake:
            if self.awaits_fit and _lacks_a_model(mistake.__cause__):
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


def _attempt(method: Callable[["pd.DataFrame"], object], frame: "pd.DataFrame") -> object:
    columns = ", ".join(frame.columns)
    try:
        return attempt(method, frame)
    except Mistake as mistake:
        cause = mistake.__cause__
        if isinstance(cause, KeyError) or (isinstance(cause, AttributeError) and not _lacks_a_model(cause)):
            hint = "To add some, name them as features, item_features or user_features"
            raise Mistake(f"{mistake}. Its columns are {columns}. {hint}") from cause
        raise


def _lacks_a_model(error: BaseException | None) -> bool:
    """A name that a frame, an array or a module lacks is a slip, and no fit will bring it."""
    if not isinstance(error, AttributeError) or isinstance(error.obj, ModuleType):
        return False
    return not type(error.obj).__module__.startswith(("pandas", "numpy"))
