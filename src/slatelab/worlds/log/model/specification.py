"""Which terms attraction has on this log, and what is believed of each before its clicks are read."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtr

from slatelab.engine.tables import Columns
from slatelab.worlds.log.model.choices import Choices, stretches
from slatelab.worlds.log.model.offers import (
    DEPTH,
    LEFT_OUT,
    ONE,
    OWN_VARIABLES,
    RANK,
    SHOWN,
    SURPRISE,
    UNSEEN,
    USUAL,
    Design,
)
from slatelab.worlds.log.model.preference import Preference, infer
from slatelab.worlds.log.model.screening import Rows, echoes_clicks, select
from slatelab.worlds.log.model.variables import Variables

Knowledge = Literal["unknown", "page scores", "scores", "nothing"]
"""What the incumbent knew of a visit: its score is logged for no offer, those shown or all, or it had none."""

SCORE = "score"
_IN_ORDER = 0.9  # of neighbours on a page, for a score to be the one that ranked them
_ROWS_SCREENED = 300_000
_OFFERS_SCREENED = 400_000
_LEADING = 6  # variables whose weights may differ where the incumbent did not go
_TASTES = 8


class Term(NamedTuple):
    first: int
    second: int = ONE
    spread: float = 0.5  # of its prior; 0 fixes it
    mean: float = 0.0
    hidden: bool = False  # its spread is in units of what the incumbent knew of a visit
    misfit: float = 0.0  # in the same units: an error of the model's form, which no amount of data removes


@dataclass(frozen=True)
class Specification:
    design: Design
    terms: list[Term]
    score: np.ndarray  # by row: the incumbent's
    knowledge: Knowledge
    used: list[str]  # the features and rankers that attraction follows
    echoes: list[str]  # those left out, as made from the fitted clicks

    @property
    def variables(self) -> int:
        design = self.design
        return OWN_VARIABLES + design.by_pair.shape[1] + design.by_request.shape[1] + len(design.leaning)


def specify(
    variables: Variables,
    rows: Rows,
    rankers: list[str],
    page_scores: np.ndarray | None,
    impersonal: bool,
    first_showings: Columns,
    item_features: list[str],
) -> Specification:
    """`first_showings` describe how a logger that changed had first treated each pair, if it changed."""
    choices = variables.choices
    knowledge = _knowledge(variables, page_scores, impersonal)
    vectors = _vectors(choices, [variables.by_pair[name] for name in item_features])
    echoes = _drop_echoes(variables, rows, keep=SCORE if knowledge == "scores" else "")
    used, products = _keep_the_best(variables, rows, [SCORE, *rankers])
    leading = [name for name in (SCORE, *rankers, *used) if name in used and name not in variables.by_request]
    leading = list(dict.fromkeys(leading))[:_LEADING]

    bends = {f"top of {name}": name for name in rankers if name in leading}
    for bend, name in bends.items():
        variables.add_bend(name, bend)
    varying = list(variables.by_offer)
    means = {name: variables.pair_means(name) for name in varying}
    if knowledge == "scores":
        preference = _logged(variables)
    else:
        variables.by_pair |= {f"mean {name}": values for name, values in means.items() if name not in bends}
        preference = infer(choices, _matrix(variables.by_pair, choices.pairs))
        variables.by_pair |= first_showings
    if knowledge == "page scores" and page_scores is not None:
        preference = _with_page_scores(preference, page_scores)
    if choices.query.max():
        asked = np.log1p(np.bincount(choices.requests["query"], choices.visits, choices.query.max() + 1))
        variables.by_pair["traffic of the query"] = (asked[choices.query] - asked[choices.query].mean()) / 3
    of_pages = _page_means(variables, preference, {n: means[n] for n in means if n not in bends}, knowledge)
    variables.by_request |= of_pages

    names = [*variables.by_pair, *variables.by_request, *varying]
    at = {name: OWN_VARIABLES + index for index, name in enumerate(names)}
    terms = _selection_terms(
        knowledge, [at[name] for name in leading], [at[name] for name in bends], bool(first_showings)
    )
    terms += [Term(at[name], ONE, 0.1 if name in bends else 0.5) for name in names if name not in of_pages]
    terms += [Term(at[name], ONE if knowledge == "scores" else SHOWN, 0.3) for name in of_pages]
    if knowledge == "unknown":  # a rank understates a score that is far out, as a ranker's may then be
        terms += [Term(at[name], SHOWN, 0.5, hidden=True) for name in bends if name in varying]
    terms += [Term(at[first], at[second], 0.2) for first, second in products]

    leaning, spread = _leaning(variables, preference, means, knowledge)
    centre = preference.usual - np.resize(_matrix(means, choices.pairs) @ leaning, choices.units)
    typical = float(preference.usual[choices.unit].mean())
    own = {name: values for name, values in of_pages.items() if knowledge != "scores"}
    foreseen = np.zeros((len(own), OWN_VARIABLES + len(names)))
    if own and (known := np.isfinite(preference.score)).any():
        others = [*varying, *(f"mean {name}" for name in varying if name not in bends)]
        shown = [
            np.ones(len(known)),
            preference.usual[choices.unit] - typical,
            *map(variables.as_shown, others),
        ]
        fit = np.linalg.lstsq(
            np.column_stack(shown)[known], _matrix(own, len(choices.requests))[choices.request[known]]
        )
        foreseen[:, [ONE, USUAL, *(at[name] for name in others)]] = fit[0].T
    design = Design(
        choices.stride,
        _matrix(variables.by_pair, choices.pairs),
        _matrix(variables.by_request, len(choices.requests)),
        variables.listed(),
        np.array([at[name] for name in own], np.uint32),
        foreseen,
        np.array([term[:2] for term in terms], np.uint32),
        np.ascontiguousarray(choices.requests["user"]),
        vectors,
        preference.usual,
        typical,
        centre,
        preference.unseen,
        leaning,
        spread,
        preference.cut,
    )
    return Specification(design, terms, preference.score, knowledge, used, echoes)


def _knowledge(variables: Variables, page_scores: np.ndarray | None, impersonal: bool) -> Knowledge:
    if (SCORE in variables.by_offer or SCORE in variables.by_pair) and _ranked_by(
        variables.as_shown(SCORE), variables.choices
    ):
        return "scores"
    if impersonal:
        return "nothing"
    return (
        "page scores" if page_scores is not None and _ranked_by(page_scores, variables.choices) else "unknown"
    )


def _ranked_by(scores: np.ndarray, choices: Choices) -> bool:
    ordered = ~(choices.random | choices.shuffled)[choices.request]
    if not ordered.any() or np.isfinite(scores[ordered]).mean() < _IN_ORDER or not np.nanstd(scores[ordered]):
        return False
    falls = -np.diff(scores)[ordered[1:] & (np.diff(choices.request) == 0)]
    return not len(falls) or (np.mean(falls >= 0) >= _IN_ORDER and np.mean(falls > 0) >= 0.5)


def _selection_terms(knowledge: Knowledge, leading: list[int], bends: list[int], changed: bool) -> list[Term]:
    """The first three have fixed places: the level, the incumbent's knowledge, and how ranks differ from it."""
    hidden = knowledge in ("unknown", "page scores")
    terms = [
        Term(ONE, spread=2.0),
        Term(SURPRISE, ONE, 0.5 * hidden, 0.5 * hidden),
        Term(RANK, ONE, 0.75 * hidden),
    ]
    if knowledge == "scores":
        return [*terms, Term(LEFT_OUT, ONE, 0.07), *(Term(LEFT_OUT, at, 0.03) for at in (*leading, *bends))]
    if hidden or not changed:  # else it may follow these very clicks
        terms += [Term(USUAL, ONE, 1.0 if hidden else 0.5, 0.4), Term(USUAL, USUAL, 0.1)]
    terms += [Term(UNSEEN, ONE, 0.4), *(Term(UNSEEN, at, 0.1) for at in leading)]
    if hidden:
        terms += [Term(LEFT_OUT, ONE, 0.5, hidden=True, misfit=0.12), Term(DEPTH, ONE, 0.2, hidden=True)]
        terms += [Term(LEFT_OUT, USUAL, 0.3, hidden=True), Term(DEPTH, USUAL, 0.4, hidden=True)]
        terms += [Term(LEFT_OUT, at, 0.2, hidden=True) for at in bends]
        terms += [Term(DEPTH, at, 0.1, hidden=True) for at in leading]
    return terms


