"""The linear policies, learning after every round, beside NumPy and Vowpal Wabbit's native driver.

python -m benchmarks.linear [PEER_PYTHON]

The peer, vowpal-wabbit-next, has no build for this Python. Give an interpreter that has it.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.linalg import blas

from benchmarks.timing import row, seconds
from slatelab.policies.linear import LinearThompson, LinUCB

ARMS = 8
_DRIVER = """
import sys, timeit
from vowpal_wabbit_next import run_cli_driver
modes = (lambda: run_cli_driver(sys.argv[1:], onethread=True), lambda: run_cli_driver(sys.argv[1:]))
print(min(min(timeit.repeat(mode, number=1, repeat=3)) for mode in modes))
"""


def problem(rounds, features):
    rng = np.random.default_rng(0)
    contexts = rng.normal(size=(rounds, features))
    means = contexts @ rng.normal(size=(features, ARMS)) / features**0.5
    return contexts, means + rng.normal(size=means.shape)


def sherman_morrison(contexts, rewards, thompson):
    """The careful baseline: one matrix product for all arms, and an update in place."""
    rounds, size = contexts.shape
    covariance, weights = np.tile(np.eye(size), (ARMS, 1, 1)), np.zeros((ARMS, size))
    stacked = covariance.reshape(-1, size)
    optimism = np.sqrt(np.log(2.0 + np.arange(rounds)))
    boldness = np.random.default_rng(0).normal(size=(rounds, ARMS)) if thompson else optimism
    for x, earned, bold in zip(contexts, rewards, boldness, strict=True):
        gains = (stacked @ x).reshape(ARMS, size)
        means, variances = weights @ x, gains @ x
        arm = (means + bold * np.sqrt(variances)).argmax()
        gain, share = gains[arm], 1 / (1 + variances[arm])
        blas.dger(-share, gain, gain, a=covariance[arm].T, overwrite_a=True)
        weights[arm] += share * (earned[arm] - means[arm]) * gain


def inverting_draws(precision, moments, x, z):
    """Thompson scores from inverting every arm's matrix; z has one normal for each arm."""
    gains = np.linalg.inv(precision) @ x
    return np.sum(gains * moments, axis=1) + z * np.sqrt(gains @ x)


def cholesky_draws(factors, moments, x, z):
    """Thompson scores from whole weight vectors, L'^-1 (L^-1 b + z); z has one normal for each weight."""
    scores = np.empty(z.shape[:-1])
    for arm, factor in enumerate(factors):
        centre = blas.dtrsv(factor.T, moments[arm], trans=1)
        scores[..., arm] = x @ blas.dtrsm(1.0, factor.T, np.atleast_2d(centre + z[..., arm, :]).T).squeeze()
    return scores


def textbook_thompson(contexts, rewards, whole_vectors):
    size, rng = contexts.shape[1], np.random.default_rng(0)
    precision, moments = np.tile(np.eye(size), (ARMS, 1, 1)), np.zeros((ARMS, size))
    factors = precision.copy()
    for x, earned in zip(contexts, rewards, strict=True):
        if whole_vectors:
            arm = cholesky_draws(factors, moments, x, rng.normal(size=(ARMS, size))).argmax()
        else:
            arm = inverting_draws(precision, moments, x, rng.normal(size=ARMS)).argmax()
        precision[arm] += np.outer(x, x)
        moments[arm] += earned[arm] * x
        if whole_vectors:  # only the chosen arm needs a new factor
            factors[arm] = np.linalg.cholesky(precision[arm])


def vowpal_wabbit(python, contexts, rewards):
    """Rounds a second of its driver over a cache file, in its faster mode."""
    with tempfile.TemporaryDirectory() as folder:
        text, cache = Path(folder, "rounds.txt"), Path(folder, "rounds.cache")
        costs = " ".join(f"{arm + 1}:%.4f" for arm in range(ARMS))
        features = " ".join(f"{i}:%.4f" for i in range(contexts.shape[1]))
        np.savetxt(text, np.hstack([-rewards, contexts]), f"{costs} | {features}")
        options = f"--cbify {ARMS} --cbify_cs --epsilon 0.05 --cb_force_legacy --cb_type dm --quiet".split()
        options += ["-d", str(text), "--cache_file", str(cache)]  # the first call writes the cache
        return len(contexts) / float(subprocess.check_output([python, "-c", _DRIVER, *options]))


def rate(work, contexts, rewards, rounds, *options, repeats=3):
    return rounds / seconds(lambda: work(contexts[:rounds], rewards[:rounds], *options), repeats)


def ours(contexts, rewards, kind):
    kind(ARMS, contexts.shape[1]).replay(contexts, rewards)


def compare(workload, speed, peers):
    for peer, theirs in peers.items():
        if theirs:
            row(workload, f"{speed:,.0f} rounds/s", f"{peer} {theirs:,.0f}", speed / theirs)


def main(peer=None):
    for features, rounds in (17, 200_000), (100, 50_000):
        data = problem(rounds, features)
        driver = peer and vowpal_wabbit(peer, *data)
        for kind in LinUCB, LinearThompson:
            baseline = rate(sherman_morrison, *data, 10_000, kind is LinearThompson)
            peers = {"NumPy": baseline, "Vowpal Wabbit's driver": driver}
            compare(
                f"{kind.__name__}, {ARMS} arms, {features} features", rate(ours, *data, rounds, kind), peers
            )
    for features, rounds, few in (10, 200_000, 2000), (50, 50_000, 500), (100, 20_000, 100), (500, 5000, 5):
        data = problem(rounds, features)
        peers = {
            "inverting each step": rate(textbook_thompson, *data, few, False, repeats=1),
            "Cholesky draws": rate(textbook_thompson, *data, 4 * few, True, repeats=1),
        }
        compare(
            f"LinearThompson, {features} features",
            rate(ours, *data, rounds, LinearThompson, repeats=1),
            peers,
        )

    policy, (contexts, rewards) = LinearThompson(ARMS, 17), problem(2000, 17)

    def serve():
        for x, earned in zip(contexts, rewards, strict=True):
            arm = policy.select(x)
            policy.update(x, arm, earned[arm])

    row("one select and one update from Python, 17 features", f"{seconds(serve) / 2000 * 1e6:.0f} µs")


if __name__ == "__main__":
    main(*sys.argv[1:])
