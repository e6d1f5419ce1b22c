"""The back-test: give the product only a hidden world's log, and compare its verdict with the truth.

python -m benchmarks.backtest inside|power|outside [WORLDS]
"""

import copy
import json
import sys
import tempfile
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import slatelab
from benchmarks.hidden_worlds import MISFITS, MODELS, Hidden
from slatelab.clicks.fitting.posterior import Parameters
from slatelab.logs.write import write_log
from slatelab.policies.deploy import NamedPolicy
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.execution.samples import Samples
from slatelab.study.execution.workers import play_batch
from slatelab.study.file.plan import plan
from slatelab.study.file.text import StudyText

CANDIDATES = {"frozen": {"kind": "greedy", "frozen": True}, "learning": {"kind": "thompson"}}
BOTH = tuple(CANDIDATES)
SUITES = {  # worlds by default; then kinds, pages, shares of random pages and candidates, which are crossed
    "inside": (216, MODELS, (2000, 8000, 30_000), (0.0, 0.02, 0.1, 0.5), [BOTH]),
    "power": (72, MODELS, (50_000,), (0.1,), [("frozen",), ("learning",)]),
    "outside": (72, MISFITS, (2000, 8000, 30_000), (0.02, 0.1), [BOTH]),
}
RUNS, DAYS, VISITS = 200, 5, 1000


def in_one_world(study, users, runs):
    """The study in the fitted world, with these users in place of every posterior draw."""
    world = copy.copy(study.world.load())
    world.fitted, world.uncertain = copy.copy(world.fitted), False
    fixed = world.fitted.draw(0)._replace(parameters=Parameters(*users(world.fitted)))
    world.fitted.draw = lambda *_: fixed
    world.calibration = world.withheld = None
    policies = [NamedPolicy(*entry) for entry in study.policies.items()]
    records = play_batch(world, policies, 99, DAYS, list(range(runs))).records
    return Comparison.of(study, world, [Samples.of(part) for part in records])


def trial(seed, kind, pages, explore, candidates):
    hidden = Hidden.draw(seed, kind, pages, explore)
    policies = {"logged": {"kind": "logged"}} | {name: CANDIDATES[name] for name in candidates}
    with tempfile.TemporaryDirectory() as folder:
        log = write_log(hidden.log, Path(folder, "log.parquet"))
        world = {"kind": "log", "path": str(log), "visits_per_day": VISITS}
        table = {"runs": RUNS, "days": DAYS, "world": world, "policies": policies, "ab_test": {"shares": []}}
        summary = slatelab.run(table, workers=1).summary
        study = plan(StudyText.read(table))[0].study
        truth = in_one_world(study, hidden.users, RUNS)
        best_fit = in_one_world(study, lambda fitted: fitted.posterior.best, RUNS // 4)
    cell, (best, second, *_) = summary["cells"][0], truth.contenders
    estimated = {check["policy"]: check["estimated"] for check in cell["off_policy"]}.get("frozen")
    return {
        "kind": kind,
        "pages": pages,
        "explore": explore,
        "status": summary["calibration"]["status"],
        "best": best,
        "lead": truth.lead(best, second).mean,
        "winner": cell["winner"],
        "best_fit_winner": best_fit.winner,
        "decision": cell["decision"]["action"],
        "tested": cell["decision"]["policy"],
        **{f"true {name}": truth.lift(name).mean for name in candidates},
        **{f"slatelab {name}": list(cell["lifts"][name].values()) for name in candidates},
        **{f"best-fit world {name}": list(best_fit.lift(name)) for name in candidates},
        "off-policy frozen": estimated and list(estimated.values()),
    }


def share(hits):
    if not len(hits):
        return "no such world"
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return f"{hits.mean():.0%} ({low:.0%} to {high:.0%}) of {len(hits)}"


def misses(trials, method, policy):
    """Each estimate's error, and how far its interval reaches."""
    trials = trials.dropna(subset=f"{method} {policy}")
    mean, _, high = np.array(trials[f"{method} {policy}"].tolist(), float).reshape(-1, 3).T
    return mean - trials[f"true {policy}"].to_numpy(), high - mean


def coverage(trials, method, policy):
    error, reach = misses(trials, method, policy)
    return share(np.abs(error) <= reach)


def report(trials):
    print("method | policy | coverage | width over need, scaled | plain | bias in points")
    for method, policy in [*product(("slatelab", "best-fit world"), BOTH), ("off-policy", "frozen")]:
        error, reach = misses(trials, method, policy)
        if len(error):
            scaled = 1 / np.quantile(np.abs(error) / reach, 0.95)
            plain = reach.mean() / np.quantile(np.abs(error), 0.95)
            bias = f"{100 * error.mean():+.1f} ± {196 * error.std() / len(error) ** 0.5:.1f}"
            print(
                method,
                policy,
                coverage(trials, method, policy),
                f"{scaled:.2f}",
                f"{plain:.2f}",
                bias,
                sep=" | ",
            )
    for column in ("winner", "best_fit_winner"):
        print(f"wrong {column}:", share(trials[column].notna() & (trials[column] != trials.best)))
    for most in (np.inf, 0.1):
        clear = trials[trials.lead.between(0.05, most)]
        print(f"right winner, at a true lead from 0.05 to {most}:", share(clear.winner == clear.best))
    harmful = [row.decision == "test" and row[f"true {row.tested}"] < 0 for _, row in trials.iterrows()]
    print("a test advised of a policy that truly loses:", share(np.array(harmful)))
    print("the held-out check fails:", share(trials.status == "fail"))
    print("part | coverage, frozen | learning | the held-out check fails")
    for key in ("kind", "pages", "explore"):
        for value, part in trials.groupby(key):
            covered = (coverage(part, "slatelab", policy) for policy in BOTH)
            print(f"{key} {value}", *covered, share(part.status == "fail"), sep=" | ")


def main(suite="inside", worlds=None):
    count, *axes = SUITES[suite]
    grid = (point[::-1] for point in product(*axes[::-1]))
    trials = []
    for seed, point in enumerate(
        islice(cycle(grid), int(worlds or count)), 10_000 * list(SUITES).index(suite)
    ):
        trials.append(trial(seed, *point))
        print(json.dumps(trials[-1]), file=sys.stderr, flush=True)
    report(pd.DataFrame(trials))


if __name__ == "__main__":
    main(*sys.argv[1:])
