"""The keys of a log world."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from slatelab.errors import unknown
from slatelab.logs.holdout import StudyHoldout
from slatelab.logs.options import ReadOptions
from slatelab.logs.sources import StudyLog
from slatelab.settings import OF_FORMER_KIND, Settings, StudyFile, kinds
from slatelab.worlds.contract import MAX_SLATE
from slatelab.worlds.dynamics.settings import DynamicsSettings


class FittedClicks(Settings):
    """The `[world.clicks]` table of a log world."""

    model: str | None = None
    """The click model to fit: pbm, trust, cascade, dcm, dbn, ubm, ccm or auto. Left out, it is auto, which
    holds all the others, so that the doubt between them is in the intervals. A saved world keeps its own."""
    extra_steepness: float = Field(0.0, ge=-2, le=4)
    """Assume that the fitted curve is off: position p is examined p^-extra_steepness times as often. Each
    item's attraction moves the other way, so that the log's clicks stay explained."""

    @model_validator(mode="before")
    @classmethod
    def _same_keys_for_every_model(cls, table: object) -> object:
        return (
            {key: table[key] for key in table if key != OF_FORMER_KIND} if isinstance(table, dict) else table
        )

    @field_validator("model")
    @classmethod
    def _is_known(cls, model: str | None) -> str | None:
        if model not in (None, "auto") and model not in (models := kinds("slatelab.clicks")):
            raise ValueError(unknown("model", model, [*models, "auto"]))
        return model


class LogOptions(ReadOptions):
    """What to fit, and what to assume."""

    path: StudyLog
    """The log: a file, a folder, a pattern or a list of them, and from Python a frame or a `Log`. Or a world
    that `slatelab fit --save` wrote (.npz)."""
    holdout: StudyHoldout = 0.2
    """The last share of pages, from 0 to below 1, or a date from which pages are held out. Their clicks check
    the fit and never change it."""
    arm: str | None = None
    """In the log of an A/B test, the arm whose pages are read. Left out, all are."""
    tolerance: float = Field(0.1, gt=0)
    """The held-out check fails where clicks clearly miss the forecast by more than this share overall, or by
    twice this share in a position, day, segment or other slice."""
    visits_per_day: int | None = Field(None, ge=1, le=2**31 - 1)
    """Left out, it is the log's own rate, or 1,000 where the log spans under a day."""
    slate: int | None = Field(None, ge=1, le=MAX_SLATE)
    """The most items shown at a visit. Each request keeps the length of its own page, up to this."""
    candidates: StudyFile | None = None
    """A table that lists what may be shown: `item_id`, by `query` or by `request_id`. Its other columns are
    features. Left out, a visit's candidates are all the items logged for its query."""
    item_features: StudyFile | None = None
    """A table of `item_id` and features, which may be numbers or text."""
    user_features: StudyFile | None = None
    """The same by `user_id`."""
    features: list[str] = Field([])
    """Columns of the log itself that policies may see. One that leaks the outcome is refused."""
    trusted_features: list[str] = Field([])
    """Features, or files of scores, that were known before the page was shown, however well they foretell
    its clicks."""
    reorder_only: bool = False
    """A visit's candidates are just the items of one logged page."""
    incumbent_knows: Literal["query"] | None = None
    """With "query", you state that the incumbent used nothing but the query and segment. Left out, it may
    have known more of each visit, and the intervals span whatever the log leaves open."""
    rankers: list[StudyFile] = Field([])
    """Files of scores that the fit tries as evidence of attraction, beside those of the study's `scores`
    policies. Give those of a plug-in that knows more than the world's features do."""
    unseen_quality: float = Field(1.0, ge=0)
    """Assume that items which the log showed never, or too seldom to judge, are this many times as attractive
    as the fit expects."""
    clicks: FittedClicks = Field({})  # type: ignore[assignment]
    """The click model."""
    dynamics: DynamicsSettings = Field({})  # type: ignore[assignment]
    """What is assumed to change over a run."""

    @model_validator(mode="after")
    def _one_source_of_candidates(self) -> Self:
        if self.candidates and self.reorder_only:
            raise ValueError("candidates and reorder_only both say what may be shown; keep one of the two")
        return self
