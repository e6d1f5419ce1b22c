"""Which terms attraction has on this log, and the variables that they are made of."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slatelab.engine.tables import Columns
from slatelab.worlds.log.model import incumbent
from slatelab.worlds.log.model.incumbent import SCORE, Knowledge
from slatelab.worlds.log.model.offers import LEFT_OUT, ONE, OWN_VARIABLES, SHOWN, USUAL, Design
from slatelab.worlds.log.model.preference import Preference, infer
from slatelab.worlds.log.model.screening import Rows, click_surplus, echoes_clicks, select
from slatelab.worlds.log.model.tastes import item_vectors
from slatelab.worlds.log.model.terms import Term, selection_terms
from slatelab.worlds.log.model.variables import LEVEL, Variables, normal_scores

_ROWS_SCREENED = 300_000
_LEADING = 6
_CLOSE = 0.6  # a correlation within pages
_SURPLUS = "clicks on the incumbent's pages"


class Given(NamedTuple):
    """What is known of a log beside its variables."""

    rows: Rows
    rankers: list[str]  # the variables that are their scores
    item_features: list[str]
    page_scores: np.ndarray | None  # by row
    impersonal: bool
    narrowed: bool  # requests may have had fewer candidates than are known
    first_showings: Columns  # by pair: how an incumbent that changed had first treated it


@dataclass(frozen=True)
class Specification:
    design: Design
    terms: list[Term]
    score: np.ndarray  # by row: the incumbent's
    knowledge: Knowledge
    used: list[str]  # the features and rankers that attraction follows
    echoes: list[str]  # those left out, as made from the fitted clicks


def specify(variables: Variables, given: Given) -> Specification:
    choices = variables.choices
    knowledge = incumbent.knowledge_of(variables, given.page_scores, given.impersonal)
    beside = ThreadPoolExecutor(1)
    vectors = beside.submit(
        item_vectors,
        choices,
        given.rows,
        [variables.by_pair[name] for name in given.item_features if name in variables.by_pair],
    )
    beside.shutdown(wait=False)
    echoes = _drop_echoes(variables, given.rows, keep=SCORE if knowledge == "scores" else "")
    variables.split_by_query(name for name in variables.by_pair if name not in (SCORE, *given.rankers))
    used, products = _keep_the_best(variables, given.rows, [SCORE, *given.rankers])
    leading = [
        name for name in (SCORE, *given.rankers, *used) if name in used and name not in variables.by_request
    ]
    leading, varying = list(dict.fromkeys(leading))[:_LEADING], list(variables.by_offer)
    bends = [variables.add_bend(name) for name in given.rankers if name in leading]
    close = [name for name in given.rankers if knowledge == "scores" and _is_close(variables, name)]
    if close and SCORE in variables.by_offer:
        variables.add_ranks(SCORE)
    means = {name: variables.pair_means(name) for name in variables.by_offer}

    if knowledge == "scores":
        preference, of_page = incumbent.logged_preference(variables), {}
        levels = {LEVEL + n: variables.request_means(n) for n in varying if n not in given.rankers}
        leaning, spread = np.array([float(name == SCORE) for name in means]), preference.spread
    else:
        variables.by_pair |= {f"mean {name}": means[name] for name in varying}
        preference = infer(choices, _matrix(variables.by_pair, choices.pairs))
        variables.by_pair |= given.first_showings
        leaning, spread = incumbent.leaning_of(variables, preference, means)
        by_row = {name: variables.as_shown(name) - means[name][choices.pages.shown] for name in varying}
        if knowledge == "page scores" and given.page_scores is not None:
            preference = incumbent.with_page_scores(preference, given.page_scores, choices)
            by_row["own score"] = normal_scores(given.page_scores)
        of_page, levels = incumbent.page_means(choices, by_row), {}
    variables.by_request |= of_page | levels
    if choices.query.max():
        asked = np.log1p(np.bincount(choices.requests["query"], choices.visits, choices.query.max() + 1))
        variables.by_pair["traffic of the query"] = (asked[choices.query] - asked[choices.query].mean()) / 3

    if hidden := knowledge in ("unknown", "page scores"):
        own = ~choices.random[given.rows.request]
        variables.by_pair[_SURPLUS] = click_surplus(given.rows, own, choices.query)

    names = [*variables.by_pair, *variables.by_request, *variables.by_offer]
    at = {name: OWN_VARIABLES + index for index, name in enumerate(names)}
    assert len(at) == len(names)
    terms = selection_terms(
        knowledge,
        [at[n] for n in leading],
        [at[n] for n in bends],
        bool(given.first_showings),
        given.narrowed,
        bool(choices.random.any()),
    )
    spreads = dict.fromkeys(bends, 0.1) | dict.fromkeys(of_page | levels, 0.3)
    terms += [
        Term(at[name], SHOWN if name in of_page else ONE, spreads.get(name, 0.5))
        for name in names
        if name != _SURPLUS
    ]
    terms += [Term(at[first], at[second], 0.2) for first, second in products]
    # A close rival's lift lies in its small difference from the incumbent, which a wrong form would swamp.
    pairs = {(SCORE, other) for other in (SCORE, LEVEL + SCORE) if close}
    pairs |= {(name, other) for name in close for other in (name, SCORE, LEVEL + SCORE)}
    terms += [Term(at[first], at[second], 0.3) for first, second in sorted(pairs) if second in at]
    if hidden:  # an item may do well because it was shown to just the right visitors
        terms.append(Term(at[_SURPLUS], LEFT_OUT, 0.5 * preference.spread, -0.2 * preference.spread))
    if knowledge == "unknown":  # a rank understates a score that is far out, as a ranker's may then be
        terms += [Term(at[name], SHOWN, 0.5, hidden=True) for name in bends if name in means]

    typical = float(preference.usual[choices.unit].mean())
    design = Design(
        choices.stride,
        _matrix(variables.by_pair, choices.pairs),
        _matrix(variables.by_request, len(choices.requests)),
        variables.listed(),
        np.array([at[name] for name in of_page], np.uint32),
        _foreseen(variables, of_page, preference._replace(usual=preference.usual - typical), varying, at),
        np.array([term[:2] for term in terms], np.uint32),
        np.ascontiguousarray(choices.requests["user"]),
        vectors.result(),
        preference.usual,
        typical,
        preference.usual - np.resize(_matrix(means, choices.pairs) @ leaning, choices.units),
        preference.unseen,
        leaning,
        spread,
        preference.cut,
    )
    return Specification(
        design,
        terms,
        preference.score,
        knowledge,
        [n for n in used if not n.startswith(LEVEL)],
        echoes,
    )


def _is_close(variables: Variables, ranker: str) -> bool:
    """Whether it orders the items of the incumbent's pages much as the incumbent does."""
    if ranker not in variables.by_offer | variables.by_pair:
        return False
    ours, theirs = (variables.choices.within_pages(variables.as_shown(name)) for name in (ranker, SCORE))
    return bool(ours @ theirs > _CLOSE * np.sqrt((ours @ ours) * (theirs @ theirs)))


