"""What the incumbent knew of a visit, and how its choices follow the other variables."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from scipy.special import ndtr

from slatelab.engine.tables import INCUMBENT_SCORE, Columns
from slatelab.logs.log import stretches
from slatelab.worlds.log.model.choices import Choices
from slatelab.worlds.log.model.preference import Preference
from slatelab.worlds.log.model.variables import Variables, normal_scores

Knowledge = Literal["unknown", "page scores", "scores", "nothing"]
"""Its score is logged for no offer, for those that it showed, or for all. Or it knew nothing of the visit."""

SCORE = INCUMBENT_SCORE
_IN_ORDER = 0.9  # of neighbours on a page, for a score to be the one that ranked them
_MOST_OFFERS = 400_000  # in a sample


def knowledge_of(variables: Variables, page_scores: np.ndarray | None, impersonal: bool) -> Knowledge:
    """A score that does not explain the pages is just another feature."""
    choices = variables.choices
    if SCORE in variables.by_offer | variables.by_pair and _ranked_by(
        scores := variables.as_shown(SCORE), choices
    ):
        request, pair, shown = _some_offers(choices)
        passed_over = variables.at(SCORE, request, pair) > _lowest(scores, choices)[request]
        if (passed_over & ~shown).sum() <= (1 - _IN_ORDER) * shown.sum():
            return "scores"
    if impersonal:
        return "nothing"
    return "page scores" if page_scores is not None and _ranked_by(page_scores, choices) else "unknown"


def unnamed_scores(variables: Variables, features: Iterable[str]) -> list[str]:
    """The features of offers in whose order the pages are, though none is named as the score."""
    choices, found = variables.choices, [name for name in features if name in variables.by_offer]
    if SCORE in variables.by_offer | variables.by_pair or not choices.whole or choices.lengths.max() < 2:
        return []
    return [name for name in found if _ranked_by(variables.as_shown(name), choices)]


def logged_preference(variables: Variables) -> Preference:
    """With every offer's score known, only who was left out remains to be said."""
    choices, score = variables.choices, variables.as_shown(SCORE).astype(float)
    cut = _lowest(score, choices)
    cut[choices.random] = np.median(cut[~choices.random])
    usual = variables.by_pair[SCORE] if SCORE in variables.by_pair else variables.pair_means(SCORE)
    return Preference(score, cut, np.resize(usual, choices.units) * 1.0, np.zeros(choices.units, bool), 0.3)


def with_page_scores(preference: Preference, logged: np.ndarray, choices: Choices) -> Preference:
    """The logged scores' gaps within a page take the place of the ranks', on their scale."""
    known, logged = np.isfinite(preference.score) & np.isfinite(logged), normal_scores(logged)
    if not choices.whole or choices.lengths.max() < 2:  # the gaps between pages must do
        return preference._replace(score=preference.score + 0.5 * logged * known)
    score = preference.score.copy()
    ranks, gaps = choices.within_pages(score, known), choices.within_pages(logged, known)
    score[known] += gaps * (ranks.std() or 0.3) / max(gaps.std(), 1e-9) - ranks
    return preference._replace(score=score)


def leaning_of(variables: Variables, preference: Preference, means: Columns) -> tuple[np.ndarray, float]:
    """How an inferred score moves with each variable by offer, and the spread that they leave.

    This is a probit of being shown. `means` are the variables' means by pair.
    """
    choices, weights, scale = variables.choices, np.zeros(len(means)), 1.0
    if not (means and choices.whole):
        return weights, preference.spread
    request, pair, shown = _some_offers(choices)
    unit = pair + choices.requests["group"][request] * choices.stride
    margin = (preference.usual[unit] - preference.cut[request]) / preference.spread
    surplus = np.column_stack(
        [variables.at(name, request, pair) - mean[pair] for name, mean in means.items()]
    )
    for _ in range(8):
        index = (margin * scale + surplus @ weights).clip(-5, 5)
        chance, density = ndtr(index), np.exp(-(index**2) / 2) / np.sqrt(2 * np.pi)
        weighted = surplus.T * (density / (chance * (1 - chance)))
        information = (weighted * density) @ surplus + np.eye(len(means))
        weights += np.linalg.solve(information, weighted @ (shown - chance) - weights)
        scale = min(np.sqrt(1 + np.var(surplus @ weights)), 4.0)
    return weights * preference.spread / scale, float(preference.spread / scale)


def page_means(choices: Choices, by_row: Columns) -> Columns:
    """By request. What sets whole pages apart is no effect of an item's score (Mundlak, 1978)."""
    if not choices.whole or choices.lengths.max() < 2:
        return {}
    lengths = np.diff(choices.pages.starts)
    return {
        f"page's {name}": np.bincount(choices.request, values) / lengths for name, values in by_row.items()
    }


def _ranked_by(scores: np.ndarray, choices: Choices) -> bool:
    ordered = ~(choices.random | choices.shuffled)[choices.request]
    if not ordered.any() or np.isfinite(scores[ordered]).mean() < _IN_ORDER or not np.nanstd(scores[ordered]):
        return False
    falls = -np.diff(scores)[ordered[1:] & (np.diff(choices.request) == 0)]
    return not len(falls) or (np.mean(falls >= 0) >= _IN_ORDER and np.mean(falls > 0) >= 0.5)


def _lowest(scores: np.ndarray, choices: Choices) -> np.ndarray:
    return np.minimum.reduceat(scores, choices.pages.starts[:-1])


def _some_offers(choices: Choices) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The request and pair of each offer of some of the incumbent's requests, and whether it was shown."""
    some = np.flatnonzero(~choices.random)[:: 1 + choices.widths.sum() // _MOST_OFFERS]
    place, which = stretches(choices.requests["first"][some], choices.requests["end"][some])
    pair = choices.offers[place]
    shown = np.isin(which * choices.pairs + pair, choices.shown_on(some), assume_unique=True)
    return some[which], pair, shown
