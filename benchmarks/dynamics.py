"""Non-stationary worlds against static ones, personalised policies against NumPy, and memory at full size."""

import resource
import sys
import time
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

import slatelab
from benchmarks.timing import command, row, seconds

EVERYTHING = {
    "satiation": {},
    "drift": {"pull": 0.01},
    "churn": {},
    "social": {},
    "turnover": {},
    "suppliers": {},
    "delay": {"nightly": True},
}
USERS, ITEMS, SLOTS = 400, 600, 10
EXAMINATION = 1 / np.arange(1.0, SLOTS + 1)


def visits_per_second(policy, runs, dynamics=None):
    world = {"kind": "feed", "seed": 9, "dynamics": dynamics or {}}
    work = partial(slatelab.run, {"runs": runs, "world": world, "policies": {"it": policy}}, workers=1)
    days = work().tables["days"]
    visits = runs * days[days.metric == ("active_users" if dynamics else "visits")]["mean"].sum()
    return visits / seconds(work, 2, time.process_time)


class Linear:
    """The same model as personal_ucb and personal_thompson. A page is one batched update and one inverse."""

    def __init__(self, vectors, rng, sampling):
        size = vectors.shape[1]
        self.vectors, self.rng, self.sampling = vectors, rng, sampling
        self.pairs = (vectors[:, :, None] * vectors[:, None, :]).reshape(ITEMS, -1)
        self.gram = np.tile(15 * np.eye(size), (USERS, 1, 1))
        self.covariance, self.moments, self.weights = np.linalg.inv(self.gram), *np.zeros((2, USERS, size))
        self.sums, self.examined = np.full(ITEMS, 25.0), np.full(ITEMS, 50.0)
        self.rates, self.variances = self.sums / self.examined, 1 / self.examined

    def morning(self):
        """Each user visits once a day, so the draws and factorisations of a day can be made in bulk."""
        if self.sampling:
            self.noise = 0.3 * self.rng.standard_normal((USERS, ITEMS))
            z = self.rng.standard_normal((*self.weights.shape, 1))
            self.tastes = self.weights + 0.3 * (np.linalg.cholesky(self.covariance) @ z)[:, :, 0]

    def scores(self, user):
        if self.sampling:
            return self.rates + self.vectors @ self.tastes[user] + np.sqrt(self.variances) * self.noise[user]
        variances = self.pairs @ self.covariance[user].ravel() + self.variances
        return self.rates + self.vectors @ self.weights[user] + 0.5 * np.sqrt(variances)

    def learn(self, user, slate, clicks):
        x = self.vectors[slate]
        self.moments[user] += (clicks - EXAMINATION * self.rates[slate]) @ x
        sums = self.sums[slate] = self.sums[slate] + clicks - EXAMINATION * (x @ self.weights[user])
        examined = self.examined[slate] = self.examined[slate] + EXAMINATION
        self.rates[slate], self.variances[slate] = sums / examined, 1 / examined
        self.gram[user] += x.T * EXAMINATION @ x
        covariance = self.covariance[user] = np.linalg.inv(self.gram[user])
        self.weights[user] = covariance @ self.moments[user]


class Factors:
    """The same model as factorisation, with one step for the whole page."""

    def __init__(self, vectors, rng):
        self.users, self.items = rng.normal(0, 0.1, (USERS, 8)), rng.normal(0, 0.1, (ITEMS, 8))
        self.biases, self.kept = np.zeros(ITEMS), (1 - 0.1 * 0.002 * EXAMINATION)[:, None]

    def morning(self):
        pass

    def scores(self, user):
        self.last = self.biases + self.items @ self.users[user]
        return self.last

    def learn(self, user, slate, clicks):
        steps = 0.1 * (clicks - EXAMINATION / (1 + np.exp(-self.last[slate])))
        taste, x = self.users[user], self.items[slate]
        self.biases[slate] += steps
        self.items[slate] = x * self.kept + steps[:, None] * taste
        taste += steps @ x


def simulate(model, days):
    """Clicks per visit of a careful NumPy loop that learns after every visit."""
    rng = np.random.default_rng(9)
    users, vectors = rng.normal(size=(USERS, 6)), rng.normal(size=(ITEMS, 6))
    attraction = 1 / (1 + np.exp(-(users @ vectors.T + rng.normal(0, 0.6, ITEMS))))
    policy, total = model(vectors, rng), 0
    for _ in range(days):
        policy.morning()
        needed, clicks = rng.random((USERS, SLOTS)) / EXAMINATION, np.empty((USERS, SLOTS))
        for user in range(USERS):
            scores = policy.scores(user)
            top = scores.argpartition(ITEMS - SLOTS)[-SLOTS:]
            slate = top[scores[top].argsort()[::-1]]
            clicks[user] = needed[user] < attraction[user][slate]
            policy.learn(user, slate, clicks[user])
        total += clicks.sum()
    return total / (days * USERS)


def peak_gigabytes():
    """Of Thompson over 1,000,000 users and items with every dynamic on, through the command line."""
    changes = ["runs=1", "days=3", "world.users=1000000", "world.items=1000000", "baseline=it", "vary={}"]
    changes += ['policies={it = {kind = "thompson"}}', "world.dynamics.delay.nightly=true"]
    changes += [f"world.dynamics.{name}={{}}" for name in EVERYTHING if name != "delay"]
    with TemporaryDirectory() as out:
        command("run", "drift", "--out", out, *(f"--set={change}" for change in changes)).check_returncode()
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main():
    for kind, runs in (("greedy", 80), ("thompson", 10)):
        policy = {"kind": kind, "warmup_days": 2}
        static = visits_per_second(policy, runs)
        for name, delay in (("nightly", {"nightly": True}), ("half a day late", {"lag_days": 0.5})):
            dynamic = visits_per_second(policy, runs, EVERYTHING | {"delay": delay})
            workload = f"{kind}, every dynamic on, learning {name}"
            row(workload, f"{dynamic:,.0f} visits/s", f"static {static:,.0f}", dynamic / static)
    for kind, model in (
        ("personal_ucb", partial(Linear, sampling=False)),
        ("personal_thompson", partial(Linear, sampling=True)),
        ("factorisation", Factors),
    ):
        ours = visits_per_second({"kind": kind}, 8)
        theirs = 20 * USERS / seconds(partial(simulate, model, 20), 2, time.process_time)
        row(kind, f"{ours:,.0f} visits/s", f"NumPy {theirs:,.0f}", ours / theirs)
    row("1M users x 1M items, every dynamic on", f"{peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    main()
