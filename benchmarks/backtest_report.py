"""The back-test's figures, from the JSON lines of one suite's worlds.

python -m benchmarks.backtest_report worlds.jsonl ...
"""

import fileinput
import json

import pandas as pd
from scipy.stats import binomtest

CLEAR_LEAD = 0.1


def share(hits):
    """With Wilson's 95% interval."""
    if not len(hits):
        return "no such world"
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return f"{hits.mean():.0%} ({low:.0%} to {high:.0%}) of {len(hits)}"


def lifts_of(trials):
    """A row for each world and candidate. A lift that is withheld claims nothing, so it counts as covered."""
    rows = pd.DataFrame(
        dict.fromkeys(("mean", "low", "high"))
        | lift
        | trial["world"]
        | {
            "policy": name,
            "wrong": trial["winner"] == name != trial["best"],
            "tested": trial["tested"] == name,
        }
        for trial in trials
        for name, lift in trial["lifts"].items()
    ).astype(dict.fromkeys(("mean", "low", "high"), float))
    withheld = rows.low.isna() | rows.high.isna()
    return rows.assign(withheld=withheld, covered=withheld | rows.true.between(rows.low, rows.high))


def figures(label, lifts):
    stated = lifts[~lifts.withheld]
    error, reach = 100 * (stated["mean"] - stated.true), 50 * (stated.high - stated.low)
    sizes = (
        [f"{reach.median():.1f}", f"{error.mean():+.1f} ± {1.96 * error.sem():.1f}"] if len(stated) else "--"
    )
    return label, share(lifts.covered), f"{lifts.withheld.mean():.0%}", *sizes


def line(label, lifts):
    print(*figures(label, lifts), lifts.wrong.sum(), sep=" | ")


def report(trials):
    worlds, lifts = pd.DataFrame(trials), lifts_of(trials)
    print("lifts | covered | withheld | median half-width, points | bias, points | wrongly named the winner")
    line("all", lifts)
    for key in ("policy", *(key for key in trials[0]["world"] if key != "only" and lifts[key].nunique() > 1)):
        for value, part in lifts.groupby(key):
            line(f"{key} {value}", part)
    clear = worlds[worlds.lead >= CLEAR_LEAD]
    print(
        "a wrong winner, the incumbent included:",
        share(worlds.winner.notna() & (worlds.winner != worlds.best)),
    )
    print(f"a true lead of {CLEAR_LEAD:.0%} or more is named:", share(clear.winner == clear.best))
    for name, part in clear.groupby("best"):
        print(f"  where {name} leads:", share(part.winner == name))
    print("a policy that truly loses is sent to a test:", share(lifts.tested[lifts.true < 0]))
    print("the held-out check fails:", share(worlds.status == "fail"))
    print(f"median CPU seconds for a world: {worlds.seconds.median():.1f}")


if __name__ == "__main__":
    with fileinput.input() as texts:
        report([json.loads(text) for text in texts if text.startswith("{")])
