"""Asks how attractive every candidate of some visits is, and what the best slates would earn."""

from typing import NamedTuple

import numpy as np

from slatelab.clicks.state import ClickModel, attend
from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Arrivals, Page, Traffic, Visit, arrive, page_for
from slatelab.engine.kernels import kernel
from slatelab.engine.ordering import put_best_first
from slatelab.worlds.attraction import Attraction, attract_all

_MOST_ATTRACTIONS, _LEAST_VISITS = 2_000_000, 20


class Survey(NamedTuple):
    traffic: Arrivals
    attraction: Attraction
    clicks: ClickModel
    days: int
    users: int
    turns: np.ndarray  # the visits that are asked, spread over the days
    best_clicks: np.ndarray  # by such visit: with its most attractive candidates where most people look
    sums: np.ndarray  # by candidate: its attraction to the visits that offered it,
    offered: np.ndarray  # and how many they were
    page: Page  # scratch from here on
    values: np.ndarray
    top: np.ndarray

    @staticmethod
    def of(
        traffic: Traffic, attraction: Attraction, clicks: ClickModel, briefing: Briefing, turns: np.ndarray
    ) -> "Survey":
        from slatelab.engine.linking import bind

        tallies = np.zeros(len(turns)), np.zeros(briefing.candidates), np.zeros(briefing.candidates)
        scratch = Page.empty(briefing.slots), np.zeros(briefing.widest), np.zeros(briefing.slots, np.int32)
        days, users = briefing.days, briefing.users or len(turns)
        survey = Survey(traffic, attraction, clicks, days, users, turns, *tallies, *scratch)
        bind(_ask, [survey])[0]()
        return survey

    @property
    def mean_attraction(self) -> np.ndarray:
        """By candidate. NaN where no visit offered it."""
        return self.sums / np.where(self.offered > 0, self.offered, np.nan)


def some_turns(visits: int, briefing: Briefing, days: int = 1) -> np.ndarray:
    """So many visits on each of the days or, if that is not affordable, on one; or some, evenly spread."""
    affordable = max(_MOST_ATTRACTIONS // briefing.widest, _LEAST_VISITS)
    if visits * days <= affordable:
        return np.arange(visits * days)
    count = min(visits, affordable)
    return np.arange(count) * visits // count


@kernel
def _ask(survey: Survey) -> None:
    for index in range(len(survey.turns)):
        number, day = survey.turns[index], index * survey.days // len(survey.turns)
        visit = arrive(survey.traffic, number, day, number % survey.users)
        attract_all(survey.attraction, visit, survey.page, survey.values)
        for place in range(len(visit.candidates)):
            survey.sums[visit.candidates[place]] += survey.values[place]
            survey.offered[visit.candidates[place]] += 1
        survey.best_clicks[index] = _best_clicks(survey, visit, page_for(visit, survey.page))


@kernel
def _best_clicks(survey: Survey, visit: Visit, page: Page) -> float:
    put_best_first(visit.candidates, survey.values, len(visit.candidates), survey.top[: visit.slots])
    for slot in range(visit.slots):
        page.slate[slot], page.attraction[slot] = survey.top[slot], survey.values[slot]
    attend(survey.clicks, page)
    for slot in range(visit.slots):
        rank = 0
        for other in range(visit.slots):
            rank += (page.attention[other], slot) > (page.attention[slot], other)
        page.slate[slot], page.attraction[slot] = survey.top[rank], survey.values[rank]
    attend(survey.clicks, page)
    clicks = 0.0
    for slot in range(visit.slots):
        clicks += page.attention[slot] * page.attraction[slot]
    return clicks
