"""All that is learned from a log, apart from the assumptions that a study adds."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.features import is_steady, logger_features
from slatelab.engine.random import generator
from slatelab.engine.tables import Columns
from slatelab.logs.personalisation import personalisation
from slatelab.logs.randomisation import propensities_ignore_visitor
from slatelab.logs.score_codes import coded, scores_at
from slatelab.stats.threads import one_thread
from slatelab.worlds.log.calibration import Forecasts
from slatelab.worlds.log.evidence import Evidence
from slatelab.worlds.log.model.browsing import Browsing
from slatelab.worlds.log.model.effects import Nested, Variance
from slatelab.worlds.log.model.incumbent import unnamed_scores
from slatelab.worlds.log.model.likelihood import Observed
from slatelab.worlds.log.model.memorising import memorised
from slatelab.worlds.log.model.offers import Effects
from slatelab.worlds.log.model.parameters import Parameters, Shape
from slatelab.worlds.log.model.posterior import Posterior
from slatelab.worlds.log.model.rankers import add_ranker, drop_ranker
from slatelab.worlds.log.model.screening import Rows
from slatelab.worlds.log.model.specification import Given, Specification, specify
from slatelab.worlds.log.model.unknowns import Unknowns
from slatelab.worlds.log.model.variables import Variables
from slatelab.worlds.log.money import Money
from slatelab.worlds.slates.orders import Spending

CLICKS_THAT_SUPPORT = 2  # a pair is supported where an average one would have earned this many
_NUMBERS_KEPT = 40_000_000  # over all the draws that are kept


class Draw(NamedTuple):
    effects: Effects
    clicks: Browsing
    spending: Spending


class Stated(NamedTuple):
    """What a study says of its log."""

    impersonal: bool = False
    narrowed: bool = False  # as in `Given`
    trusted: tuple[str, ...] = ()  # the names of files whose scores owe nothing to its clicks
    columns: tuple[tuple[str, str], ...] = ()  # our names and its own, which those files may use too


class FittedLog:
    @one_thread()
    def __init__(self, evidence: Evidence, model: str, rankers: Sequence[Path], stated: Stated) -> None:
        self.evidence, self.model, train, split = evidence, model, evidence.train, evidence.split
        if model not in ("auto", "pbm", "trust"):
            split.train.require_whole()
        self.contradicted = stated.impersonal and personalisation(evidence.log) == "personal"
        self.impersonal = (
            (stated.impersonal and not self.contradicted)
            or evidence.all_random
            or propensities_ignore_visitor(evidence.log)
        )
        variables, names = _variables(evidence, rankers, stated)
        self.memorised = _memorised(evidence, variables, names, stated)
        for path in self.memorised:
            drop_ranker(variables, names[path])
        self.unfinished = [path for path, name in names.items() if name in variables.unfinished]
        self.personal_rankers = [path for path, name in names.items() if name in variables.by_offer]
        rows = Rows(*(part[: train.rows] for part in _rows(evidence)))
        given = Given(
            rows,
            [name for name in names.values() if name not in variables.rerankers],
            list(evidence.tables.encoded("item")[0]),
            evidence.log.score,
            self.impersonal,
            stated.narrowed,
            _first_showings(evidence),
        )
        self.specification, self.notes = specify(variables, given), variables.notes
        self.pages, self.posterior, self.forecasts = _fit(evidence, self.specification, model)
        self.separation, self.money = split.separation(), Money.of(evidence)
        self.examination = self.posterior.examination
        clicks, trials = split.train.by_position.by_pair(self.examination)
        self.unsupported = trials * clicks.sum() / trials.sum() < CLICKS_THAT_SUPPORT
        self._draws: dict[tuple[int | str, ...], Draw] = {}

    def draw(self, *names: int | str) -> Draw:
        """One joint draw from the posterior. Several runs share it, so the last few are kept."""
        if (known := self._draws.get(names)) is None:
            rng = generator(*names, "log world")
            effects, clicks = self.posterior.draw(rng, *self.forecasts.drift)
            known = Draw(effects, clicks, self.money.draw(rng))
            kept = min(
                max(_NUMBERS_KEPT // sum(part.size for part in (*effects, *known.spending[:3])), 16), 256
            )
            self._draws = dict([*self._draws.items(), (names, known)][-kept:])
        return known


def _variables(
    evidence: Evidence, rankers: Sequence[Path], stated: Stated
) -> tuple[Variables, dict[Path, str]]:
    """Also the name of each ranker's variable."""
    variables, names = Variables(evidence.choices), {}
    variables.add_features(evidence.tables)
    for name in unnamed_scores(variables, evidence.tables.features):
        variables.notes.append(
            f"The pages are in the order of {name}. If that is the incumbent's score, give it as score under "
            "world.columns: intervals then narrow, and rules can move any candidate."
        )
    for number, path in enumerate(rankers):
        names[path] = f"the scores in {path.name}" + "'" * sum(
            other.name == path.name for other in rankers[:number]
        )
        if not (scores := scores_at(path, stated.columns)).learned_from:
            add_ranker(variables, names[path], coded(scores, evidence.tables), evidence.tables)
    return variables, names


