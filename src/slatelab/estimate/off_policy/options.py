"""The choices that estimating from a log can need."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from slatelab.errors import InputError
from slatelab.logs.log import Log
from slatelab.logs.options import ReadOptions
from slatelab.logs.sources import StudyLog


class LogOptions(ReadOptions):
    """What to count in a log, and how it was served."""

    reward: Literal["click", "purchase", "revenue", "margin", "reward"] | None = None
    """The column to maximise. Left out, it is `reward` where the log has one, and otherwise `click`."""
    propensities: Literal["auto", "logged", "estimated", "uniform"] = "auto"
    """The log's own column, its frequencies by query, item and position, or those of a uniform logger.
    `auto` takes the column where there is one, and else any random pages."""
    candidates: Literal["auto", "query", "page"] | StudyLog = "auto"
    """Whether a policy chooses from all of a query's items or only reorders each page, or else a table that
    lists the candidates by `request_id` or `query`. `auto` goes by what the log shows of its logger."""
    clip: float | None = Field(None, gt=0)
    """The largest weight in clipped IPS. Left out, it is the square root of the number of rows."""

    @field_validator("candidates", mode="wrap")
    @classmethod
    def _word_or_table(cls, given: object, validate: Callable[[object], object]) -> object:
        try:
            return validate(given)
        except ValueError:
            raise ValueError(f"there is no file {given!r:.80}; give auto, query, page or a table") from None

    def reward_name(self, log: Log) -> str:
        return self.reward or ("click" if log.reward is None else "reward")

    def rewards(self, log: Log) -> np.ndarray:
        money = {"purchase": log.purchase, "revenue": log.revenue, "margin": log.margin}
        values = {"click": log.click, "reward": log.reward, **money}[self.reward_name(log)]
        if values is None:
            raise InputError(
                f"{log.name} has no column {self.reward!r}; name it with --column {self.reward}=THEIRS"
            )
        return np.asarray(values, float)


class EvaluateOptions(LogOptions):
    """How to score a target on a log."""

    top: int | None = Field(None, ge=1)
    """Count rewards in this many first positions only."""
    examination: list[Annotated[float, Field(gt=0)]] | None = None
    """The position-based estimator's curve, from position 1. Left out, it is harvested from the log."""
    policy: str | None = None
    """Which policy of a study file is the target."""
    train: float = Field(0.5, gt=0, lt=1)
    """A policy learns from this first share of the log, is frozen, and is scored on the rest."""
    trusted_features: list[str] = Field([])
    """Features that were known before the page was shown, however well they foretell its clicks."""
    replay: bool = False
    """Score the policy while it learns, at the first position, instead of freezing it."""
