"""All that is learned from a log, apart from the assumptions that a study adds."""

from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.choice import fit_model
from slatelab.clicks.fitting.forecast import examination_curve, forecast
from slatelab.clicks.fitting.posterior import Parameters
from slatelab.clicks.fitting.solver import Solution
from slatelab.clicks.fitting.split import split_of
from slatelab.engine.random import generator
from slatelab.logs.log import Log
from slatelab.worlds.log.money import Money
from slatelab.worlds.log.segments import Segments

CLICKS_THAT_SUPPORT = 2  # a pair is supported where an average one would have earned this many
_UNSEEN_ERROR = 0.4  # the standard error of the log odds that pairs never shown have in common
_PAIRS_KEPT = 4_000_000  # over all the draws that are kept


class Draw(NamedTuple):
    parameters: Parameters
    boost: np.ndarray  # by segment: multiplies attraction
    per_click: np.ndarray  # (pairs, money metrics)


class FittedLog:
    """`train` and `held_out` are the log's two parts. Their pairs, in `split`, are the candidates."""

    def __init__(
        self,
        train: Log,
        held_out: Log,
        model: str,
        listed: tuple[np.ndarray, np.ndarray] | None = None,
        solution: Solution | None = None,
    ) -> None:
        self.train, self.held_out, self.chosen = train, held_out, model == "auto"
        self.split = split = split_of(train, held_out, listed)
        self.starts = split.starts
        self.posterior = fit_model(model, split, solution)
        self.separation = split.separation()
        self.segments = Segments.of(train, held_out, self.posterior.best, split.train)
        self.money = Money.of(train, split)

        curve = examination_curve(self.posterior.best, split.train)
        self.examination = np.maximum(curve / curve.max(), 1e-9)
        clicks, trials = split.train.by_position.by_pair(self.examination)
        self.unsupported = trials * clicks.sum() / trials.sum() < CLICKS_THAT_SUPPORT
        self.unseen = trials == 0
        self.unseen[split.held_out.pair] = False
        self.on_offer = ~np.isin(split.query, split.query[split.listed])  # a query with no list offers all
        self.on_offer[split.listed] = True
        self._draws: dict[tuple[int | str, ...], Draw] = {}

    def draw(self, *names: int | str) -> Draw:
        """One joint draw from the posterior. Several runs share it, so the last few are kept."""
        if (known := self._draws.get(names)) is None:
            rng, (clicks, attraction) = generator(*names, "log world"), self.posterior.draw(*names)
            odds = np.exp(_UNSEEN_ERROR * rng.normal() * self.unseen)
            attraction = attraction * odds / (1 + attraction * (odds - 1))
            known = Draw(Parameters(clicks, attraction), self.segments.draw(rng), self.money.draw(rng))
            kept = min(max(_PAIRS_KEPT // len(attraction), 8), 256)
            self._draws = dict([*self._draws.items(), (names, known)][-kept:])
        return known

    def expected_clicks(self, draw: Draw | None = None) -> np.ndarray:
        """The chance of a click on each held-out row, in this draw or in the best fit."""
        parameters, boost = (
            (draw.parameters, draw.boost) if draw else (self.posterior.best, self.segments.boost)
        )
        return forecast(parameters, self.split.held_out, boost[self.segments.held_out]).chance
