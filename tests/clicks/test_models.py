from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from benchmarks.click_logs import click_model, clicked_log, shuffled_log
from slatelab.clicks.fit import fit
from slatelab.clicks.state import attend, follow
from slatelab.engine.contract import Page
from slatelab.errors import InputError

MODELS = ("pbm", "cascade", "dcm", "dbn", "ubm", "ccm", "trust")
ATTRACTION = np.array([0.3, 0.6, 0.2, 0.5])


def page_of(attraction, clicks=0):
    slots = len(attraction)
    return Page(np.arange(slots), np.zeros(slots) + clicks, np.array(attraction), np.zeros(slots))


def pattern_probabilities(model, attraction):
    """Every pattern of clicks, and its chance by the model's likelihood."""
    patterns, probabilities = np.array(list(product((0, 1), repeat=len(attraction)))), []
    for clicks in patterns:
        page = page_of(attraction, clicks)
        follow(model, page)
        click = page.attention * page.attraction
        probabilities.append(np.where(clicks, click, 1 - click).prod())
    return patterns, np.array(probabilities)


def agreement(sampler, model):
    pages = 40_000
    log = clicked_log(sampler, ATTRACTION[None], np.zeros(pages, int), np.tile(np.arange(4), (pages, 1)))
    seen = np.bincount(log.click.reshape(-1, 4) @ [8, 4, 2, 1], minlength=16)
    expected = pages * pattern_probabilities(model, ATTRACTION)[1]
    assert not seen[expected == 0].any()
    seen, expected = seen[expected > 0], expected[expected > 0]
    return chi2.sf(((seen - expected) ** 2 / expected).sum(), len(seen) - 1)


@pytest.mark.parametrize("name", MODELS)
def test_the_sampler_agrees_with_the_likelihood(name):
    model = click_model(name, 4, 4)
    assert agreement(model, model) > 1e-3


def test_that_check_sees_a_slightly_wrong_sampler():
    assert agreement(click_model("ccm", 4, 4, after_keen=0.36), click_model("ccm", 4, 4)) < 1e-3


@given(st.sampled_from(MODELS), st.lists(st.floats(0, 0.99), min_size=1, max_size=5))
def test_attention_is_the_mean_over_all_patterns(name, attraction):
    model, page = click_model(name, 5, 5), page_of(attraction)
    patterns, probabilities = pattern_probabilities(model, attraction)
    attend(model, page)
    assert probabilities.sum() == pytest.approx(1)
    assert page.attention * page.attraction == pytest.approx(probabilities @ patterns)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("cascade", {}, 0.7),
        ("dcm", {"after_click": [0.2, 1.0]}, 0.7 + 0.3 * 0.2),
        ("dbn", {"satisfaction": 0.4, "satisfaction_spread": 0.0}, 0.9 * (1 - 0.3 * 0.4)),
        ("ccm", {}, 0.7 * 0.9 + 0.3 * (0.7 * 0.6 + 0.3 * 0.3)),
        ("ubm", {"steepness": 1.0, "fading": 2.0}, 0.3 / 2 + 0.7 / 8),
    ],
)
def test_the_second_position_has_its_closed_form(name, settings, expected):
    page = page_of([0.3, 0.5])
    attend(click_model(name, 2, 2, **settings), page)
    assert page.attention == pytest.approx([1, expected])


def test_a_list_that_is_too_short_is_refused():
    with pytest.raises(InputError, match="after_click has 2 values; give 3"):
        click_model("dcm", 3, 3, after_click=[0.1, 0.2])


@pytest.mark.parametrize("name", MODELS)
def test_each_model_recovers_its_own_parameters(name):
    settings = {"after_click": [0.3, 0.4, 0.5, 0.7, 0.5]} if name == "dcm" else {}
    log, truth, attraction = shuffled_log(name, pages=150_000, **settings)
    result = fit(log, name, holdout=0)
    found = result.posterior.best.clicks
    assert result.converged
    assert result.contradicting_pages == 0
    assert result.pairs["attraction"].to_numpy() == pytest.approx(attraction[0], abs=0.02)
    if name == "ubm":
        assert np.triu(found.examination) == pytest.approx(np.triu(truth.examination), abs=0.04)
    elif name in ("pbm", "trust"):
        assert result.examination == pytest.approx(truth.examination, abs=0.02)
    else:
        assert found.go_on[:-1] == pytest.approx(truth.go_on[:-1], abs=0.04)
        assert np.abs(found.unsatisfied - truth.unsatisfied).sum() <= 0.03 * len(truth.unsatisfied)


@pytest.mark.parametrize("name", ["pbm", "cascade", "dbn", "ubm"])
def test_auto_finds_the_model(name):
    assert fit(shuffled_log(name, pages=30_000, slots=8)[0], "auto").model == name
