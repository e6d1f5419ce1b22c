"""Whole studies: start-up, the first study, two workers, and what is spent outside the compiled loop."""

import os
import tempfile
import time
from functools import partial
from threading import Event, Thread

import psutil

import slatelab
from benchmarks.timing import command, row, seconds
from slatelab.engine.driver import Driver


def study_seconds(*arguments, env=None):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command("run", *arguments, "--out", folder, env=env).check_returncode()
        return time.perf_counter() - start


def many_runs(runs):
    """The share of a study's time outside the loop, and how its memory moved while it ran."""
    step, inside, sizes, over = Driver.step, [0.0], [], Event()

    def timed(*arguments):
        start = time.perf_counter()
        step(*arguments)
        inside[0] += time.perf_counter() - start

    def watch():
        while not over.is_set():
            sizes.append(psutil.Process().memory_info().rss / 1e6)
            over.wait(0.5)

    policies = {kind: {"kind": kind} for kind in ("greedy", "ucb")}
    study = {"runs": runs, "days": 60, "world": {"kind": "feed", "seed": 9}, "policies": policies}
    with tempfile.TemporaryDirectory() as folder:
        slatelab.run(study | {"runs": 2}, out=folder)
        Driver.step = timed
        Thread(target=watch, daemon=True).start()
        start = time.perf_counter()
        slatelab.run(study, workers=1, out=folder)
        total = time.perf_counter() - start
    over.set()
    Driver.step = step
    return 1 - inside[0] / total, sizes[len(sizes) // 10], max(sizes)


def main():
    row("--help", f"{seconds(partial(command, '--help'), 5):.2f} s")
    refused = partial(command, "run", "feedback-loop", "--set", "world.itms=1")
    row("a refused study file", f"{seconds(refused, 5):.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"SLATELAB_CACHE": cache}
        for use in ("first use", "warm"):
            row(f"feedback-loop, {use}", f"{study_seconds('feedback-loop', env=env):.1f} s")
        longer = ("feedback-loop", "--set", "runs=500", "--workers")
        one, two = (study_seconds(*longer, workers, env=env) for workers in (1, 2))
    row("two workers, command line", f"{two:.1f} s", f"one worker {one:.1f} s", one / two)
    outside, early, most = many_runs(5000)
    row(
        "10,000 runs",
        f"{outside:.1%} outside the loop",
        f"{early:.0f} MB after a tenth, {most:.0f} MB at most",
    )


if __name__ == "__main__":
    main()
