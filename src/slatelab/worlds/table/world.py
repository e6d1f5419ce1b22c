"""The world of stated attractions, as a study sees it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from slatelab.engine.briefing import Briefing
from slatelab.engine.random import generator, root_key
from slatelab.engine.tables import as_text
from slatelab.errors import InputError, unknown
from slatelab.settings import Assumption
from slatelab.worlds.attraction import Tabulated, Traits, logits_of, shift_for_mean
from slatelab.worlds.composed import SlateWorld
from slatelab.worlds.slates.stage import Parts
from slatelab.worlds.slates.survey import Survey
from slatelab.worlds.table.options import TableOptions
from slatelab.worlds.table.reading import read_stated
from slatelab.worlds.traffic import by_query

_MOST_GROUPS = 20  # users or queries by which results are broken down
_LOTS = 100_000  # among which the requests are shared out, where some come more often


class TableWorld(SlateWorld):
    verdict_metric = "total_regret"

    def __init__(self, settings: TableOptions) -> None:
        super().__init__(settings.dynamics, settings.gauges)
        self.settings, (values, starts, user, query, tables) = settings, read_stated(settings)
        slots = min(settings.slate, int(np.diff(starts).max()))
        traffic = by_query(query, starts, slots, np.zeros(1, np.int64))
        traffic.requests["user"] = user
        named = {"query": tables.query_ids, "user": tables.user_ids}
        ids = {name: as_text(known) for name, known in named.items() if known is not None}
        for name, known in ids.items():
            if 1 < len(known) <= _MOST_GROUPS:
                traffic.requests["group"], tables = traffic.requests[name], replace(tables, segment_ids=known)
                self.groups = tuple((name, one) for one in known)
        if mean := settings.mean_attraction:
            logits, offers = logits_of(values), traffic.requests[["user", "first", "end"]].tolist()
            met = np.concatenate([logits[row, first:end] for row, first, end in offers])
            values = expit(logits + shift_for_mean(met, mean))
        self.tables, self.attraction = tables, Tabulated(values)
        self.briefing = Briefing(slots, 1, starts, len(ids.get("user", ())), own_tables=tables)
        self.clicks = settings.clicks.state(slots, int(starts[-1]), generator(settings.seed, "click model"))
        survey = Survey.of(traffic, self.attraction, self.clicks, self.briefing, np.arange(len(query)))
        self.best, self.mean_attraction = survey.best_clicks, survey.mean_attraction
        self.traffic = traffic._replace(among=_lots(settings.shares, ids, traffic.requests))

    def parts(self, seed: int, run: int, draw: int, days: int) -> Parts:
        briefing, among = replace(self.briefing, days=days, stream=(seed, run)), self.traffic.among
        visits = np.full(days, self.settings.visits_per_day)
        return Parts(
            briefing,
            self.traffic._replace(visits=visits, key=root_key(seed, run, "traffic")),
            lambda users: self.attraction,
            self.clicks,
            lambda: Traits.of(self.mean_attraction, briefing.starts),
            (self.best[among] if len(among) else self.best).mean,
            briefing.tables.item,
            best_by_request=self.best,
        )

    def rests_on(self, metric: str, score_file: Path | None, unsupported: float) -> list[str]:
        if not (path := self.settings.path):
            return super().rests_on(metric, score_file, unsupported)
        return [f"The attractions in {path.name} are taken as exact, and the click model is assumed."]

    def static_assumptions(self) -> list[Assumption]:
        world, briefing = self.settings, self.briefing
        counts = {"users": briefing.users, "queries": len(briefing.starts) - 1}
        among = " and ".join(f"{count:,} {name}" for name, count in counts.items() if count > 1)
        shifted = f", shifted to a mean of {world.mean_attraction:g}" if world.mean_attraction else ""
        return [
            Assumption(
                f"{world.visits_per_day:,} visits a day{among and f', from {among},'} each see up to "
                f"{briefing.slots} of {len(briefing.tables.item_ids):,} items."
            ),
            Assumption(
                f"Attractions are as {world.path.name if world.path else 'the study'} states{shifted}."
            ),
            world.clicks.assumption(),
        ]


def _lots(shares: dict[str, float], ids: dict[str, np.ndarray], requests: np.ndarray) -> np.ndarray:
    """The requests, each as often as its share. Empty where all are alike."""
    if not shares:
        return np.zeros(0, np.int64)
    known, weights = {one for values in ids.values() for one in values}, np.ones(len(requests))
    for name in shares.keys() - known:
        raise InputError(f"world.shares: {unknown('user or query', name, sorted(known) or ['none'])}")
    for key, values in ids.items():
        weights *= np.array([shares.get(one, 1.0) for one in values])[requests[key]]
    if not weights.any():
        raise InputError("world.shares: all are 0, so nobody would come")
    ends = np.round(np.cumsum(weights) / weights.sum() * (_LOTS + 10 * len(requests))).astype(np.int64)
    return np.repeat(np.arange(len(requests)), np.diff(ends, prepend=0))
