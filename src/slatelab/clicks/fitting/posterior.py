"""A fitted click model: its best estimate, and joint draws of all of its parameters."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from slatelab.clicks.fitting.marginals import posterior_moments, sample
from slatelab.clicks.fitting.objective import Objective
from slatelab.clicks.fitting.pages import Pages
from slatelab.clicks.fitting.solver import settle, solve
from slatelab.clicks.state import ClickModel
from slatelab.engine.random import generator, root_key
from slatelab.settings import kinds
from slatelab.stats.threads import one_thread

_PROBES = 24


class Parameters(NamedTuple):
    """One value for every parameter."""

    clicks: ClickModel
    attraction: np.ndarray  # by pair


class Posterior:
    """The shared parameters and the prior are about normal. Given those, each pair is drawn on its own."""

    @one_thread()
    def __init__(self, model: str, pages: Pages, features: np.ndarray) -> None:
        self.model, self.pages, self.features = model, pages, features
        self.solution, self.moments = solve(self.objective)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "objective"}

    @cached_property
    @one_thread()
    def objective(self) -> Objective:
        settings: Any = kinds("slatelab.clicks")[self.model]
        return Objective(settings.family(self.pages), self.features)

    @property
    def named(self) -> dict[str, float]:
        return self.objective.family.named(self.solution.parameters[: self.objective.shared])

    @property
    def notes(self) -> list[str]:
        """What went wrong in the fit, if anything."""
        notes = []
        if contradicting := self.objective.family.contradicting_pages:
            notes.append(
                f"{contradicting:,} of {len(self.pages):,} pages have several clicks, which the {self.model} "
                "model rules out. Only their first click was fitted."
            )
        if not self.solution.converged:
            notes.append(
                f"The {self.model} fit had not converged after {self.solution.iterations} iterations."
            )
        return notes

    @property
    def best(self) -> Parameters:
        return self._parameters(self.solution.parameters, self.moments.mean)

    @cached_property
    @one_thread()
    def normal(self) -> tuple[np.ndarray, np.ndarray]:
        """The parameters' mean, and S with S S' their covariance.

        The solver's curvature is approximate. It is measured afresh, one standard error out, in the
        directions in which parameters can most nearly stand in for each other.
        """
        objective, parameters = self.objective, self.solution.parameters
        point, peak = settle(objective, parameters, self.solution.point)
        scale = np.sqrt(peak.information.diagonal())
        values, vectors = np.linalg.eigh(peak.information / np.outer(scale, scale))
        axes = vectors / np.sqrt(np.maximum(np.abs(values), 1e-12)) / scale[:, None]
        probed = axes[:, : len(values) if objective.family.coupled else _PROBES]
        falls = []
        for axis in probed.T:
            length = min(1.0, 0.2 / np.abs(axis).max())
            moved = settle(objective, parameters + length * axis, point)[1]
            falls.append((peak.gradient - moved.gradient) @ probed / length)
        values, vectors = np.linalg.eigh((np.array(falls) + np.array(falls).T) / 2)
        axes[:, : len(values)] = probed @ vectors / np.sqrt(np.maximum(np.abs(values), 1e-9))
        # No direction is less certain than it was before the log was read.
        values, vectors = np.linalg.eigh(axes.T @ objective.prior_precision @ axes)
        spread = axes @ vectors / np.sqrt(np.maximum(values, 1))
        return parameters + spread @ np.clip(peak.gradient @ spread, -1, 1), spread

    @one_thread()
    def draw(self, *names: int | str, pairs: bool = True) -> Parameters:
        """The draw with this name. Without `pairs`, they keep their best values, and the log is not read."""
        objective, (peak, spread), shared = self.objective, self.normal, self.objective.shared
        shift = spread @ generator(*names, "shared").standard_normal(len(peak))
        error = np.linalg.norm(spread[:shared], axis=1)
        parameters = peak + shift
        parameters[:shared] = objective.family.displace(peak[:shared], shift[:shared], error)
        if not pairs:
            return self._parameters(parameters, self.moments.mean)
        point, prior = self.solution.point, objective.prior(parameters)
        if objective.family.coupled:
            point = settle(objective, parameters, point)[0]
        else:
            evidence = objective.family.evidence(parameters[:shared], point)
            point = posterior_moments(evidence, point, prior).mean
        evidence = objective.family.evidence(parameters[:shared], point)
        units = sample(evidence, point, prior, root_key(*names, "pairs"))
        return self._parameters(parameters, units)

    def _parameters(self, parameters: np.ndarray, units: np.ndarray) -> Parameters:
        clicks = self.objective.family.state(parameters[: self.objective.shared], units)
        return Parameters(clicks, units[: self.pages.pairs])
