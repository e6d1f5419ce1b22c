"""The back-test: give the product only a hidden world's log, and compare its verdict with the truth.

python -m benchmarks.backtest SUITE [WORLDS] [--first-seed SEED] 2> worlds.jsonl
"""

import argparse
import json
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import slatelab
from benchmarks.backtest_report import report
from benchmarks.hidden_users import true_clicks
from benchmarks.hidden_worlds import MISFITS, MODELS, impersonal
from benchmarks.movielens import movielens
from benchmarks.production_worlds import learning, personalised, retrieval
from benchmarks.serving import EVIDENCE
from slatelab.study.file.plan import plan
from slatelab.study.file.text import StudyText

CANDIDATES = {"frozen": {"kind": "greedy", "frozen": True}, "learning": {"kind": "thompson"}}
SHARES = (0.0, 0.02, 0.1)
SUITES = {  # what draws a world, and its arguments, which are crossed; `only` leaves one candidate
    "inside": (impersonal, {"kind": MODELS, "explore": SHARES, "pages": (4000, 20_000)}),
    "power": (impersonal, {"kind": MODELS, "only": tuple(CANDIDATES), "explore": (0.1,), "pages": (50_000,)}),
    "outside": (impersonal, {"kind": MISFITS, "explore": SHARES, "pages": (2000, 8000, 20_000)}),
    "personalised": (
        personalised,
        {
            "knows": ("tastes", "intent"),
            "evidence": EVIDENCE,
            "explore": SHARES,
            "layout": ("list", "grid"),
            "pages": (12_000,),
        },
    ),
    "learning": (
        learning,
        {"learner": ("bandit", "nightly", "nightly personal"), "explore": SHARES, "pages": (6000, 20_000)},
    ),
    "retrieval": (retrieval, {"evidence": EVIDENCE, "explore": SHARES, "pages": (6000,)}),
    "movielens": (movielens, {"evidence": EVIDENCE, "explore": SHARES, "pages": (15_000,)}),
}
WORLDS, RUNS, DAYS, VISITS = 36, 64, 5, 1000


def study_of(case, candidates, seed, folder):
    def saved(name, frame):
        frame.to_parquet(path := Path(folder, f"{name}.parquet"))
        return str(path)

    world = {"kind": "log", "visits_per_day": VISITS} | {key: saved(key, f) for key, f in case.files.items()}
    policies = {"logged": {"kind": "logged"}} | {name: CANDIDATES[name] for name in candidates}
    if case.rival is not None:
        policies["personal"] = {"kind": "scores", "path": saved("rival", case.rival)}
    verdict_only = {"off_policy": False, "ab_test": {"shares": []}}
    return {"seed": seed, "runs": RUNS, "days": DAYS, "world": world, "policies": policies} | verdict_only


def trial(suite, seed):
    """The seed decides the world. Consecutive seeds go through the arguments, the first fastest."""
    start, (draw, axes) = time.process_time(), SUITES[suite]
    grid = list(product(*reversed(axes.values())))
    point = dict(zip(axes, reversed(grid[seed % len(grid)]), strict=True))
    case = draw(seed, **{key: value for key, value in point.items() if key != "only"})
    with tempfile.TemporaryDirectory() as folder:
        table = study_of(case, [point["only"]] if "only" in point else CANDIDATES, seed, folder)
        if suite == "power":
            del table["runs"]
        summary = slatelab.run(table, workers=1).summary
        clicks = true_clicks(plan(StudyText.read(table))[0].study, case)
    cell, (best, second, *_) = summary["cells"][0], sorted(clicks, key=clicks.get, reverse=True)
    return {
        "seed": seed,
        "world": point,
        "status": summary["calibration"]["status"],
        "best": best,
        "lead": clicks[best] / clicks[second] - 1,
        "winner": cell["winner"],
        "tested": cell["decision"]["policy"] if cell["decision"]["action"] == "test" else None,
        "lifts": {
            name: {"true": clicks[name] / clicks["logged"] - 1} | (lift or {})
            for name, lift in cell["lifts"].items()
        },
        "seconds": round(time.process_time() - start, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", choices=SUITES, nargs="?", default="inside")
    parser.add_argument("worlds", type=int, nargs="?", default=WORLDS)
    parser.add_argument(
        "--first-seed", type=int, help="left out, each suite has seeds of its own, below 100,000"
    )
    given = parser.parse_args()
    first = 10_800 * list(SUITES).index(given.suite) if given.first_seed is None else given.first_seed
    trials = []
    for seed in range(first, first + given.worlds):
        trials.append(trial(given.suite, seed))
        print(json.dumps(trials[-1]), file=sys.stderr, flush=True)
    report(trials)


if __name__ == "__main__":
    main()
