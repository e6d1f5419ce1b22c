"""What a report says of a log world: its assumptions, its limits, and any reason to name no winner."""

from pathlib import Path

import numpy as np

from slatelab.settings import Assumption
from slatelab.worlds.log.fitted import CLICKS_THAT_SUPPORT, FittedLog
from slatelab.worlds.log.options import LogOptions
from slatelab.worlds.log.traffic import Traffic

_NAMED = 6  # features
_MUCH_UNSUPPORTED = 0.15  # of a policy's attention
_REGULARS = "Each visit of a day comes from a different regular, who returns daily."
_UNSEEN = " Policies see the request's own user, so they cannot tell which regular has tired of what."
_KNOWLEDGE = {
    "nothing": "The incumbent used nothing but the query and segment.",
    "scores": "The incumbent knew no more of a visit than its logged scores say.",
    "page scores": "The incumbent's scores are logged for what it showed, and inferred for the rest.",
    "unknown": "The incumbent's scores are inferred from its pages.",
}


def assumptions(fitted: FittedLog, settings: LogOptions, traffic: Traffic) -> list[Assumption]:
    evidence, curve = fitted.evidence, fitted.examination
    queries = len(np.unique(evidence.split.query))
    offered = "all the items logged for its query" if queries > 1 else "all the items in the log"
    offered = "the items of one logged page" if settings.reorder_only else offered
    offered = "the items that the log lists for it" if evidence.choices.by_request else offered
    offered = f"the items listed in {settings.candidates.name}" if settings.candidates else offered
    is_shuffled = (evidence.choices.random | evidence.choices.shuffled).any()
    is_unsure = len(curve) > 1 and fitted.specification.knowledge == "unknown" and not is_shuffled
    marks = sorted({1, traffic.slots // 2, traffic.slots - 1} & set(range(1, len(curve))))
    falls = ", ".join(f"{curve[slot] / curve[0]:.2f} at position {slot + 1}" for slot in marks)
    name = Path(evidence.train.name).name
    weekly = ", in its weekly pattern" if np.ptp(traffic.week) else ""
    pairs = f"pairs of an item and one of {queries:,} queries" if queries > 1 else "items"
    dynamics = settings.dynamics
    lines = [
        Assumption(
            f"Visits are the requests of {name}: {traffic.per_day:,} a day{weekly}. "
            f"Each keeps the length of its page, and sees up to {traffic.slots} of {offered}.",
            fitted=settings.visits_per_day is None,
        ),
        Assumption(
            f"Each of {len(evidence.split.item):,} {pairs} has its own attraction, fitted to "
            f"{evidence.train.pages:,} pages. It also follows {_followed(fitted)}. "
            "Each run is played in a draw from the posterior.",
            fitted=True,
        ),
        Assumption(_incumbent(fitted), fitted=settings.incumbent_knows is None),
        Assumption(
            (
                "How users go down a page is fitted too."
                if fitted.model == "auto"
                else f"Clicks follow the {fitted.model} model."
            )
            + (f" Examination, over that of position 1, is {falls}." if falls else "")
            + (" The log cannot tell that from what the incumbent knew, so it is unsure." * is_unsure),
            fitted=True,
        ),
    ]
    if files := [path.name for path in fitted.personal_rankers]:
        lines.append(Assumption(f"The scores in {', '.join(files)} were not trained on this log's clicks."))
    if not dynamics.changes_world:
        lines.append(Assumption("Neither users nor items change over time."))
    if fitted.money.names:
        text = (
            "A click may lead to a purchase. Its chance and its usual value follow the item's features, "
            "and values vary as the log's orders do. Neither depends on the user or the position."
        )
        lines.append(Assumption(text, fitted=True))
    if tilt := settings.clicks.extra_steepness:
        lines.append(Assumption(f"Position p is examined p^{-tilt:g} times as often as was fitted."))
    if unseen := int(evidence.unseen.sum()):
        text = "They are judged by their features, and by those that rarely were."
        lines.append(Assumption(f"{unseen:,} candidates were never shown. {text}"))
    if (quality := settings.unseen_quality) != 1:
        lines.append(
            Assumption(
                f"Items that the log knows little about are {quality:g} times as attractive as was fitted."
            )
        )
    if dynamics.churn or dynamics.satiation or dynamics.social:
        lines.append(Assumption(_REGULARS + _UNSEEN * (evidence.train.user is not None)))
    return lines


def rests_on(
    fitted: FittedLog, settings: LogOptions, metric: str, score_file: Path | None, unsupported: float
) -> list[str]:
    """The weightiest first."""
    dynamics = settings.dynamics.changes_world
    is_stated = settings.incumbent_knows and not fitted.contradicted
    little_known = (
        f"{unsupported:.0%} of what this policy shows is little known, and is judged from similar items."
    )
    found = [
        (is_stated, "The incumbent used nothing but the query and segment, as the study states."),
        (score_file in fitted.personal_rankers, "The new scores were not trained on this log's clicks."),
        (dynamics, "Users and items change over time as the study assumes, which no log confirms."),
        (
            metric in fitted.money.names,
            "A click on an item is worth the same, wherever and to whomever it is shown.",
        ),
        (unsupported > _MUCH_UNSUPPORTED, little_known),
        (not dynamics, "Users go on behaving as in the log: no novelty, fatigue or change of season."),
        (True, "A position draws the same attention, whichever item is put there."),
    ]
    return [text for applies, text in found if applies]


def _followed(fitted: FittedLog) -> str:
    evidence, dimensions = fitted.evidence, fitted.specification.design.vectors.shape[1]
    levels = ["the day"] * bool(evidence.period.max()) + ["the segment"] * bool(evidence.segments.names)
    levels += ["the user"] * (dimensions > 0) + ["the user's tastes"] * (dimensions > 1)
    used = list(dict.fromkeys(name.partition("=")[0] for name in fitted.specification.used))
    used[_NAMED:] = [f"{len(used) - _NAMED} more features"] if len(used) > _NAMED else []
    return ", ".join([*levels, *used, "and the incumbent's preference"]).removeprefix("and ")


def _incumbent(fitted: FittedLog) -> str:
    knowledge, choices = fitted.specification.knowledge, fitted.evidence.choices
    if knowledge in ("nothing", "scores"):
        return _KNOWLEDGE[knowledge]
    low, high = np.exp(fitted.posterior.knowledge_range * fitted.specification.design.spread)
    if high < 1.1:
        return f"{_KNOWLEDGE[knowledge]} They say little of any one visit."
    counts = {"random": choices.random.sum(), "shuffled": choices.shuffled.sum()}
    source = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    return (
        f"{_KNOWLEDGE[knowledge]} Where it likes an item one standard deviation more than usual, "
        f"the odds of a click are {low:.2f} to {high:.2f} times as high. "
        + (f"That rests on {source} pages." if source else "No random pages narrow that down.")
    )


def notes(fitted: FittedLog, settings: LogOptions) -> list[str]:
    evidence, choices = fitted.evidence, fitted.evidence.choices
    lines = [None if fitted.separation.confounded else fitted.separation.message, *fitted.notes]
    if fitted.specification.knowledge == "unknown" and (
        evidence.log.score is not None or "score" in evidence.tables.features
    ):
        lines.append("The pages are not in the order of `score`, so it is not taken for the incumbent's own.")
    if fitted.contradicted:
        lines.append(
            "world.incumbent_knows is set aside: a user's pages are more alike than different users' are, "
            "so the incumbent knew more than the query."
        )
    if evidence.log.arm is not None and evidence.log.arm.min() < evidence.log.arm.max():
        lines.append(
            "The log has several arms, and `logged` serves the pages of all. Choose one with world.arm."
        )
    if others := evidence.log.pages - len(evidence.served):
        lines.append(f"{others:,} random or shuffled pages inform the fit. Visits are drawn from the others.")
    if echoes := fitted.specification.echoes:
        lines.append(
            f"The fit leaves out {', '.join(echoes)}, which can only have come from this log's clicks."
        )
    if moved := fitted.forecasts.drift.variance**0.5:
        lines.append(
            f"On the held-out pages, items' odds of a click had moved by about {moved:.0%} "
            "more than the fit allows. The intervals are widened for that."
        )
    if choices.by_request and (unlisted := np.count_nonzero(choices.requests["first"] < evidence.log.rows)):
        lines.append(
            f"{unlisted:,} of {evidence.log.pages:,} requests have no candidates but their own page."
        )
    if thin := int(fitted.unsupported[evidence.on_offer].sum()):
        lines.append(
            f"The log knows little about {thin:,} of {evidence.on_offer.sum():,} candidates: it showed each "
            f"too seldom for an average item to earn {CLICKS_THAT_SUPPORT} clicks. The metric `unsupported` "
            "is their share of a policy's attention."
        )
    if retired := int((~evidence.on_offer).sum()):
        lines.append(
            f"{retired:,} logged items are not on the candidate lists. Only the logged policy shows them."
        )
    log = evidence.held_out
    for name, frame, ids in (
        ("item", log.item_features, log.item_ids),
        ("user", log.user_features, log.user_ids),
    ):
        if frame is not None and ids is not None and (blank := len(ids) - frame.index.isin(ids).sum()):
            lines.append(
                f"{name}_features has no row for {blank:,} of {len(ids):,} {name}s. Theirs are blank."
            )
    if evidence.train.impressions is not None:
        lines.append("The log holds counts, so the logged policy's slates are drawn position by position.")
    elif not evidence.split.train.whole:
        lines.append("The log's rows do not make up whole pages, so each stands for a visit.")
    return [line for line in lines if line]
