"""IPS, SNIPS and DR with intervals on 1M rows x 80 actions, and the commands on a large log.

obp needs its own environment: pip install torch, then pip install --no-deps --ignore-requires-python obp.
"""

import time
import tracemalloc
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.logs import SLATELAB, cost, measure
from benchmarks.timing import command, row, seconds
from slatelab.estimate.off_policy.arrays import evaluate_arrays
from slatelab.study.export import Simulation

ROWS, ACTIONS = 1_000_000, 80
NAMES = ("ips", "snips", "dr")


def workload():
    rng = np.random.default_rng(0)
    logger, rates = rng.dirichlet(np.full(ACTIONS, 5)), rng.uniform(0.02, 0.3, ACTIONS)
    action, target = rng.choice(ACTIONS, ROWS, p=logger), rng.random((ROWS, ACTIONS))
    target /= target.sum(axis=1, keepdims=True)
    predicted = rng.random((ROWS, ACTIONS))
    predicted *= 2 * rates
    reward = (rng.random(ROWS) < rates[action]).astype(int)
    return {
        "action": action,
        "reward": reward,
        "propensity": logger[action],
        "target": target,
        "predicted": predicted,
    }


def ours(**log):
    estimates = evaluate_arrays(**log).estimates
    return [estimates[name].mean for name in NAMES]


def numpy_baseline(action, reward, propensity, target, predicted):
    """Normal intervals for the three estimates. It checks nothing, and gives no lifts or diagnostics."""
    rows = np.arange(len(action))
    weight = target[rows, action] / propensity
    ips = weight * reward
    snips = ips.sum() / weight.sum()
    dr = np.einsum("ij,ij->i", target, predicted) + weight * (reward - predicted[rows, action])
    terms = ips, snips + weight * (reward - snips) / weight.mean(), dr
    return [(term.mean(), 1.96 * term.std() / np.sqrt(len(term))) for term in terms]


def open_bandit_pipeline(action, reward, propensity, target, predicted):
    """With 100 bootstrap samples, the default of its OffPolicyEvaluation."""
    from obp.ope import DoublyRobust, InverseProbabilityWeighting, SelfNormalizedInverseProbabilityWeighting

    log = {"reward": reward, "action": action, "pscore": propensity, "action_dist": target[:, :, None]}
    log |= {
        "estimated_rewards_by_reg_model": predicted[:, :, None],
        "n_bootstrap_samples": 100,
        "random_state": 0,
    }
    estimators = InverseProbabilityWeighting(), SelfNormalizedInverseProbabilityWeighting(), DoublyRobust()
    return [estimator.estimate_interval(**log)["mean"] for estimator in estimators]


def extra_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def arrays():
    log, title = workload(), "IPS, SNIPS and DR with intervals, 1M rows x 80 actions"
    np.testing.assert_allclose(ours(**log), [mean for mean, _ in numpy_baseline(**log)])
    own = seconds(lambda: ours(**log), clock=time.process_time)
    spelled = f"{own:.3f} s, {extra_megabytes(lambda: ours(**log)):.0f} MB extra"
    theirs = seconds(lambda: numpy_baseline(**log), clock=time.process_time)
    row(title, spelled, f"NumPy, unchecked: {theirs:.3f} s", theirs / own)
    if find_spec("obp"):
        np.testing.assert_allclose(ours(**log), open_bandit_pipeline(**log), rtol=0.002)
        theirs = seconds(lambda: open_bandit_pipeline(**log), repeats=1, clock=time.process_time)
        memory = extra_megabytes(lambda: open_bandit_pipeline(**log))
        row(title, spelled, f"obp: {theirs:.2f} s, {memory:.0f} MB extra", theirs / own)


def commands():
    world = {"kind": "feed", "users": 20_000, "items": 600, "slate": 10, "seed": 9}
    study = {"days": 5, "world": world, "policies": {"random": {"kind": "random"}}}
    with TemporaryDirectory() as folder:
        log, policy = Simulation.of(study).write(Path(folder, "log.parquet")), Path(folder, "policy.csv")
        for name, *options in ("evaluate",), ("bias",), ("learn", "--out", policy):
            taken = seconds(lambda: command(name, log, *options).check_returncode(), repeats=1)  # noqa: B023
            row(f"`slatelab {name}`, 1M impressions", f"{taken:.1f} s")


def scores_by_request(pages, items=6_000, slots=5):
    """The target lists five items for each page, and leaves the catalogue's others tied below them."""
    rng = np.random.default_rng(0)
    shown = (rng.integers(items, size=(pages, 1)) + np.arange(slots) * 7) % items
    rows = {"request_id": np.repeat(np.arange(pages), slots), "item_id": shown.ravel()}
    log = rows | {"position": np.tile(np.arange(slots), pages), "click": rng.random(shown.size) < 0.1}
    with TemporaryDirectory() as folder:
        paths = Path(folder, "log.csv"), Path(folder, "scores.csv")
        pd.DataFrame(log | {"propensity": 1 / items}).to_csv(paths[0], index=False)
        listed = (shown + rng.integers(items, size=(pages, 1))) % items
        pd.DataFrame(rows | {"item_id": listed.ravel(), "score": rng.random(shown.size)}).to_csv(
            paths[1], index=False
        )
        measure(SLATELAB, "evaluate", paths[0], "--target", paths[1])  # pays for compiling
        taken = measure(SLATELAB, "evaluate", paths[0], "--target", paths[1])
    row(f"`slatelab evaluate`, top-5 scores by request, {pages:,} pages, {items:,} items", cost(taken))


if __name__ == "__main__":
    for pages in 20_000, 200_000:  # first, since a child inherits its parent's peak memory
        scores_by_request(pages)
    arrays()
    commands()