def _drop_echoes(variables: Variables, rows: Rows, keep: str) -> list[str]:
    by_pair = variables.by_pair | {name: variables.pair_means(name) for name in variables.by_offer}
    echoes = [
        n
        for n, values in by_pair.items()
        if n != keep and echoes_clicks(values, rows, variables.choices.query)
    ]
    for name in echoes:
        (variables.by_pair if name in variables.by_pair else variables.by_offer).pop(name)
    return echoes


def _keep_the_best(
    variables: Variables, rows: Rows, always: list[str]
) -> tuple[list[str], list[tuple[str, str]]]:
    levels = variables.by_pair, variables.by_request, variables.by_offer
    if not (names := [name for level in levels for name in level]):
        return [], []
    some = slice(0, len(rows.pair), 1 + len(rows.pair) // _ROWS_SCREENED)
    some = (
        np.arange(len(rows.pair))
        if some.step == 1
        else np.flatnonzero(variables.choices.request[: len(rows.pair)] % some.step == 0)
    )
    shown = np.column_stack([variables.as_shown(name)[some] for name in names]).astype(float)
    kept, products = select(shown, Rows(*(part[some] for part in rows)), np.isin(names, always))
    used = [names[index] for index in kept]
    for level in levels:
        for name in set(level) - set(used):
            del level[name]
    return used, [(names[first], names[second]) for first, second in products]


def _logged(variables: Variables) -> Preference:
    """With every offer's score known, only who was left out remains to be said."""
    choices, score = variables.choices, variables.as_shown(SCORE).astype(float)
    cut = np.minimum.reduceat(score, choices.pages.starts[:-1])
    cut[choices.random] = np.median(cut[~choices.random])
    usual = variables.by_pair[SCORE] if SCORE in variables.by_pair else variables.pair_means(SCORE)
    return Preference(
        score, cut, np.resize(usual, choices.units).astype(float), np.zeros(choices.units, bool), 0.3
    )


def _with_page_scores(preference: Preference, logged: np.ndarray) -> Preference:
    """The logged scores take the place of the ranks', on their scale."""
    known, score = np.isfinite(preference.score) & np.isfinite(logged), preference.score.copy()
    _, place, counts = np.unique(logged[known], return_inverse=True, return_counts=True)
    ordered = np.sort(
        score[known] + np.random.default_rng(0).normal(0, 0.1, known.sum())
    )  # ranks come in steps
    score[known] = ordered[counts.cumsum() - 1 - counts // 2][place]
    return preference._replace(score=score)


def _page_means(
    variables: Variables, preference: Preference, means: Columns, knowledge: Knowledge
) -> Columns:
    """By request: how high each score lies on its page (Mundlak, 1978). Pages differ in what it takes to get on."""
    choices, found = variables.choices, {}
    if knowledge == "scores":
        for name in means:
            keys, values, _ = variables.by_offer[name]
            sums, counts = (
                np.bincount(keys // choices.pairs, v, len(choices.requests)) for v in (values, None)
            )
            found[f"page's {name}"] = sums / np.maximum(counts, 1)
        return found
    rows = {name: variables.as_shown(name) - usual[choices.pages.shown] for name, usual in means.items()}
    rows |= {"own score": np.nan_to_num(preference.score)} if knowledge == "page scores" else {}
    for name, values in rows.items() if choices.lengths.max() > 1 and choices.whole else ():
        mean = np.bincount(choices.request, values) / np.diff(choices.pages.starts)
        found[f"page's {name}"] = mean - mean[~choices.random].mean()
    return found


def _leaning(
    variables: Variables, preference: Preference, means: Columns, knowledge: Knowledge
) -> tuple[np.ndarray, float]:
    """How the incumbent's score moves with each variable by offer, and the spread that they leave.

    It is a probit of being shown, on some of the requests.
    """
    choices, spread, requests = variables.choices, preference.spread, variables.choices.requests
    if knowledge in ("scores", "nothing") or not means or not choices.whole:
        return np.array([float(name == SCORE and knowledge == "scores") for name in means]), spread
    some = np.flatnonzero(~choices.random)[:: 1 + choices.widths.sum() // _OFFERS_SCREENED]
    place, which = stretches(requests["first"][some], requests["end"][some])
    request, pair = some[which], choices.offers[place]
    shown = np.isin(
        request * choices.pairs + pair, choices.request * np.int64(choices.pairs) + choices.pages.shown
    )
    margin = (
        preference.usual[pair + requests["group"][request] * choices.stride] - preference.cut[request]
    ) / spread
    surplus = np.column_stack(
        [variables.at(name, request, pair) - usual[pair] for name, usual in means.items()]
    )
    weights, scale = np.zeros(len(means)), 1.0
    for _ in range(8):
        index = (margin * scale + surplus @ weights).clip(-5, 5)
        chance, density = ndtr(index), np.exp(-(index**2) / 2) / np.sqrt(2 * np.pi)
        weighted = surplus.T * (density / (chance * (1 - chance)))
        weights += np.linalg.solve(
            (weighted * density) @ surplus + np.eye(len(means)), weighted @ (shown - chance) - weights
        )
        scale = min(np.sqrt(1 + np.var(surplus @ weights)), 4.0)
    return weights * spread / scale, float(spread / scale)


def _vectors(choices: Choices, features: list[np.ndarray]) -> np.ndarray:
    """What a returning user may have a taste for: anything, and the item features' principal components."""
    if not 1 < len(np.unique(choices.requests["user"])) < len(choices.requests) / 1.2:
        return np.zeros((choices.pairs, 0), np.float32)
    columns = [np.ones((choices.pairs, 1))]
    if features:
        matrix = np.column_stack(features).astype(float)
        matrix -= matrix[choices.pages.shown].mean(axis=0)
        variances, axes = np.linalg.eigh(matrix.T @ matrix / len(matrix))
        columns.append(matrix @ axes[:, -_TASTES:] / np.sqrt(max(variances[-_TASTES:].sum(), 1e-9)))
    return np.hstack(columns).astype(np.float32)


def _matrix(columns: Columns, rows: int) -> np.ndarray:
    return np.ascontiguousarray(np.array(list(columns.values()), np.float32).reshape(len(columns), rows).T)
