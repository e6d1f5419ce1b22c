"""The users whom the back-test keeps from the product, and what a study's policies earn among them."""

import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.click_logs import drawn_clicks
from slatelab.policies.deploy import NamedPolicy
from slatelab.study.execution.samples import Samples
from slatelab.study.execution.workers import play_batch


class Users(NamedTuple):
    """An item's attraction is its appeal for the query times the visitor's liking for it, up to 1."""

    clicks: Any  # a click model, whose own tables are by query x items + item
    appeal: np.ndarray  # (queries, items)
    liking: np.ndarray  # (visitors, items)
    visitor: np.ndarray  # by request

    def click(self, requests, query, slates, seed):
        attraction = self.appeal[query[:, None], slates] * self.liking[self.visitor[requests, None], slates]
        pairs = query[:, None] * self.appeal.shape[1] + slates
        return drawn_clicks(self.clicks, pairs, np.minimum(attraction, 1), seed)


class Case(NamedTuple):
    """One hidden world. Its ids are its own numbers: request 7, query q7 and item i7."""

    users: Users
    randomised: np.ndarray  # by request, whether or not the log says so
    files: dict[str, pd.DataFrame]  # all that the product is given, by key of `[world]`
    rival: pd.DataFrame | None = None  # the scores of a personalised policy


class TrueAttraction(NamedTuple):
    """`Users`, in a loaded world's numbering."""

    appeal: np.ndarray  # by candidate, like the next
    item: np.ndarray
    liking: np.ndarray
    visitor: np.ndarray  # by request, like the next
    counted: np.ndarray  # 0 for a random page, so that a world which overlooks one cannot move the truth

    def attract(self, visit, page, offsets):
        liking, counted = self.liking[self.visitor[visit.request]], self.counted[visit.request]
        for slot in range(len(page.slate)):
            candidate = page.slate[slot]
            page.attraction[slot] = counted * min(self.appeal[candidate] * liking[self.item[candidate]], 1.0)


def true_clicks(study, case):
    """Each policy's clicks per visit."""
    return {name: float(runs.overall["clicks"].mean()) for name, runs in true_runs(study, case).items()}


def true_runs(study, case, spending=None):
    """Each policy's runs, on the loaded world's requests but among the hidden users.

    `spending` gives the true `Spending` from the fitted one and each candidate's item.
    """
    loaded, users = study.world.load(), case.users
    tables, briefing = loaded.traffic.tables, loaded.parts(0, 0, 0, study.days).briefing
    request, item = _numbers(tables.request_ids), _numbers(tables.item_ids)[tables.item]
    query = 0 if tables.query_ids is None else _numbers(tables.query_ids)[briefing.query_of]
    pair = query * users.appeal.shape[1] + item
    attraction = TrueAttraction(
        users.appeal.ravel()[pair], item, users.liking, users.visitor[request], 1.0 - case.randomised[request]
    )
    by_pair = {name: getattr(users.clicks, name, ()) for name in ("unsatisfied", "tastes")}
    clicks = users.clicks._replace(**{name: values[pair] for name, values in by_pair.items() if len(values)})

    world = copy.copy(loaded)

    def parts(seed, run, draw, days):
        fitted = loaded.parts(seed, run, 0, days)
        money = spending(fitted.spending, item) if spending else fitted.spending
        return fitted._replace(
            attraction=lambda users: attraction, clicks=clicks, best_clicks=lambda: 0.0, spending=money
        )

    world.parts = parts
    policies = [NamedPolicy(*entry) for entry in study.policies.items()]
    played = play_batch(world, policies, study.seed + 1, study.days, list(range(study.runs))).records
    return dict(zip(study.policies, map(Samples.of, played), strict=True))


def _numbers(ids):
    return np.array([int(str(name).lstrip("qi")) for name in ids])
