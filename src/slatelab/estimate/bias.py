"""Position bias: how much less is an item looked at, lower down?"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from slatelab.display import Displayed
from slatelab.errors import InputError
from slatelab.estimate.position.attraction import attraction
from slatelab.estimate.position.examination import (
    Curve,
    Unidentified,
    drawn_pages,
    harvested,
    harvested_with_care,
    randomised,
)
from slatelab.estimate.position.regression_em import read_features, regression_em
from slatelab.logs.confounding import knowledge
from slatelab.logs.log import Log
from slatelab.logs.options import ReadOptions
from slatelab.logs.paths import Source
from slatelab.logs.read import read_log
from slatelab.logs.selection import refuse_clicked_pages_only

ASSUMES = {  # the most trustworthy first
    "randomised": "the order of each page was random",
    "harvesting": "whatever moved an item had nothing to do with who was looking, or is in its propensity",
    "regression_em": "the ranker knew no more about an item than its features tell",
}


class BiasOptions(ReadOptions):
    """How to estimate position bias."""

    clip: float = Field(100.0, ge=1)
    """In an item's IPS attraction, no click counts for more than this."""


@dataclass(frozen=True)
class PositionBias(Displayed):
    log: Log
    curves: dict[str, Curve]  # by method, the most trustworthy first
    refused: dict[str, str]  # method -> why this log cannot serve it
    clip: float

    _report = "slatelab.report.commands:bias_document"

    @property
    def method(self) -> str:
        return next(iter(self.curves))

    @property
    def examination(self) -> np.ndarray:
        """By position, over the top position's, by the most trustworthy method. NaN where it cannot tell."""
        return self.curves[self.method].examination

    def click_rates(self) -> list[float | None]:
        """By position, uncorrected."""
        clicks, shown = (np.bincount(self.log.position, n) for n in (self.log.click, self.log.impressions))
        return [float(c / n) if n else None for c, n in zip(clicks, shown, strict=True)]

    def items(self) -> pd.DataFrame:
        """Each item's attraction by raw rate, by IPS, and as clicks over expected examinations (coec).

        Where the logger knew its visitors, only any random pages count.
        """
        log = (drawn_pages(self.log) if knowledge(self.log) else None) or self.log
        pairs = log.pairs()
        ids = {"query": log.query_ids[pairs.query]} if log.has_queries else {}
        found = attraction(log, self.examination, self.clip)._asdict()
        frame = pd.DataFrame(ids | {"item_id": log.item_ids[pairs.item]} | found)
        frame = frame.astype({"impressions": int, "clicks": int})
        return frame.sort_values("coec_low", ascending=False, kind="stable", ignore_index=True)

    def to_dict(self) -> dict[str, Any]:
        curves = {name: [part._asdict() for part in curve.intervals()] for name, curve in self.curves.items()}
        return {
            "format": 1,
            "method": self.method,
            "examination": [part["mean"] for part in curves[self.method]],
            "curves": curves,
            "assumes": {name: ASSUMES[name] for name in curves},
            "refused": self.refused,
            "click_rates": self.click_rates(),
        }


def position_bias(log: Source | Log, features: Source | None = None, **options: object) -> PositionBias:
    """The examination curve by every method that the log can serve. Raises InputError if it serves none.

    `features` is a file or frame with `item_id` and further columns, for regression-EM.
    `options` are the fields of `BiasOptions`.
    """
    chosen = BiasOptions.checked(**options)
    log = read_log(log, **chosen.read_options())
    refuse_clicked_pages_only(log)
    if log.position.min() == log.position.max():
        raise InputError(f"{log.name} has only one position, so it cannot show position bias")
    curves, refused = fit_curves(log, None if features is None else read_features(features, log))
    if not curves:
        raise InputError(f"{log.name}: {refused['harvesting']}")
    return PositionBias(log, curves, refused, chosen.clip)


def fit_curves(
    log: Log,
    features: Mapping[str, np.ndarray] | None,
    methods: tuple[str, ...] = tuple(ASSUMES),
    checked: bool = True,
) -> tuple[dict[str, Curve], dict[str, str]]:
    """The curves that the log gives, and the reasons for the others. `features` are by pair.

    Unless `checked`, a logger that knew its visitors is overlooked, so that a study can measure the harm.
    """

    def by_features(log: Log) -> Curve:
        if features is None:
            raise Unidentified("it needs a table of item features")
        if checked and (cause := knowledge(log)):
            raise Unidentified(cause)
        return regression_em(log, features)

    fits: dict[str, Callable[[Log], Curve]] = dict(
        zip(ASSUMES, (randomised, harvested_with_care if checked else harvested, by_features), strict=True)
    )
    curves, refused = {}, {}
    for method in methods:
        try:
            curves[method] = fits[method](log)
        except Unidentified as reason:
            refused[method] = str(reason)
    return curves, refused
