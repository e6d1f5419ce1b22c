"""A/A tests through `slatelab.readout`: how often does it name a winner where there is none?

python -m benchmarks.readout [TESTS]
"""

import sys
from itertools import product

import numpy as np
from scipy.stats import binomtest

import slatelab
from slatelab.logs.log import Log

DAYS = 14
SHARES = {  # of the treatment, by day
    "no ramp-up": np.full(DAYS, 0.5),
    "ramp-up": np.repeat([0.02, 0.1, 0.5], [3, 4, 7]),
}


def ab_log(seed, shares, lift=0.0, users=2000, pages=12_000):
    """One item a page. Users differ in how often they come and click, and the click rate doubles."""
    rng = np.random.default_rng([seed, 31])
    habit, keenness = rng.lognormal(0, 1, users), rng.gamma(1.5, 1 / 1.5, users)
    user, day = rng.choice(users, pages, p=habit / habit.sum()), np.sort(rng.random(pages)) * len(shares)
    treated = rng.random(users)[user] < shares[day.astype(int)]
    click = rng.random(pages) < 0.08 * (1 + day / len(shares)) * keenness[user] * (1 + lift * treated)
    zeros = np.zeros(pages, np.int32)
    return Log(
        "test",
        np.arange(pages + 1),
        np.array(["item"], object),
        np.array([""], object),
        zeros,
        zeros,
        click.astype(np.int32),
        zeros,
        user.astype(np.int32),
        time=day * 86_400,
        revenue=click * (rng.random(pages) < 0.2) * rng.lognormal(3, 0.8, pages),
        user_ids=np.arange(users).astype(str).astype(object),
        arm=treated.astype(np.int32),
        arm_ids=np.array(["A", "B"], object),
    )


def main(tests=4000):
    print("tests | metric | a winner is named | the sample ratio fails")
    for (name, shares), metric in product(SHARES.items(), ("clicks", "revenue")):
        found = [slatelab.readout(ab_log(seed, shares), "A", metric=metric) for seed in range(tests)]
        named = np.array([one.winner is not None for one in found])
        failed = sum(one.sample_ratio.status == "fail" for one in found)
        low, high = binomtest(int(named.sum()), tests).proportion_ci(method="wilson")
        print(name, metric, f"{named.mean():.1%} ({low:.1%} to {high:.1%})", failed, sep=" | ", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
