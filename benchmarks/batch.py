"""A LightGBM model in a fitted world: the whole study's time, over that of its own fit and predict calls."""

import time
from contextlib import contextmanager

from lightgbm import LGBMClassifier

import slatelab
from benchmarks.timing import row
from slatelab.logs.marketplace import Marketplace

FEATURES = ["price", "stars", "high_margin", "text_match"]
spent = [0.0]


@contextmanager
def timed():
    start = time.process_time()
    yield
    spent[0] += time.process_time() - start


class Timed(LGBMClassifier):
    def fit(self, x, y, sample_weight=None):
        with timed():
            return super().fit(x, y, sample_weight=sample_weight)

    def predict_proba(self, x):
        with timed():
            return super().predict_proba(x)


class Plugin:
    def __init__(self, world, trees=100):
        self.model = Timed(n_estimators=trees, verbose=-1, n_jobs=1)

    def fit(self, log):
        self.model.fit(log[FEATURES], log.click)

    def score_batch(self, candidates):
        return self.model.predict_proba(candidates[FEATURES])[:, 1]


def main():
    for pages, trees in (10_000, 100), (10_000, 10), (100_000, 100):
        files = Marketplace(0, pages).files()
        world = {
            "kind": "log",
            "path": files["log"],
            "candidates": files["candidates"],
            "item_features": files["items"],
        }
        policies = {
            "`model`": {"kind": "model", "estimator": Timed(n_estimators=trees, verbose=-1, n_jobs=1)},
            "a batch plug-in": {"kind": Plugin, "trees": trees},
        }
        for name, policy in policies.items():
            study = {"runs": 2, "days": 4, "world": world, "policies": {"policy": policy}}
            slatelab.run(study | {"runs": 1, "days": 1}, workers=1)  # this fits the world, and compiles
            spent[0], start = 0.0, time.process_time()
            slatelab.run(study, workers=1)
            whole = time.process_time() - start
            workload = f"{name}, {trees} trees retrained nightly, {pages:,} pages"
            row(workload, f"{whole:.1f} s", f"its own calls: {spent[0]:.1f} s", whole / spent[0])


if __name__ == "__main__":
    from benchmarks import batch  # a class of __main__ would be copied, with its own `spent`

    batch.main()
