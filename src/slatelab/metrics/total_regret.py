"""Expected regret, summed over a run."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Page, Policy, Visit, WorldState
from slatelab.engine.loop import Tally
from slatelab.errors import InputError
from slatelab.metrics.contract import MetricSettings, Reading
from slatelab.worlds.contract import Measures, Metric
from slatelab.worlds.slates.stage import SlateStage

STEPS, CURVE = "regret_steps", "regret_curve"  # among a run's details
_STEPS_PER_DECADE = 10
_SO_FAR = np.dtype([("regret", "f8"), ("visits", "i8"), ("step", "i8")])


class Regret(NamedTuple):
    best: np.ndarray  # expected clicks, by request or else by user; or one number
    steps: np.ndarray  # rising counts of visits
    curve: np.ndarray  # the regret after each
    daily: np.ndarray
    so_far: np.ndarray  # one _SO_FAR record

    def observe(self, policy: Policy, visit: Visit, page: Page) -> None:
        so_far, case = self.so_far[0], visit.request if visit.request >= 0 else visit.user
        regret = self.best[min(case, len(self.best) - 1)]
        for slot in range(len(page.slate)):
            regret -= page.attention[slot] * page.attraction[slot]
        regret *= abs(regret) > 1e-12  # the same terms in another order
        self.daily[visit.day] += regret
        so_far["regret"] += regret
        so_far["visits"] += 1
        self.curve[so_far["step"]] = so_far["regret"]
        so_far["step"] += so_far["visits"] == self.steps[so_far["step"]]


class TotalRegretSettings(MetricSettings):
    """The clicks expected of the best slates, less those expected of the slates shown."""

    meaning = Metric("total regret", higher_is_better=False)

    def observer(self, stage: SlateStage, world: WorldState, tally: Tally) -> Regret:
        if not stage.static:
            raise InputError(
                "regret needs a best slate that lasts, which there is not where users or items change, are "
                "consumed, or stop by a document's grade"
            )
        visits, best = stage.most_visits, stage.parts.best_by_request
        powers = np.arange(0, np.log10(visits), 1 / _STEPS_PER_DECADE)
        steps = np.unique(np.append(np.round(10**powers), visits)).astype(np.int64)
        sums = np.zeros(len(steps)), np.zeros(stage.briefing.days), np.zeros(1, _SO_FAR)
        return Regret(best if len(best) else np.array([stage.best_clicks]), steps, *sums)

    def read(self, stage: SlateStage, observer: Regret, measures: Measures) -> Reading:
        total, visits, step = observer.so_far.item(0)
        observer.curve[step:] = total
        if len(stage.parts.best_by_request):  # free of the luck of which requests came
            measures.overall["regret"] = total / max(visits, 1)
            measures.daily["regret"] = observer.daily / np.maximum(measures.daily["visits"], 1)
        return Reading(total, observer.daily, {STEPS: observer.steps, CURVE: observer.curve})


SETTINGS = TotalRegretSettings
