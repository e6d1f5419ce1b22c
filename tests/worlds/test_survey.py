"""What a survey says of some visits, against a search of every slate."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.click_logs import click_model
from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Page
from slatelab.worlds.slates.survey import Survey
from slatelab.worlds.traffic import REQUEST, Requests


class Tabled(NamedTuple):
    """Each candidate has its own attraction, which each group of visits multiplies."""

    attraction: np.ndarray
    boost: np.ndarray

    def attract(self, visit, page, offsets):
        for slot in range(len(page.slate)):
            page.attraction[slot] = min(self.attraction[page.slate[slot]] * self.boost[visit.group], 1.0)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("pbm", {}),
        ("pbm", {"examination": [0.4, 0.9, 0.6]}),
        ("cascade", {}),
        ("dbn", {"satisfaction_spread": 0.0}),
    ],
    ids=["falling", "highest in the middle", "cascade", "dbn"],
)
def test_the_best_clicks_and_mean_attractions_of_requests_that_differ(model, settings):
    rng, clicks = np.random.default_rng(0), click_model(model, 3, 12, **settings)
    tabled = Tabled(rng.uniform(0.05, 0.7, 12), np.array([1.0, 1.8]))
    sizes, groups = rng.integers(1, 8, 30), rng.integers(2, size=30)
    offers = [rng.permutation(11)[:size].astype(np.int32) for size in sizes]
    requests = np.zeros(30, REQUEST)
    requests["first"], requests["end"] = np.cumsum(sizes) - sizes, np.cumsum(sizes)
    requests["group"], requests["slots"] = groups, np.minimum(sizes, rng.integers(2, 4, 30))
    traffic = Requests(requests, np.concatenate(offers), np.zeros((1, 0)), np.array([30]))
    survey = Survey.of(traffic, tabled, clicks, Briefing(3, 1, np.array([0, 12])), np.arange(30))

    attraction = np.minimum(np.outer(tabled.boost[groups], tabled.attraction), 1)  # by request

    def earned(request, slate):
        page = Page.empty(len(slate))
        page.slate[:], page.attraction[:] = slate, attraction[request, list(slate)]
        clicks.attend(page)
        return page.attention @ page.attraction

    best = [
        max(earned(request, slate) for slate in permutations(offers[request], slots))
        for request, slots in enumerate(requests["slots"].tolist())
    ]
    assert survey.best_clicks == pytest.approx(best)
    offered = np.array([np.isin(np.arange(11), offer) for offer in offers])
    assert survey.mean_attraction[:11] == pytest.approx(attraction[:, :11].mean(axis=0, where=offered))
    assert np.isnan(survey.mean_attraction[11])
