"""A team's everyday ideas in hidden marketplaces: does each interval cover the true lift?

python -m benchmarks.marketplace [WORLDS] [--first-seed SEED] [--blends] 2> worlds.jsonl
"""

import argparse
import json
import sys
import time

import numpy as np
import pandas as pd

import slatelab
from benchmarks.backtest_report import figures
from benchmarks.hidden_users import Case, Users, true_runs
from benchmarks.serving import some_click_model
from slatelab.logs.marketplace import ITEMS, SLOTS, UNITS, Marketplace
from slatelab.study.file.plan import plan
from slatelab.study.file.text import StudyText

PAGES, DAYS, TRUE_RUNS = 100_000, 4, 4
NIGHTLY = {"estimator": "lightgbm.LGBMClassifier", "params": {"n_estimators": 30}, "window_days": 10}
IDEAS = {
    "nightly model": {"kind": "model"} | NIGHTLY,
    "margin boost": {"kind": "logged", "rerank": "score * (1 + 0.5 * high_margin)"},
    "brand cap": {"kind": "logged", "at_most": {"brand": 3}},
    "new-item slot": {"kind": "logged", "new_item_slots": [3]},
}


def hidden(seed, pages):
    """The sample marketplace, with any of several click models."""
    shop, seen = Marketplace(seed, pages), {}
    liking = shop.liking(np.arange(len(shop.budget)), np.arange(ITEMS)[None])
    model = some_click_model(np.random.default_rng([seed, 22]), SLOTS, shop.appeal.size)

    def clicks(searches, slates):
        seen["users"] = Users(model, shop.appeal, liking, searches.user)
        return seen["users"].click(searches.number, searches.query, slates, seed)

    def spending(fitted, item):
        value = UNITS * shop.price[item]
        means = np.column_stack([np.ones(len(item)), value, value * shop.margin_rate[item]])
        return fitted._replace(purchases=shop.conversion[item], means=means)

    files = shop.files(clicks)
    world = {"path": files["log"], "candidates": files["candidates"], "item_features": files["items"]}
    randomised = files["log"].randomised.to_numpy()[::SLOTS]
    return Case(seen["users"], randomised, world, files["new_model"]), spending


def trial(seed, pages=PAGES):
    start, (case, spending) = time.process_time(), hidden(seed, pages)
    yield from lifts_of(
        seed, start, case, spending, {"better model": {"kind": "scores", "path": case.rival}} | IDEAS
    )


def blends(seed, pages=15_000):
    """A rival that is half the incumbent, given as scores and then as ranks."""
    start, (case, spending) = time.process_time(), hidden(seed, pages)
    both = case.rival.merge(case.files["candidates"], on=["request_id", "item_id"])
    scores = both[["request_id", "item_id"]].assign(score=both.score_x + both.score_y)
    ranks = scores.assign(score=scores.groupby("request_id").score.rank(method="first"))
    for name, table in {"a blend's scores": scores, "its ranks": ranks}.items():
        yield from lifts_of(seed, start, case, spending, {name: {"kind": "scores", "path": table}})


def lifts_of(seed, start, case, spending, ideas):
    policies = {"logged": {"kind": "logged"}} | ideas
    table = {"seed": seed, "days": DAYS, "world": {"kind": "log"} | case.files, "policies": policies}
    text = StudyText.read(table | {"ab_test": {"shares": []}})
    lifts = slatelab.run(text, workers=1).tables["lifts"].set_index(["policy", "metric"])
    runs = true_runs(plan(text.changed({"runs": TRUE_RUNS}))[0].study, case, spending)
    for (policy, metric), lift in lifts[["mean", "low", "high"]].iterrows():
        if metric in ("clicks", "margin"):
            true = runs[policy].expected[metric].mean() / runs["logged"].expected[metric].mean() - 1
            seconds = round(time.process_time() - start)
            yield {"seed": seed, "policy": policy, "metric": metric, "true": true, **lift, "seconds": seconds}


def report(rows):
    lifts = pd.DataFrame(rows)
    lifts["withheld"] = lifts.low.isna()
    lifts["covered"] = lifts.true.between(lifts.low, lifts.high)
    print("lifts | covered | withheld | median half-width, points | bias, points")
    for (metric, policy), part in lifts.groupby(["metric", "policy"]):
        print(*figures(f"{metric}, {policy} (truly {part.true.median():+.1%})", part), sep=" | ")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("worlds", type=int, nargs="?", default=20)
    parser.add_argument("--blends", action="store_true")
    parser.add_argument("--first-seed", type=int, default=2000)
    given, rows = parser.parse_args(), []
    for seed in range(given.first_seed, given.first_seed + given.worlds):
        for row in (blends if given.blends else trial)(seed):
            rows.append(row)
            print(json.dumps(row), file=sys.stderr, flush=True)
    report(rows)


if __name__ == "__main__":
    main()
