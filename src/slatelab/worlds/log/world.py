"""The log world as a study sees it."""

from functools import partial
from typing import NamedTuple, cast

import numpy as np

from slatelab.clicks.pbm import power_curve
from slatelab.clicks.state import ClickModel, attend, click
from slatelab.engine.briefing import Briefing, PastTraffic
from slatelab.engine.contract import Page
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, root_key
from slatelab.logs.log import Log
from slatelab.settings import Assumption
from slatelab.worlds.attraction import Tabled, Traits
from slatelab.worlds.composed import SlateWorld
from slatelab.worlds.contract import Metric
from slatelab.worlds.log.calibration import check
from slatelab.worlds.log.describe import assumptions, notes, withheld
from slatelab.worlds.log.loading import load_fitted
from slatelab.worlds.log.options import LogOptions
from slatelab.worlds.log.traffic import Traffic
from slatelab.worlds.slates.stage import METRICS, Parts, SlateStage
from slatelab.worlds.slates.survey import Survey
from slatelab.worlds.traffic import Requests


class Tilted(NamedTuple):
    """A click model whose examination falls more or less steeply than was fitted."""

    model: ClickModel
    tilt: np.ndarray  # by slot
    attraction: np.ndarray  # scratch, by slot

    def attend(self, page: Page) -> None:
        attend(self.model, _tilted(self, page))
        _untilt(self, page)

    def browse(self, page: Page, key: Key) -> None:
        click(self.model, _tilted(self, page), key)
        _untilt(self, page)


@kernel
def _untilt(clicks: Tilted, page: Page) -> None:
    for slot in range(len(page.slate)):
        page.attention[slot] *= min(clicks.tilt[slot], 1 / max(page.attraction[slot], 1e-300))


@kernel
def _tilted(clicks: Tilted, page: Page) -> Page:
    for slot in range(len(page.slate)):
        clicks.attraction[slot] = min(page.attraction[slot] * clicks.tilt[slot], 1.0)
    return Page(page.slate, page.rewards, clicks.attraction[: len(page.slate)], page.attention)


class LogWorld(SlateWorld):
    uncertain = True

    def __init__(self, settings: LogOptions) -> None:
        fitted, listed = load_fitted(settings)
        self.settings, self.fitted, self.traffic = settings, fitted, Traffic.of(fitted, listed, settings)
        self.groups = tuple(("segment", name) for name in fitted.segments.names)
        self.calibration = check(fitted, settings.tolerance)
        self.notes, self.withheld = [*notes(fitted, settings), *self.traffic.notes], withheld(fitted)
        money = {name: Metric(f"{name} per visit") for name in fitted.money.names}
        unsupported = Metric("share of attention on little-known items", higher_is_better=False)
        super().__init__(settings.dynamics, METRICS | money | {"unsupported": unsupported})

        self.item_of = np.unique(fitted.split.item, return_inverse=True)[1].astype(np.int32)
        self.tilt = power_curve(len(fitted.examination), settings.clicks.extra_steepness)
        history = fitted.split.train.by_position.by_pair
        trials, tilted = history(fitted.examination)[1], history(fitted.examination * self.tilt)[1]
        usual = trials.sum() / tilted.sum()
        self.assumed = np.divide(trials, tilted, out=np.full(len(trials), usual), where=tilted > 0)
        self.assumed[fitted.unsupported] *= settings.unseen_quality

    @property
    def train(self) -> Log:
        """The pages that were fitted."""
        return self.fitted.train

    @property
    def held_out(self) -> Log:
        return self.fitted.held_out

    def parts(self, seed: int, run: int, draw: int, days: int) -> Parts:
        fitted, traffic, tables = self.fitted, self.traffic, self.traffic.tables
        (clicks, attraction), boost, per_click = fitted.draw(seed, draw)
        attraction = attraction * self.assumed
        if self.settings.clicks.extra_steepness:
            excess = max(
                attraction.max() * boost.max(), 1.0
            )  # moved into the tilt, so that it is not cut off
            clicks, attraction = (
                Tilted(clicks, self.tilt * excess, np.zeros(traffic.slots)),
                attraction / excess,
            )
        names, features = tables.encoded("request")
        briefing = Briefing(
            traffic.slots,
            days,
            fitted.starts,
            users=0 if tables.user_ids is None else len(tables.user_ids),
            whole_queries=traffic.whole_queries,
            examination=fitted.examination,
            past=PastTraffic(fitted.split.train.by_position.by_pair, traffic.impressions, traffic.pages),
            feature_names=names,
            own_tables=tables,
            stream=(seed, run),
        )
        requests = Requests(traffic.requests, traffic.offers, features, traffic.visits(days))
        tabled, (cases, shares) = Tabled(attraction, boost), traffic.cases
        return Parts(
            briefing,
            requests._replace(key=root_key(seed, run, "traffic")),
            lambda users: tabled,
            clicks,
            partial(Traits.of, tabled.attraction * boost[0], fitted.starts),
            lambda: float(shares @ Survey.of(requests, tabled, clicks, briefing, cases).best_clicks),
            self.item_of,
            fitted.unsupported,
            per_click,
            fitted.money.names,
        )

    def held_out_stage(self, seed: int) -> SlateStage:
        """One day, whose visits are the held-out pages in their order."""
        parts, visits = self.parts(seed, 0, 0, 1), np.array([self.held_out.pages])
        requests = cast(Requests, parts.traffic)._replace(
            visits=visits, key=np.uint64(0), first=self.train.pages
        )
        return SlateStage(parts._replace(traffic=requests), static=True)

    def static_assumptions(self) -> list[Assumption]:
        return assumptions(self.fitted, self.settings, self.traffic)
