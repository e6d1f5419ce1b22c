"""What users wait for, as whole commands with a warm cache.

python -m benchmarks.waits [--pages N ...]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd

from benchmarks.logs import SLATELAB, cost, measure
from benchmarks.timing import row

SLOTS, CANDIDATES = 10, 40


def write_search_log(path, pages, seed=0):
    """Two weeks, with a Zipf query for every 20 pages. The ranker half knows its items; 2% are random."""
    rng, queries = np.random.default_rng(seed), pages // 20
    items = (rng.integers(50_000, size=(queries, 1)) + np.arange(CANDIDATES) * 1009) % 50_000
    logit = rng.normal(-2.2, 0.5, 50_000)[items] + rng.normal(0, 0.6, items.shape)
    view, share = logit + rng.normal(0, 0.7, items.shape), 1 / np.arange(1, queries + 1)
    query, random = rng.choice(queries, pages, p=share / share.sum()), rng.random(pages) < 0.02
    noise = rng.standard_normal((pages, CANDIDATES), np.float32)
    place = np.argsort(-0.4 * noise - view[query].astype(np.float32) * ~random[:, None])[:, :SLOTS]
    chance = 1 / (1 + np.exp(-logit[query[:, None], place])) / np.arange(1, SLOTS + 1) ** 0.8
    by_page = {
        "request_id": np.arange(pages),
        "user_id": rng.integers(pages // 4, size=pages),
        "timestamp": 1_750_000_000 + np.arange(pages) * (14 * 86_400) // pages,
        "query": query,
        "randomised": random,
    }
    by_row = {
        "item_id": items[query[:, None], place].ravel(),
        "position": np.tile(np.arange(1, SLOTS + 1, dtype=np.int8), pages),
        "click": (rng.random(chance.shape) < chance).ravel(),
    }
    pd.DataFrame({name: np.repeat(values, SLOTS) for name, values in by_page.items()} | by_row).to_parquet(
        path
    )
    return path


def verdict(folder, pages):
    folder = Path(mkdtemp(dir=folder))
    log, study = folder / "log.parquet", folder / "study.toml"
    # In a process of its own, since a child inherits its parent's peak memory.
    measure(f"from benchmarks.waits import write_search_log; write_search_log({str(log)!r}, {pages})")
    first = measure(SLATELAB, "init", log, "--out", study)
    second = measure(SLATELAB, "run", study, "--out", folder / "results")
    return first, second


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, nargs="*", default=[200_000, 2_000_000])
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        verdict(folder := Path(name), 5000)  # pays for compiling
        for pages in options.pages:
            first, second = verdict(folder, pages)
            row(
                f"`init`, then `run`: {pages:,} pages",
                f"{first[0] + second[0]:.0f} s",
                f"{cost(first)}; {cost(second)}",
            )


if __name__ == "__main__":
    main()