def _memorised(
    evidence: Evidence, variables: Variables, names: dict[Path, str], stated: Stated
) -> dict[Path, str]:
    """The rankers that seem trained on the log's clicks, each with the sign of that."""
    signs = {
        path: memorised(variables, name, _rows(evidence), evidence.train.rows, stated.narrowed)
        for path, name in names.items()
        if name in variables.by_offer and path.name not in stated.trusted
    }
    return {path: sign for path, sign in signs.items() if sign}


def _fit(
    evidence: Evidence, specification: Specification, model: str
) -> tuple[Observed, Posterior, Forecasts]:
    has_random = evidence.all_random or evidence.choices.random[: evidence.train.pages].any()
    has_users = specification.design.vectors.shape[1] > 0
    unchecked = has_users and specification.knowledge == "nothing" and not has_random
    parameters = Parameters(specification.terms, model, evidence.split.train.whole, _shape(evidence))
    columns = np.column_stack(
        [parameters.periods.start + evidence.period, parameters.groups.start + evidence.segments.group]
    )
    observed = evidence.observed(specification.score, columns)
    pages, held_out = map(observed.take, np.split(observed.request, [evidence.train.pages]))
    pages = pages if evidence.train.impressions is None else pages.one_by_one()
    posterior = Posterior(Unknowns(specification, parameters, _units(evidence), columns), pages, unchecked)
    return observed, posterior, Forecasts.of(posterior, held_out, evidence)


def _rows(evidence: Evidence) -> Rows:
    choices, clicks = evidence.choices, evidence.log.click
    return Rows(
        choices.request, choices.pages.shown, choices.position, clicks, choices.weight[choices.request]
    )


def _first_showings(evidence: Evidence) -> Columns:
    """An incumbent that changed may have followed these very clicks. How it began owes nothing to them."""
    split, own = evidence.split, ~evidence.choices.random
    train, later = split.train.take(own[: len(split.train)]), split.held_out.take(own[len(split.train) :])
    if not len(train) or is_steady(train):
        return {}
    features = logger_features(train, later)
    return {"first height": features[:, 1], "first wait": features[:, 2] / 3}


def _shape(evidence: Evidence) -> Shape:
    pages = evidence.split.train
    clicks, shown = pages.by_position.by_cell(pages.slots)
    top = int(np.argmax(shown > 0))
    groups, periods = max(len(evidence.segments.names), 1), int(evidence.period.max()) + 1
    return Shape(pages.slots, top, groups, periods, min((clicks[top] + 0.5) / (shown[top] + 1), 0.9))


def _units(evidence: Evidence) -> Nested:
    """A unit's parents: its query, its item where items recur, and its pair where segments have their own."""
    split, choices = evidence.split, evidence.choices
    pair, several = np.arange(choices.units) % choices.pairs, bool(split.query.max())
    parents = [split.query[pair]] * several
    parents += [split.item[pair]] * (several and choices.pairs > 1.2 * len(np.unique(split.item)))
    parents += [pair] * bool(choices.stride)
    seen = np.flatnonzero(np.bincount(choices.unit[: evidence.train.rows]))
    return Nested(parents, seen, choices.units, Variance(0.15**2 if choices.stride else 0.45**2))
