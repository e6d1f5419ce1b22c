"""The ranking bandits and PDGD through `slatelab.run` on one core, beside their NumPy loops.

`python -m benchmarks.bandits TRAIN_FILE` takes a ranking file for PDGD, in place of made-up queries.
"""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import dump_svmlight_file

import slatelab
from benchmarks import bandit_baselines as baselines
from benchmarks.timing import row, seconds
from slatelab.worlds.letor.reading import made_up
from slatelab.worlds.letor.settings import LetorSettings
from slatelab.worlds.letor.world import USERS

ATTRACTION, SLOTS, STEPS = np.array([0.2] * 2 + [0.05] * 14), 2, 100_000

cpu_seconds = partial(seconds, repeats=2, clock=time.process_time)


def compare(title, world, kind, baseline, runs):
    study = {"runs": runs, "days": STEPS // 1000, "world": world, "policies": {kind: {"kind": kind}}}
    ours = runs * STEPS / cpu_seconds(lambda: slatelab.run(study, workers=1))
    theirs = STEPS // 5 / cpu_seconds(lambda: baseline(steps=STEPS // 5, seed=0))
    row(title, f"{ours:,.0f} visits/s", f"NumPy {theirs:,.0f}", ours / theirs)


def bandits():
    for kind in baselines.BANDITS:
        cascade = not kind.startswith("pbm")
        world = {"kind": "table", "attraction": ATTRACTION.tolist(), "slate": SLOTS}
        world["clicks"] = {"model": "cascade" if cascade else "pbm"}
        baseline = partial(baselines.total_regret, kind, ATTRACTION, SLOTS, cascade=cascade)
        compare(f"`{kind}`, 16 items", world, kind, baseline, runs=20)


def pdgd(path):
    world = {"kind": "letor", "train": str(path), "holdout": 0.0}
    loaded = LetorSettings.model_validate(world).load()
    click, stop = map(np.array, USERS["navigational"])
    starts, grades = loaded.briefing.starts[1:-1], np.searchsorted(click, loaded.attraction.values[0])
    queries = list(zip(np.split(loaded.briefing.vectors, starts), np.split(grades, starts), strict=True))
    title = f"`pdgd`, {queries[0][0].shape[1]} features, {len(grades) / len(queries):.0f} documents a query"
    compare(title, world, "pdgd", partial(baselines.pdgd, queries, click, stop), runs=5)


if __name__ == "__main__":
    bandits()
    with TemporaryDirectory() as folder:
        features, grades, ids, sizes = made_up(0, queries=200, features=300)
        dump_svmlight_file(
            features, grades, str(path := Path(folder, "train")), query_id=np.repeat(ids, sizes)
        )
        for file in path, *sys.argv[1:]:
            pdgd(file)