def _drop_echoes(variables: Variables, rows: Rows, keep: str) -> list[str]:
    by_pair = variables.by_pair | {name: variables.pair_means(name) for name in variables.by_offer}
    by_pair.pop(keep, None)
    echoes = [name for name in by_pair if echoes_clicks(by_pair[name], rows, variables.choices.query)]
    variables.drop(echoes)
    return echoes


def _keep_the_best(
    variables: Variables, rows: Rows, always: list[str]
) -> tuple[list[str], list[tuple[str, str]]]:
    if not (names := [*variables.by_pair, *variables.by_request, *variables.by_offer]):
        return [], []
    rows = Rows(*(part[rows.request % (1 + len(rows.pair) // _ROWS_SCREENED) == 0] for part in rows))
    shown = np.column_stack([variables.at(name, rows.request, rows.pair) for name in names]).astype(float)
    kept, products = select(shown, rows, np.isin(names, always))
    used = [names[index] for index in kept]
    variables.drop(set(names) - set(used))
    return used, [(names[first], names[second]) for first, second in products]


def _foreseen(
    variables: Variables, of_page: Columns, preference: Preference, varying: list[str], at: dict[str, int]
) -> np.ndarray:
    """As in `Design`."""
    choices, foreseen = variables.choices, np.zeros((len(of_page), OWN_VARIABLES + len(at)))
    if of_page:
        known = np.flatnonzero(np.isfinite(preference.score))
        known, others = (
            known[:: 1 + len(known) // _ROWS_SCREENED],
            [*varying, *(f"mean {n}" for n in varying)],
        )
        request, pair = choices.request[known], choices.pages.shown[known]
        shown = [np.ones(len(known)), preference.usual[choices.unit[known]]]
        shown += [variables.at(name, request, pair) for name in others]
        weights = np.linalg.lstsq(np.column_stack(shown), _matrix(of_page, len(choices.requests))[request])[0]
        foreseen[:, [ONE, USUAL, *(at[name] for name in others)]] = weights.T
    return foreseen


def _matrix(columns: Columns, rows: int) -> np.ndarray:
    return np.ascontiguousarray(np.array(list(columns.values()), np.float32).reshape(len(columns), rows).T)
