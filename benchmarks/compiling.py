"""What compiling costs: first use, and a new pairing of parts that are already compiled. In wall time.

python -m benchmarks.compiling [OTHER_SLATELAB]

With the path of another installation's `slatelab` command, it is timed beside this one.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from benchmarks.timing import row

OURS = [sys.executable, "-m", "slatelab"]
FEED = {"kind": "feed"}
CHANGING = FEED | {"dynamics": {"satiation": {}}}
GREEDY, THOMPSON, EPSILON = {"kind": "greedy"}, {"kind": "thompson"}, {"epsilon": 0.1}

COMPILED = [(FEED, THOMPSON), (CHANGING, GREEDY | EPSILON)]
PAIRINGS = {
    "a policy and a world": (CHANGING, THOMPSON),
    "a wrapper and a ranker": (FEED, THOMPSON | EPSILON),
}


def study_seconds(program, cache, *arguments):
    """Of `slatelab run` in a new process, with nothing to resume from."""
    env = os.environ | {"SLATELAB_CACHE": str(cache)}
    if program != OURS:
        env.pop("PYTHONPATH", None)  # it would lead the other installation to this source
    with TemporaryDirectory() as out:
        start = time.perf_counter()
        subprocess.run([*program, "run", *arguments, "--out", out], env=env, capture_output=True, check=True)
        return time.perf_counter() - start


def first_use(program, studies=("feedback-loop", "churn")):
    with TemporaryDirectory() as cache:
        return sum(study_seconds(program, cache, study, "--set", "runs=2") for study in studies)


def new_pairings(program):
    """For each pairing: how much longer its first study takes than the same study run again."""
    with TemporaryDirectory() as folder:
        file, warm = Path(folder, "study.toml"), Path(folder, "warm")

        def seconds(cache, world, policy):
            file.write_text(tomli_w.dumps({"runs": 2, "days": 2, "world": world, "policies": {"it": policy}}))
            return study_seconds(program, cache, file)

        for study in COMPILED:
            seconds(warm, *study)
        caches = {name: shutil.copytree(warm, Path(folder, name)) for name in PAIRINGS}
        return {name: seconds(caches[name], *s) - seconds(caches[name], *s) for name, s in PAIRINGS.items()}


def main(other=None):
    ours, theirs = first_use(OURS), other and first_use([other])
    beside = (f"the other {theirs:.1f} s", theirs / ours) if other else ()
    row("first use: feedback-loop and churn at 2 runs", f"{ours:.1f} s", *beside)
    ours, theirs = new_pairings(OURS), other and new_pairings([other])
    for name in PAIRINGS:
        beside = f"the other {theirs[name]:+.1f} s" if other else ""
        row(f"a new pairing of {name}, over running it again", f"{ours[name]:+.1f} s", beside)


if __name__ == "__main__":
    main(*sys.argv[1:])
