"""The same work here and in another installation, which take turns so that a busy machine slows both alike.

python -m benchmarks.released OTHER_PYTHON [WORD ...]

Words choose among the workloads by name. Times are the least CPU seconds of a few, through the API.
"""

import argparse
import subprocess
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from benchmarks.timing import row
from benchmarks.waits import write_search_log

_WORKER = """
import sys, time, numpy as np, slatelab
from slatelab.policies.linear import LinearThompson, LinUCB
from slatelab.study.export import export_log

def study(policy, runs, days, **world):
    return {"runs": runs, "days": days, "world": world, "policies": {"p": policy}}

def play(kind, runs, days=60, items=600, **more):
    slatelab.run(study({"kind": kind}, runs, days, kind="feed", seed=9, items=items, **more), workers=1)

def shop():
    slatelab.run(study({"kind": "linucb"}, 2, 5, kind="storefront", seed=9, visits_per_day=1000), workers=1)

class Plain:
    def __init__(self, world):
        pass

    def score(self, visit, rng):
        return rng.random(len(visit.candidates))

rng = np.random.default_rng(0)
x = rng.normal(size=(50_000, 100))
paid = {n: x[:, :n] @ rng.normal(size=(n, 8)) / n**0.5 + rng.normal(size=(len(x), 8)) for n in (17, 100)}
contexts = {n: x[:, :n].copy() for n in paid}

def replay(kind, features):
    kind(8, features).replay(contexts[features], paid[features])

def export(path):
    export_log(study({"kind": "thompson"}, 1, 10, kind="feed"))

def fair(path):
    world = {"kind": "log", "path": path, "visits_per_day": 1000}
    slatelab.run(study({"kind": "greedy", "fairness": 0.5}, 2, 5, **world), workers=1)

path = sys.argv[1]
for line in sys.stdin:
    start = time.process_time()
    exec(line)
    print(time.process_time() - start, flush=True)
"""

WORKLOADS = {  # a statement, and how many times it is timed
    "feed, greedy": ("play('greedy', 40)", 25),
    "feed, Thompson": ("play('thompson', 4)", 25),
    "feed, UCB": ("play('ucb', 10)", 25),
    "60,000 items, greedy": ("play('greedy', 5, 500, 60_000)", 5),
    "60,000 items, UCB": ("play('ucb', 2, 250, 60_000)", 5),
    "60,000 items, Thompson": ("play('thompson', 2, 250, 60_000)", 5),
    "greedy, learning nightly": ("play('greedy', 30, dynamics={'delay': {}})", 5),
    **{
        f"`{kind}`": (f"play('{kind}', 2)", 7)
        for kind in ("personal_ucb", "personal_thompson", "factorisation")
    },
    "a plug-in in plain Python": ("play(Plain, 2, 5)", 7),
    "the storefront": ("shop()", 5),
    "LinUCB, 17 features": ("replay(LinUCB, 17)", 9),
    "linear Thompson, 17 features": ("replay(LinearThompson, 17)", 9),
    "LinUCB, 100 features": ("replay(LinUCB, 100)", 5),
    "linear Thompson, 100 features": ("replay(LinearThompson, 100)", 5),
    "export with Thompson's propensities, 4,000 visits": ("export(path)", 1),
    "`fairness` in a long-tailed fitted world, 10,000 visits": ("fair(path)", 2),
}


def ask(worker, statement):
    print(statement, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("words", nargs="*")
    options, pipes = parser.parse_args(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        log = write_search_log(f"{stack.enter_context(TemporaryDirectory())}/log.parquet", 20_000)
        workers = [
            stack.enter_context(subprocess.Popen([python, "-I", "-c", _WORKER, log], **pipes))
            for python in (sys.executable, options.python)
        ]
        for name, (statement, repeats) in WORKLOADS.items():
            if all(word in name for word in options.words):
                turns = [[ask(worker, statement) for worker in workers] for _ in range(1 + repeats)]
                ours, theirs = map(min, zip(*turns[1:], strict=True))  # the first pays for compiling
                row(name, f"{ours:.3f} s", f"the other {theirs:.3f} s", theirs / ours)


if __name__ == "__main__":
    main()
