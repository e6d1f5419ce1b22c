"""Back-tests: the posterior of a lift against the hidden world that wrote the log."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.click_logs import click_model, clicked_log, ranked_slates
from slatelab.clicks.fit import fit
from slatelab.clicks.fitting.forecast import forecast
from slatelab.clicks.fitting.posterior import Parameters

SLOTS, WORLDS, DRAWS = 6, 40, 24


def errors(model, explore, pages, draw):
    """In posterior standard deviations: the lift of ranking by click rate, over a ranker that half knows."""
    for seed in range(WORLDS):
        rng, query = np.random.default_rng(seed), np.zeros(pages, int)
        quality = rng.normal(size=(1, 60))
        key = "steepness" if model == "pbm" else "after_skip"
        value = rng.uniform(0.3, 1.5) if model == "pbm" else rng.uniform(0.7, 0.95)
        attraction, clicks = expit(0.8 * quality - 2), click_model(model, SLOTS, 0, **{key: value})
        slates = ranked_slates(
            rng, quality + rng.uniform(0.3, 2) * rng.normal(size=60), query, SLOTS, explore
        )
        result = fit(clicked_log(clicks, attraction, query, slates, seed), model, holdout=0)
        logged = result.split.train.part(0, 500)
        hits, trials = result.split.train.by_position.by_pair(1 / np.arange(1, SLOTS + 1))
        best = replace(logged.part(0, 1), pair=np.argsort(-hits / (trials + 1))[:SLOTS].astype(np.int32))
        worlds = [Parameters(clicks, attraction[0, result.split.item])]
        worlds += [draw(result.posterior, seed, number) for number in range(DRAWS)]
        truth, *lifts = (forecast(u, best).chance.mean() / forecast(u, logged).chance.mean() for u in worlds)
        yield (np.mean(lifts) - truth) / np.std(lifts, ddof=1)


@pytest.mark.parametrize(
    ("model", "explore", "pages"), [("pbm", 0.1, 3000), ("pbm", 0.01, 10_000), ("ccm", 0.1, 3000)]
)
def test_intervals_cover_the_true_lift_and_are_not_too_wide(model, explore, pages):
    z = np.abs(list(errors(model, explore, pages, lambda posterior, *name: posterior.draw(*name))))
    assert (z < 2.11).mean() >= 0.85  # Student's 95% for these draws
    assert np.sqrt((z**2).mean()) > 1 / 1.5


def test_that_check_sees_draws_that_leave_out_the_pairs_uncertainty():
    z = np.abs(list(errors("pbm", 0.1, 3000, lambda posterior, *name: posterior.draw(*name, pairs=False))))
    assert (z < 2.11).mean() < 0.85
