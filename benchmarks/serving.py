"""How a hidden world's incumbent serves its pages, and the tables that it leaves behind."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.click_logs import click_model
from slatelab.logs.marketplace import ids

DAYS = 10  # of a log
EVIDENCE = (
    "marks",
    "scores",
    "propensities",
)  # beside the clicks; only the last leaves random pages unmarked


class Pages(NamedTuple):
    """Each is (pages, slots), but for the first."""

    randomised: np.ndarray
    item: np.ndarray
    score: np.ndarray
    propensity: np.ndarray  # of the item at its position, given the request's scores


def serve(rng, scores, slots, explore, items=None):
    """The top scores, or with chance `explore` a uniform draw.

    `scores` is (pages, candidates), with -inf for one that is not offered. `items` says which each is.
    """
    offered, randomised = np.isfinite(scores), rng.random(len(scores)) < explore
    own = np.argsort(-scores, axis=1)[:, :slots]
    shown = own.copy()
    shown[randomised] = np.argsort(rng.random(scores[randomised].shape) - offered[randomised])[:, :slots]
    return Pages(
        randomised,
        shown if items is None else np.take_along_axis(items, shown, 1),
        np.take_along_axis(scores, shown, 1),
        (1 - explore) * (shown == own) + explore / offered.sum(axis=1, keepdims=True),
    )


def some_click_model(rng, slots, pairs):
    model = rng.choice(["pbm", "pbm", "dbn", "ubm", "dcm"])
    settings = {"steepness": rng.uniform(0.4, 1.2)} if model == "pbm" else {}
    return click_model(str(model), slots, pairs, rng.integers(2**31), **settings)


def visits(rng, weights, pages):
    """Who, or which query, each page is for."""
    return rng.choice(len(weights), pages, p=weights / weights.sum())


def log_frame(pages, click, evidence="marks", user=None, query=None):
    count, slots = click.shape
    page = np.repeat(np.arange(count), slots)
    columns = {
        "request_id": page,
        "timestamp": np.datetime64("2025-09-01T00:00:00") + page * DAYS * 86_400 // count,
        "item_id": ids("i", pages.item),
        "position": np.tile(np.arange(1, slots + 1), count),
        "click": click.ravel(),
    }
    if user is not None:
        columns["user_id"] = ids("u", user[page])
    if query is not None:
        columns["query"] = ids("q", query[page])
    if evidence == "scores":
        columns["score"] = pages.score.ravel()
    if evidence == "propensities":
        return pd.DataFrame(columns).assign(propensity=pages.propensity.ravel())
    return pd.DataFrame(columns).assign(randomised=pages.randomised[page])


def by_request(scores, items=None):
    """A row for each finite score. The arguments are as for `serve`."""
    request, place = np.nonzero(np.isfinite(scores))
    item = place if items is None else items[request, place]
    return pd.DataFrame({"request_id": request, "item_id": ids("i", item), "score": scores[request, place]})


def by_user(scores, user):
    """The rows of `scores`, (users, items), for those who came."""
    seen = np.unique(user)
    frame = by_request(scores[seen])
    return frame.assign(user_id=ids("u", seen[frame.pop("request_id")]))
