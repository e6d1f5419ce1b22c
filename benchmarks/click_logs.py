"""Logs drawn from known click models, for the fitting benchmark and the tests."""

import numpy as np

from slatelab.clicks.state import browse
from slatelab.engine.contract import Page
from slatelab.engine.kernels import compiled
from slatelab.engine.random import child, root_key
from slatelab.logs.log import Log
from slatelab.settings import kinds


def click_model(model, slots, pairs, seed=0, **settings):
    chosen = kinds("slatelab.clicks")[model](model=model, **settings)
    return chosen.state(slots, pairs, np.random.default_rng([seed, 1]))


def ranked_pages(rng, scores, query, slots, explore=1.0, jitter=0.0):
    """Each query's top items by `scores` plus noise, or with chance `explore` a random slate; and which."""
    noise = rng.standard_normal((len(query), scores.shape[1]), np.float32)
    steady = rng.random(len(query)) >= explore
    noise[steady] = jitter * noise[steady] + scores[query[steady]]
    return np.argsort(-noise, axis=1)[:, :slots].astype(np.int32), ~steady


def ranked_slates(rng, scores, query, slots, explore=1.0, jitter=0.0):
    return ranked_pages(rng, scores, query, slots, explore, jitter)[0]


def drawn_clicks(clicks, pairs, attraction, seed):
    """The query-item pairs that were shown, their attraction and their clicks are all (pages, slots)."""
    click, page = np.zeros(pairs.shape, np.int32), Page.empty(pairs.shape[1])
    pairs, attraction = np.ascontiguousarray(pairs, np.int32), np.ascontiguousarray(attraction, float)
    _click(clicks, attraction, pairs, page, root_key(seed, "test log"), click)
    return click


def clicked_log(clicks, attraction, query, slates, seed=0, **columns):
    """The log of these slates, where `attraction` is (queries, items)."""
    (pages, slots), (queries, items) = slates.shape, attraction.shape
    pairs = query[:, None] * items + slates
    click = drawn_clicks(clicks, pairs, attraction.ravel()[pairs], seed)
    return Log(
        "synthetic",
        np.arange(pages + 1) * slots,
        np.array([f"i{item}" for item in range(items)], object),
        np.array([f"q{number}" for number in range(queries)] if queries > 1 else [""], object),
        slates.astype(np.int32).ravel(),
        np.tile(np.arange(slots, dtype=np.int32), pages),
        click.ravel(),
        query.astype(np.int32),
        **columns,
    )


def shuffled_log(model="pbm", pages=5000, queries=1, items=20, slots=5, seed=0, **settings):
    """A log of random slates, with its click model and its attractions."""
    rng = np.random.default_rng(seed)
    attraction, query = rng.beta(2, 6, (queries, items)), rng.integers(queries, size=pages)
    clicks = click_model(model, slots, attraction.size, seed, **settings)
    slates = ranked_slates(rng, attraction, query, slots)
    return clicked_log(clicks, attraction, query, slates, seed), clicks, attraction


@compiled
def _click(clicks, attraction, pairs, page, key, click):
    for number in range(len(pairs)):
        for slot in range(len(page.slate)):
            page.slate[slot], page.attraction[slot] = pairs[number, slot], attraction[number, slot]
        browse(clicks, page, child(key, number))
        for slot in range(len(page.slate)):
            click[number, slot] = page.rewards[slot]
