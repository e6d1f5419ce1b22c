"""A small instance of every policy, wrapper and kind of world."""

from pathlib import Path

import numpy as np
import pandas as pd

from slatelab.settings import kinds

ITEMS, SLOTS = 6, 2
ATTRACTION = np.array([0.1, 0.8, 0.05, 0.5, 0.15, 0.2])


class Scoring:
    def __init__(self, world):
        self.clicks, self.views = np.zeros(world.items), np.ones(world.items)

    def score(self, visit, rng):
        scores = np.zeros(len(visit.candidates))
        for place, item in enumerate(visit.candidates):
            scores[place] = (self.clicks[item] + rng.random()) / self.views[item]
        return scores

    def update(self, visit, slate, rewards):
        for slot, item in enumerate(slate):
            self.clicks[item] += rewards[slot]
            self.views[item] += 1


class Dueling:
    """Steps toward its perturbation when that earns a reward."""

    def __init__(self, world):
        self.weights, self.perturbation = np.zeros(world.items), np.zeros(world.items)

    def score(self, visit, rng):
        self.perturbation = rng.normal(0.0, 1.0, len(self.weights))
        return (self.weights + self.perturbation)[visit.candidates]

    def update(self, visit, slate, rewards):
        if rewards[0] > 0:
            self.weights += 0.05 * self.perturbation


class Batch:
    def fit(self, log):
        self.rates = log.groupby("item_id").reward.mean()

    def score_batch(self, candidates):
        return candidates.item_id.map(self.rates).fillna(0)


class Shoppers:
    """Two queries, each with its own items."""

    def __init__(self, world):
        self.users, self.attraction = np.arange(world.users), np.append(ATTRACTION, ATTRACTION[::-1])

    def tables(self):
        items = np.arange(2 * ITEMS)
        return {
            "requests": {"user_id": self.users, "query": self.users % 2, "hour": self.users % 24},
            "candidates": {"query": items // ITEMS, "item_id": items},
            "item_features": {"price": items % 5},
            "user_features": {"age": 20 + self.users % 50},
        }

    def attract(self, visit, slate):
        attraction = np.zeros(len(slate))
        for slot, item in enumerate(slate):
            attraction[slot] = self.attraction[item]
        return attraction


_REQUIRED = {
    "fairco": {"groups": "supplier"},
    "model": {"estimator": "sklearn.linear_model.Ridge"},
    "neural_linear": {"logging_visits": 100, "layers": [4], "epochs": 1},
    "scores": {"path": "scores.csv", "max_unmatched": 1.0},
    "template": {"template": "premium"},
}
KINDS = {kind: {"kind": kind} | _REQUIRED.get(kind, {}) for kind in kinds("slatelab.policies")}
WRAPPERS = {
    name: {"kind": "ucb"} | keys
    for name, keys in {
        "epsilon": {"epsilon": 0.8, "epsilon_half_life_days": 1},
        "warmup_days": {"warmup_days": 1},
        "exploit_top": {"exploit_top": 1},
        "explore_slots": {"explore_slots": [1], "epsilon": 0.5},
        "holdout": {"holdout": 0.5, "learn_from": "holdout"},
        "new_item_slots": {"new_item_slots": [1], "new_item_impressions": 5},
        "fairness": {"fairness": 1.0, "fair_share": "equal", "fair_candidates": 8, "fair_every_visits": 500},
        "fair_to": {"fairness": 0.5, "fair_to": "suppliers"},
        "rerank": {"rerank": "score - strength * rank", "strength": 0.01},
        "reward": {"reward": "revenue"},
        "frozen": {"frozen": True},
    }.items()
}
PLUGINS = {cls.__name__: {"kind": cls} for cls in (Scoring, Dueling, Batch)}
POLICIES = KINDS | WRAPPERS | PLUGINS

_FEED = {"kind": "feed", "items": ITEMS, "slate": SLOTS, "seed": 3}
_LOG = {"kind": "log", "path": "log.csv", "clicks": {"model": "pbm"}}
_LATE = {"delay": {"every_visits": 7, "lag_days": 0.5}}
_CHANGING = {"satiation": {}, "churn": {}, "social": {}, "turnover": {"rate": 0.3}, "suppliers": {"count": 8}}
WORLDS = {
    "feed": _FEED,
    "drifting feed": _FEED | {"dynamics": {"drift": {}} | _LATE},
    "marketplace": _FEED | {"items": 40, "dynamics": _CHANGING | _LATE},
    "log": _LOG | {"columns": {"user_id": ""}},
    "log with users": _LOG,
    "log with lists": _LOG
    | {"candidates": "lists.csv", "item_features": "items.csv", "user_features": "users.csv"}
    | {"features": ["device"]},
    "storefront": {"kind": "storefront", "products": 200, "slate": 5, "seed": 3, "dynamics": _LATE},
    "user model": {"kind": Shoppers, "items": 2 * ITEMS, "slate": SLOTS},
}


def sized(world: str, visits: int) -> dict:
    """With so many visits a day."""
    table = WORLDS[world]
    return table | {"visits_per_day" if table["kind"] in ("log", "storefront") else "users": visits}


def write_files(folder: Path, pages: int = 2000) -> None:
    """What the tables above name. Each of the log's requests offered four of its query's six items."""
    rng, page = np.random.default_rng(0), np.arange(pages)[:, None]
    place = rng.random((pages, ITEMS)).argsort(axis=1)[:, :4]
    item = place + ITEMS * (page % 2)
    columns = {
        "request_id": page,
        "user_id": rng.integers(1000, size=(pages, 1)),
        "query": page % 2,
        "device": np.where(page % 3, "phone", "desktop"),
        "item_id": item,
        "position": np.arange(1, 5),
        "click": rng.random(item.shape) < ATTRACTION[place] / np.arange(1, 5),
        "match": rng.random(item.shape),
    }
    rows = pd.DataFrame(
        {name: np.broadcast_to(values, item.shape).ravel() for name, values in columns.items()}
    )
    rows["revenue"] = rows.click * (rows.request_id % 3 == 0) * (10 + rows.item_id % 4)
    items, users = np.arange(2 * ITEMS), np.arange(1000)
    tables = {
        "log": rows[rows.position <= SLOTS].drop(columns="match"),
        "lists": rows[["request_id", "item_id", "match"]],
        "items": pd.DataFrame({"item_id": items, "price": items % 5, "brand": np.where(items % 3, "a", "b")}),
        "users": pd.DataFrame({"user_id": users, "age": 20 + users % 50}),
        "scores": pd.DataFrame({"item_id": [1, 4, 7, 8, "premium"], "score": [5, 4, 3, 2, 1]}),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
