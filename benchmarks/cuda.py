"""On a CUDA card: checks that its results agree with the CPU's, and times it against all CPU cores.

Exits 1 if they disagree. It needs only numpy, numba, numba-cuda, pydantic, joblib, psutil, platformdirs and
threadpoolctl.
"""

import argparse
import sys
import time
from statistics import NormalDist

import numpy as np

from benchmarks.timing import row
from slatelab.engine.machine import usable_cores
from slatelab.errors import InputError
from slatelab.study.execution.cuda import require_card
from slatelab.study.execution.runner import Runner
from slatelab.study.file.plan import plan
from slatelab.study.file.text import StudyText

FEED = {"kind": "feed", "seed": 9}
SHOP = {"kind": "storefront", "seed": 9, "visits_per_day": 1000}
LINEAR = {kind: {"kind": kind, "features": "estimated"} for kind in ("linucb", "linear_thompson")}

WORKLOADS = {  # the world, its policies, days, and the share of --runs
    "feed, greedy, 60 days": (FEED, {"greedy": {"kind": "greedy"}}, 60, 1),
    "feed, greedy, 365 days": (FEED, {"greedy": {"kind": "greedy"}}, 365, 1),
    "feed, UCB, 365 days": (FEED, {"ucb": {"kind": "ucb"}}, 365, 1),
    "feed, Thompson, 365 days": (FEED, {"thompson": {"kind": "thompson"}}, 365, 1),
    "storefront, two linear policies, 20 days": (SHOP, LINEAR, 20, 1 / 8),
}
_CPU_SHARE = 8  # the CPU's pace does not depend on the number of runs, so it plays this many times fewer
_FALSE_ALARMS = 1e-4


def agreement(card, cpu):
    """The share of runs that are equal up to rounding, and whether the devices agree.

    A last digit can turn one click, after which a run goes its own way. So most runs must be equal,
    and the others must not move the mean of any metric.
    """
    equal, scores = [], []
    for ours, theirs in zip(card, cpu, strict=True):
        expected = np.array(list(theirs.overall.values()))
        found = np.array([ours.overall[name][: expected.shape[1]] for name in theirs.overall])
        close = np.isclose(found, expected, rtol=1e-6, atol=1e-9)
        gaps = np.where(close, 0, found - expected)
        equal.append(close.all(axis=0).mean())
        scores += list(np.abs(gaps.sum(axis=1)) / np.sqrt((gaps**2).sum(axis=1) + 1e-300))
    limit = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / len(scores))
    return min(equal), bool(min(equal) > 0.5 and np.all(np.array(scores) < limit))


def timed(device, variant, runs):
    """Samples, and visits a second with set-up and measuring, after one run that pays for compiling."""
    runner = Runner(device=device)
    runner.samples(variant.requests(1), "")
    start = time.perf_counter()
    samples = runner.samples(variant.requests(runs), "")
    return samples, sum(one.daily["visits"].sum() for one in samples) / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=16_384)
    parser.add_argument("--days", type=int, help="in place of each workload's own")
    parser.add_argument("--threads", type=int, help="in a block of the card, for tuning")
    options, agreed = parser.parse_args(), True
    try:
        require_card(None)
    except InputError as error:
        sys.exit(str(error))
    from slatelab.engine.cuda import card

    card.THREADS_PER_BLOCK = options.threads or card.THREADS_PER_BLOCK
    for name, (world, policies, days, share) in WORKLOADS.items():
        study = {"days": options.days or days, "world": world, "policies": policies}
        (variant,), runs = plan(StudyText.read(study, ())), max(2, int(options.runs * share))
        ours, our_pace = timed("cuda", variant, runs)
        theirs, their_pace = timed("cpu", variant, max(2, runs // _CPU_SHARE))
        equal, agrees = agreement(ours, theirs)
        agreed &= agrees
        row(
            f"{name}, {runs:,} runs",
            f"{our_pace:,.0f} visits/s; {'agrees' if agrees else 'DISAGREES'}, {equal:.1%} of runs equal",
            f"{usable_cores()} cores {their_pace:,.0f} visits/s",
            our_pace / their_pace,
        )
    sys.exit(0 if agreed else 1)


if __name__ == "__main__":
    main()
