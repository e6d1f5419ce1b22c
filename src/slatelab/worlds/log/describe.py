"""What a report says of a log world: its assumptions, its limits, and any reason to name no winner."""

from pathlib import Path

import numpy as np

from slatelab.settings import Assumption
from slatelab.worlds.log.fitted import CLICKS_THAT_SUPPORT, FittedLog
from slatelab.worlds.log.options import LogOptions
from slatelab.worlds.log.traffic import Traffic

_STILL = " Neither they nor the items change over time."
_REGULARS = "Each visit of a day comes from a different regular, who returns daily."
_UNSEEN = " Policies see the request's own user, so they cannot tell which regular has tired of what."


def assumptions(fitted: FittedLog, settings: LogOptions, traffic: Traffic) -> list[Assumption]:
    posterior, queries, curve = fitted.posterior, len(np.unique(fitted.split.query)), fitted.examination
    offered = "all the items logged for its query" if queries > 1 else "all the items in the log"
    offered = "the items of one logged page" if settings.reorder_only else offered
    offered = f"the items listed in {settings.candidates.name}" if settings.candidates else offered
    chosen = ", which forecast the last of those pages best" if fitted.chosen else ""
    marks = sorted({1, traffic.slots // 2, traffic.slots - 1} & set(range(1, len(curve))))
    falls = ", ".join(f"{curve[slot] / curve[0]:.2f} at position {slot + 1}" for slot in marks)
    name = Path(fitted.train.name).name
    weekly = ", in its weekly pattern" if np.ptp(traffic.week) else ""
    pairs = f"pairs of an item and one of {queries:,} queries" if queries > 1 else "items"
    dynamics = settings.dynamics
    lines = [
        Assumption(
            f"Visits are like the pages of {name}: {traffic.per_day:,} a day{weekly}. "
            f"Each sees up to {traffic.slots} of {offered}.",
            fitted=settings.visits_per_day is None,
        ),
        Assumption(
            f"Each of {len(fitted.split.item):,} {pairs} has its own attraction, fitted to "
            f"{fitted.train.pages:,} pages. Its prior depends on how high and how often the log showed it. "
            "Each run is played in a draw from the posterior.",
            fitted=True,
        ),
        Assumption(
            f"Clicks follow the {posterior.model} model{chosen}."
            + (f" Examination, over that of position 1, is {falls}." if falls else ""),
            fitted=True,
        ),
        Assumption("Users of a query have the same tastes." + _STILL * (not dynamics.changes_world)),
    ]
    if fitted.segments.names:
        low, high = fitted.segments.boost.min(), fitted.segments.boost.max()
        text = f"By segment, attraction is {low:.2f} to {high:.2f} times the usual."
        lines.append(Assumption(text, fitted=True))
    if fitted.money.names:
        text = f"A click earns its expected {', '.join(fitted.money.names)}. Policies learn from clicks."
        lines.append(Assumption(text, fitted=True))
    if tilt := settings.clicks.extra_steepness:
        lines.append(Assumption(f"Position p is examined p^{-tilt:g} times as often as was fitted."))
    if unseen := int(fitted.unseen.sum()):
        lines.append(
            Assumption(f"{unseen:,} candidates were never shown. They resemble those that rarely were.")
        )
    if (quality := settings.unseen_quality) != 1:
        lines.append(
            Assumption(
                f"Items that the log knows little about are {quality:g} times as attractive as was fitted."
            )
        )
    if dynamics.churn or dynamics.satiation or dynamics.social:
        lines.append(Assumption(_REGULARS + _UNSEEN * (fitted.train.user is not None)))
    return lines


def notes(fitted: FittedLog, settings: LogOptions) -> list[str]:
    lines = [*fitted.posterior.notes, None if withheld(fitted) else fitted.separation.message]
    if thin := int(fitted.unsupported[fitted.on_offer].sum()):
        lines.append(
            f"The log knows little about {thin:,} of {fitted.on_offer.sum():,} candidates: it showed each "
            f"too seldom for an average item to earn {CLICKS_THAT_SUPPORT} clicks. The metric `unsupported` "
            "is their share of a policy's attention."
        )
    if unlisted := int((~fitted.on_offer).sum()):
        lines.append(
            f"{unlisted:,} logged items are not on the candidate lists. Only the logged policy shows them."
        )
    log = fitted.held_out
    for name, frame, ids in (
        ("item", log.item_features, log.item_ids),
        ("user", log.user_features, log.user_ids),
    ):
        if frame is not None and ids is not None and (blank := len(ids) - frame.index.isin(ids).sum()):
            lines.append(
                f"{name}_features has no row for {blank:,} of {len(ids):,} {name}s. Theirs are blank."
            )
    if fitted.train.impressions is not None:
        lines.append("The log holds counts, so the logged policy's slates are drawn position by position.")
    elif not fitted.split.train.whole:
        lines.append("The log has no request ids, so each row stands for a visit.")
    return [line for line in lines if line]


def withheld(fitted: FittedLog) -> str | None:
    """Where items never moved, how they compare rests on the click model and its prior, not on the log."""
    return fitted.separation.message if fitted.separation.confounded else None
