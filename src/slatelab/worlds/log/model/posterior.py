"""The fitted model: forecasts, and joint draws of all of its parameters."""

import numpy as np

from slatelab.engine.random import generator
from slatelab.stats.bounded import bounded_normal
from slatelab.stats.threads import one_thread
from slatelab.worlds.log.model.likelihood import KNOWLEDGE, Observed, Scratch, forecast
from slatelab.worlds.log.model.solver import solve
from slatelab.worlds.log.model.unknowns import Unknowns, Values

_MISFIT = 0.04  # of each weight, and of the spread between units: no model has quite the right form
_UNCHECKED_MISFIT = 0.1  # where users' tastes are fitted, and no random page or other doubt covers them
_MOST_HIDDEN = 0.45  # for `Term.misfit`
_CLEAR = 2.0  # standard errors
_ROWS_LEVELLED = 30_000


class Posterior:
    @one_thread()
    def __init__(self, unknowns: Unknowns, pages: Observed, unchecked: bool = False) -> None:
        self._misfit = _UNCHECKED_MISFIT if unchecked else _MISFIT
        self.unknowns, self.peak = unknowns, solve(unknowns, pages)
        self._match_top(pages)
        own = np.flatnonzero(~pages.random) if not pages.random.all() else np.arange(len(pages.random))
        self.sample = pages.take(
            np.sort(
                generator("pages to level by").permutation(own)[
                    : 1 + _ROWS_LEVELLED * len(own) // len(pages.pair)
                ]
            )
        )
        self._expected = self._by_slot(self.forecast(self.sample)[0])
        self._clicks = self._expected * pages.weight[own].sum() / self.sample.weight.sum()

    @property
    def knowledge_range(self) -> np.ndarray:
        """The log odds that a unit of the incumbent's score adds to one item, give or take two errors."""
        return np.maximum(
            self.unknowns.shared[KNOWLEDGE] + np.array([-2, 2]) * self.unknowns.knowledge_error, 0
        )

    @property
    def examination(self) -> np.ndarray:
        """By position, on the incumbent's pages, over that of the most examined."""
        attraction = self._by_slot(self.forecast(self.sample)[1]).sum(axis=0)
        curve = self.unknowns.best.clicks.slots["examination"][0].copy()
        np.divide(self._expected.sum(axis=0), attraction, curve, where=attraction > 0)
        return np.maximum(curve / curve.max(), 1e-9)

    def forecast(self, pages: Observed, values: Values | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's chance of a click and its attraction, at these values or over the posterior."""
        point, (chances, attraction) = self.unknowns.point(values), np.empty((2, len(pages.pair)))
        forecast(pages, point, Scratch.of(point), chances, attraction)
        return chances, attraction

    @one_thread()
    def draw(self, rng: np.random.Generator, drift: float = 0.0, unsure: float = 0.0) -> Values:
        """Units move further with variance `drift`. Their spread is `unsure` by this share."""
        unknowns, (free, mean, covariance, *_) = self.unknowns, self.peak
        parameters, step = unknowns.parameters, np.zeros(len(free))
        step[free] = bounded_normal(mean, covariance, *unknowns.room(free), parameters.spike[free], rng)
        shared, kept = (
            unknowns.shared + step,
            max(1 + np.hypot(unsure, self._misfit) * rng.standard_normal(), 0.0),
        )
        weights = shared[1 : parameters.weights.stop]  # all but the level
        misfit = np.array([term.misfit for term in parameters.terms[1:]]) * min(unknowns.hidden, _MOST_HIDDEN)
        misfit += [term.plain_misfit for term in parameters.terms[1:]]
        weights[:] = kept * weights + np.hypot(misfit, self._misfit * weights) * rng.standard_normal(
            len(weights)
        )
        units = kept * unknowns.units.draw(step, rng)
        units += np.sqrt(drift) * rng.standard_normal(len(units)) if drift else 0
        satisfaction = unknowns.satisfaction.draw(rng) * free[parameters.habits.start]
        values = unknowns.values(
            shared, units, unknowns.left_out.draw(rng), unknowns.tastes.draw(rng), satisfaction
        )
        return self._levelled(values, rng)

    def _match_top(self, pages: Observed) -> None:
        """Corrects examination at the top, where the fit misses the clicks there.

        That alone is fixed in the fit. Where strong effects multiply, the logistic link saturates too soon,
        and the fit gains by raising examination everywhere else.
        """
        parameters, lengths = self.unknowns.parameters, np.diff(pages.starts)
        if parameters.in_order or parameters.shape.slots < 2:
            return
        cell = parameters.cell[np.repeat(parameters.curve_of[pages.group], lengths), pages.position]
        observed, expected = (
            np.bincount(cell, values * np.repeat(pages.weight, lengths), len(parameters.mean)) + 1e-9
            for values in (pages.click, self.forecast(pages)[0])
        )
        expected *= observed.sum() / expected.sum()
        is_missed = np.abs(observed - expected) > _CLEAR * np.sqrt(np.maximum(observed, expected))
        self.unknowns.shared += np.log(observed / expected).clip(-0.7, 0.7) * (is_missed & ~parameters.free)

    def _levelled(self, values: Values, rng: np.random.Generator) -> Values:
        """Brings back the log's clicks at each position, from which a normal draw strays if it goes far."""
        wanted = self._expected * np.exp(
            rng.standard_normal(self._expected.shape) / np.sqrt(self._clicks + 3)
        )
        top, (effects, clicks) = self.unknowns.parameters.shape.top, values
        chances, attraction = self.forecast(self.sample, values)
        room = 1 - np.average(attraction, weights=chances + 1e-300)
        shortfall = np.log((wanted[:, top].sum() + 1e-9) / (self._by_slot(chances)[:, top].sum() + 1e-9))
        effects.level[:] += np.clip(shortfall / max(room, 0.3), -2, 2)
        clicks.slots["examination"] *= (
            (wanted + 1e-9) / (self._by_slot(self.forecast(self.sample, values)[0]) + 1e-9)
        ).clip(0.5, 2)
        return values

    def _by_slot(self, chances: np.ndarray) -> np.ndarray:
        """The sample's expected clicks by curve and position."""
        pages, parameters, lengths = self.sample, self.unknowns.parameters, np.diff(self.sample.starts)
        slot = np.repeat(parameters.curve_of[pages.group], lengths) * parameters.shape.slots + pages.position
        sums = np.bincount(slot, chances * np.repeat(pages.weight, lengths), parameters.cell.size)
        return sums.reshape(parameters.cell.shape)
