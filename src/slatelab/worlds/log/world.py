"""The log world as a study sees it."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from scipy.special import expit

from slatelab.clicks.pbm import power_curve
from slatelab.engine.briefing import Briefing, PastTraffic
from slatelab.engine.random import root_key
from slatelab.logs.log import Log
from slatelab.settings import Assumption
from slatelab.stats.power import LogNoise
from slatelab.worlds.attraction import Traits
from slatelab.worlds.composed import SlateWorld
from slatelab.worlds.contract import USUAL_RUNS, Gauge, Metric
from slatelab.worlds.log.attraction import Fitted
from slatelab.worlds.log.calibration import check
from slatelab.worlds.log.cures import cure
from slatelab.worlds.log.describe import assumptions, notes, rests_on
from slatelab.worlds.log.loading import load_fitted
from slatelab.worlds.log.model.offers import Effects, Offers, pair_log_odds
from slatelab.worlds.log.money import amounts_of
from slatelab.worlds.log.noise import noise_in
from slatelab.worlds.log.options import LogOptions
from slatelab.worlds.log.support import cost_of_random_pages, distrusted, extrapolates, unsound
from slatelab.worlds.log.traffic import Traffic
from slatelab.worlds.slates.stage import METRICS, Parts, SlateStage
from slatelab.worlds.slates.survey import Survey
from slatelab.worlds.traffic import Requests

_FEWEST_RUNS = 64
_VISITS_PER_PAGE, _MOST_PAGES = 32, 100_000  # of the log, over all of a policy's runs


def metrics_with(money: tuple[str, ...]) -> dict[str, Metric]:
    unsupported = Metric("share of attention on little-known items", higher_is_better=False, bounds=(0, 1))
    return METRICS | {name: Metric(f"{name} per visit") for name in money} | {"unsupported": unsupported}


class LogWorld(SlateWorld):
    uncertain = True

    def __init__(self, settings: LogOptions, gauges: Mapping[str, Gauge]) -> None:
        self.settings, self.fitted = settings, load_fitted(settings)
        fitted, evidence = self.fitted, self.fitted.evidence
        self.traffic, self.tables = Traffic.of(evidence, settings), evidence.tables
        self.groups = tuple(("segment", name) for name in evidence.segments.names)
        self.calibration = check(fitted.forecasts, evidence, settings.tolerance)
        self.unsound, self.extrapolates = unsound(fitted, self.calibration, settings), extrapolates(fitted)
        self.distrusted = distrusted(fitted)
        self.withheld = fitted.separation.message if fitted.separation.confounded else None
        self.notes, self.random_pages = notes(fitted, settings), cost_of_random_pages(evidence)
        super().__init__(settings.dynamics, gauges, metrics_with(fitted.money.names))

        self.item_of = np.unique(evidence.split.item, return_inverse=True)[1].astype(np.int32)
        self.tilt = power_curve(len(fitted.examination), settings.clicks.extra_steepness)
        history = evidence.split.train.by_position.by_pair
        trials, tilted = history(fitted.examination)[1], history(fitted.examination * self.tilt)[1]
        usual = trials.sum() / tilted.sum()
        self.assumed = np.divide(trials, tilted, out=np.full(len(trials), usual), where=tilted > 0)
        self.assumed[fitted.unsupported] *= settings.unseen_quality
        if settings.clicks.extra_steepness:  # a factor above 1 moves into the curve, so that none is cut off
            excess = max((trials / np.maximum(tilted, 1e-9)).max(), usual)
            self.tilt, self.assumed = self.tilt * excess, self.assumed / excess
        scores = np.zeros(0) if evidence.log.score is None else evidence.log.score[self.traffic.rows]
        amounts = partial(amounts_of, evidence)
        self.past = PastTraffic(history, self.traffic.impressions, self.traffic.pages, scores, amounts)
        self.cases, self.real_per_day = (
            self.traffic.cases,
            max(self.traffic.logged_per_day, self.traffic.per_day),
        )
        self._best_clicks: dict[tuple[int, int], float] = {}  # by seed and draw

    @property
    def train(self) -> Log:
        """The pages that were fitted."""
        return self.fitted.evidence.train

    @property
    def held_out(self) -> Log:
        return self.fitted.evidence.held_out

    def parts(self, seed: int, run: int, draw: int, days: int) -> Parts:
        fitted, traffic, tables = self.fitted, self.traffic, self.traffic.tables
        (effects, clicks, spending), split = fitted.draw(seed, draw), fitted.evidence.split
        if self.settings.clicks.extra_steepness:
            clicks = clicks._replace(slots=clicks.slots.copy())
            clicks.slots["examination"] *= self.tilt
        names, features = tables.encoded("request")
        briefing = Briefing(
            traffic.slots,
            days,
            split.starts,
            users=0 if tables.user_ids is None else len(tables.user_ids),
            whole_queries=traffic.whole_queries,
            examination=fitted.examination,
            past=self.past,
            feature_names=names,
            own_tables=tables,
            stream=(seed, run),
        )
        requests = Requests(
            traffic.requests, traffic.offers, features, traffic.visits(days), among=traffic.served
        )
        drawn, model = requests._replace(key=root_key(seed, run, "traffic")), fitted.specification
        known = model.design, effects, traffic.pages, traffic.like, model.score[traffic.rows], self.assumed

        def attraction(users: np.ndarray | None = None) -> Fitted:
            return Fitted(*known, clicks.satisfaction, drawn, Offers.empty(model.design, traffic.slots))

        def best_clicks() -> float:
            if (seed, draw) not in self._best_clicks:
                survey = Survey.of(requests, attraction(), clicks, briefing, self.cases)
                self._best_clicks[seed, draw] = float(survey.best_clicks.mean())
            return self._best_clicks[seed, draw]

        return Parts(
            briefing,
            drawn,
            attraction,
            clicks,
            partial(self._traits, effects),
            best_clicks,
            self.item_of,
            fitted.unsupported,
            spending,
            fitted.money.names,
        )

    def _traits(self, effects: Effects) -> Traits:
        evidence = self.fitted.evidence
        logits = pair_log_odds(self.fitted.specification.design, effects)
        return Traits.of(expit(logits) * self.assumed, evidence.split.starts)

    def held_out_stage(self, seed: int) -> SlateStage:
        return self.stage_in_turn(seed, self.train.pages, self.held_out.pages)

    def stage_in_turn(self, seed: int, first: int, count: int) -> SlateStage:
        """One day, whose visits are these requests in their order."""
        parts = self.parts(seed, 0, 0, 1)
        requests = cast(Requests, parts.traffic)._replace(
            visits=np.array([count]), key=np.uint64(0), first=first
        )
        return SlateStage(parts._replace(traffic=requests), static=True)

    def noise(self, metric: str) -> LogNoise | None:
        evidence = self.fitted.evidence
        has_pages = evidence.choices.whole or self.traffic.slots == 1
        return noise_in(evidence.log, metric, self.traffic.per_day) if has_pages else None

    def rests_on(self, metric: str, score_file: Path | None, unsupported: float) -> list[str]:
        return rests_on(self.fitted, self.settings, metric, score_file, unsupported)

    def usual_runs(self, days: int) -> int:
        """A run that is long beside the log has little noise beside the posterior's spread."""
        pages = min(self.fitted.evidence.choices.visits.sum(), _MOST_PAGES)
        runs = _VISITS_PER_PAGE * pages / (days * self.traffic.per_day)
        return int(np.clip(runs, _FEWEST_RUNS, USUAL_RUNS))

    def cure(self, error: float, wanted: float) -> str | None:
        return cure(self.fitted, self.settings, error, wanted)

    def static_assumptions(self) -> list[Assumption]:
        return assumptions(self.fitted, self.settings, self.traffic)
