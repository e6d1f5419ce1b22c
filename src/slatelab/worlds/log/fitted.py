"""All that is learned from a log, apart from the assumptions that a study adds."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.features import is_steady, logger_features
from slatelab.engine.random import generator
from slatelab.engine.tables import Columns
from slatelab.logs.personalisation import personalisation
from slatelab.logs.randomisation import propensities_ignore_visitor
from slatelab.logs.score_codes import coded, scores_at
from slatelab.worlds.log.calibration import Forecasts
from slatelab.worlds.log.evidence import Evidence
from slatelab.worlds.log.model.browsing import Browsing
from slatelab.worlds.log.model.effects import Nested, Variance
from slatelab.worlds.log.model.memorising import memorised
from slatelab.worlds.log.model.offers import Effects
from slatelab.worlds.log.model.parameters import Parameters, Shape
from slatelab.worlds.log.model.posterior import Posterior
from slatelab.worlds.log.model.screening import Rows
from slatelab.worlds.log.model.specification import Given, specify
from slatelab.worlds.log.model.unknowns import Unknowns
from slatelab.worlds.log.model.variables import Variables
from slatelab.worlds.log.money import Money

CLICKS_THAT_SUPPORT = 2  # a pair is supported where an average one would have earned this many
_NUMBERS_KEPT = 40_000_000  # over all the draws that are kept


class Draw(NamedTuple):
    effects: Effects
    clicks: Browsing
    per_click: np.ndarray  # (pairs, money metrics)


class FittedLog:
    def __init__(
        self,
        evidence: Evidence,
        model: str,
        rankers: Sequence[Path] = (),
        impersonal: bool = False,
        narrowed: bool = False,
    ) -> None:
        """The last three are as in `Given`, but that `rankers` are files."""
        self.evidence, self.model, train, split = evidence, model, evidence.train, evidence.split
        if model not in ("auto", "pbm", "trust"):
            split.train.require_whole()
        self.contradicted = impersonal and personalisation(evidence.log) == "personal"
        stated = impersonal and not self.contradicted
        self.impersonal = stated or evidence.all_random or propensities_ignore_visitor(evidence.log)
        variables, names = _variables(evidence, rankers)
        rows, self.notes = _rows(evidence), variables.notes
        self.personal_rankers = [file for file, name in names.items() if name in variables.by_offer]
        signs = {
            name: memorised(variables, names[name], rows, train.rows, narrowed)
            for name in self.personal_rankers
        }
        self.memorised = {name: sign for name, sign in signs.items() if sign}
        known = evidence.log.score, self.impersonal, narrowed, _first_showings(evidence)
        fitted, items = Rows(*(part[: train.rows] for part in rows)), list(evidence.tables.encoded("item")[0])
        self.specification = specification = specify(
            variables, Given(fitted, list(names.values()), items, *known)
        )
        parameters = Parameters(specification.terms, model, split.train.whole, _shape(evidence))
        columns = np.column_stack(
            [parameters.periods.start + evidence.period, parameters.groups.start + evidence.segments.group]
        )
        observed = evidence.observed(specification.score, columns)
        pages, held_out = map(observed.take, np.split(observed.request, [train.pages]))
        pages = pages if train.impressions is None else pages.one_by_one()
        self.posterior = Posterior(Unknowns(specification, parameters, _units(evidence), columns), pages)
        self.forecasts = Forecasts.of(self.posterior, held_out, evidence)
        self.separation, self.money = split.separation(), Money.of(train, split)
        self.examination = self.posterior.examination
        clicks, trials = split.train.by_position.by_pair(self.examination)
        self.unsupported = trials * clicks.sum() / trials.sum() < CLICKS_THAT_SUPPORT
        self._draws: dict[tuple[int | str, ...], Draw] = {}

    @cached_property
    def unseen(self) -> np.ndarray:
        """By pair: no page showed it."""
        choices = self.evidence.choices
        return np.bincount(choices.pages.shown, minlength=choices.pairs) == 0

    def draw(self, *names: int | str) -> Draw:
        """One joint draw from the posterior. Several runs share it, so the last few are kept."""
        if (known := self._draws.get(names)) is None:
            rng = generator(*names, "log world")
            effects, clicks = self.posterior.draw(rng, *self.forecasts.drift)
            known = Draw(effects, clicks, self.money.draw(rng))
            kept = min(max(_NUMBERS_KEPT // sum(part.size for part in effects), 16), 256)
            self._draws = dict([*self._draws.items(), (names, known)][-kept:])
        return known


def _variables(evidence: Evidence, rankers: Sequence[Path]) -> tuple[Variables, dict[Path, str]]:
    """Also the name of each ranker's variable."""
    variables, names = Variables(evidence.choices), {}
    variables.add_features(evidence.tables)
    for number, path in enumerate(rankers):
        names[path] = f"the scores in {path.name}" + "'" * sum(
            other.name == path.name for other in rankers[:number]
        )
        if not (scores := scores_at(path)).learned_from:
            variables.add_ranker(names[path], coded(scores, evidence.tables), evidence.tables)
    return variables, names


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
