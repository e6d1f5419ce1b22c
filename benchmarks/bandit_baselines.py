"""The ranking bandits and PDGD as careful NumPy loops, written from their papers' pseudo-code.

The tests hold the built-in policies to these, and the benchmark times them.
"""

import math

import numpy as np


def top(scores, slots):
    return (-scores).argsort()[:slots]


class Cascade:
    def __init__(self, items, examination):
        self.clicks, self.seen, self.slots = np.zeros(items), np.zeros(items), len(examination)
        self.t = 1

    def select(self, rng):
        return top(self.indices(rng), self.slots)

    def update(self, slate, clicks):
        clicked = clicks.nonzero()[0]
        observed = clicked[-1] + 1 if len(clicked) else len(slate)
        self.clicks[slate] += clicks
        self.seen[slate[:observed]] += 1
        self.t += 1


class CascadeUcb1(Cascade):
    def indices(self, rng):
        seen = self.seen + 1e-300
        return self.clicks / seen + np.sqrt(1.5 * math.log(max(self.t - 1, 1.0001)) / seen)


class CascadeKlUcb(Cascade):
    steps = 4  # of Newton's method, from above

    def indices(self, rng):
        level, seen = math.log(max(self.t, 3)), self.seen + 1e-300
        p = (self.clicks / seen).clip(1e-12, 1 - 1e-9)
        room, rest = np.minimum((level + 3 * math.log(level)) / seen, 20), 1 - p
        entropy = p * np.log(p) + rest * np.log(rest)
        q = np.minimum(
            p + room + np.sqrt(room * (room + 2 * p)), 1 - np.exp((entropy - room) / rest).clip(1e-12)
        )
        for _ in range(self.steps):
            q = np.minimum(
                q - (entropy - p * np.log(q) - rest * np.log1p(-q) - room) * q * (1 - q) / (q - p), q
            )
        return q + (self.seen == 0)


class TsCascade(Cascade):
    def indices(self, rng):
        mean, least = self.clicks / np.maximum(self.seen, 1), math.log(self.t + 1) / (self.seen + 1)
        return mean + rng.standard_normal() * np.maximum(np.sqrt(mean * (1 - mean) * least), least)


class PbmUcb(Cascade):
    def __init__(self, items, examination):
        super().__init__(items, examination)
        self.examination, self.shown = examination, np.zeros(items) + 1e-300

    def indices(self, rng):
        seen = self.seen + 1e-300
        return self.clicks / seen + np.sqrt(self.shown / seen) * np.sqrt(math.log(self.t + 1e-9) / (2 * seen))

    def update(self, slate, clicks):
        self.clicks[slate] += clicks
        self.seen[slate] += self.examination
        self.shown[slate] += 1
        self.t += 1


class PbmTs:
    """Rejection sampling from a scaled Beta that bounds the posterior."""

    def __init__(self, items, examination):
        self.examination, self.positions = examination, np.arange(len(examination))
        self.clicks, self.skips = np.zeros((2, items, len(examination)))

    def indices(self, rng):
        items, curve = np.arange(len(self.clicks)), self.examination
        clicks, skips = self.clicks.sum(axis=1), self.skips
        # The skips' log likelihood is concave in log(1 - scale x attraction), so a tangent bounds it.
        scale = np.where(skips > 0, curve, 1).min(axis=1)
        centre = ((clicks + 1) / (clicks + skips @ curve + 2))[:, None]
        power = (skips * curve / (1 - curve * centre)).sum(axis=1) * (1 - scale * centre[:, 0]) / scale
        gap = (skips * np.log1p(-curve * centre)).sum(axis=1) - power * np.log1p(-scale * centre[:, 0])
        draws = np.empty(len(items))
        while len(items):
            draw = rng.beta(clicks[items] + 1, power[items] + 1) / scale[items]
            value = np.minimum(draw, 1 - 1e-12)
            ratio = (skips[items] * np.log1p(-curve * value[:, None])).sum(axis=1)
            ratio -= power[items] * np.log1p(-scale[items] * value) + gap[items]
            draws[items] = draw
            items = items[(draw >= 1) | (ratio + rng.standard_exponential(len(items)) < 0)]
        return draws

    def select(self, rng):
        return top(self.indices(rng), len(self.examination))

    def update(self, slate, clicks):
        self.clicks[slate, self.positions] += clicks
        self.skips[slate, self.positions] += 1 - clicks


class TopRank:
    def __init__(self, items, examination, delta=1e-5):
        self.sums, self.counts = np.zeros((2, items, items))
        self.beats, self.block, self.slots = np.zeros((items, items), bool), np.zeros(items), len(examination)
        self.level = 4 * math.sqrt(2 / math.pi) / math.erf(math.sqrt(2)) / delta

    def indices(self, rng):
        return -self.block

    def select(self, rng):
        return top(rng.random(len(self.block)) - self.block, self.slots)

    def update(self, slate, clicks):
        if not clicks.any():
            return
        clicked = np.zeros(len(self.block))
        clicked[slate] = clicks
        gaps = (clicked[:, None] - clicked) * (self.block[:, None] == self.block)
        self.sums += gaps
        self.counts += np.abs(gaps)
        counts = np.maximum(self.counts, 1)
        found = (self.sums >= np.sqrt(2 * counts * np.log(self.level * np.sqrt(counts)))) & ~self.beats
        if found.any():
            self.beats |= found
            left, number = np.ones(len(self.block), bool), 0
            while left.any():
                best = left & ~self.beats[left].any(axis=0)
                self.block[best], left, number = number, left & ~best, number + 1


BANDITS = {
    "cascade_ucb1": CascadeUcb1,
    "cascade_kl_ucb": CascadeKlUcb,
    "ts_cascade": TsCascade,
    "pbm_ucb": PbmUcb,
    "pbm_ts": PbmTs,
    "toprank": TopRank,
}


def total_regret(kind, attraction, slots, steps, seed, cascade):
    """Under cascade clicks, or under position-based ones with an examination of 1/p."""
    rng, examination = np.random.default_rng(seed), 1 / np.arange(1, slots + 1)
    policy, shown = BANDITS[kind](len(attraction), examination), np.empty((steps, slots), int)
    chances = rng.random((steps, slots)) / (1 if cascade else examination)
    for step in range(steps):
        shown[step] = slate = policy.select(rng)
        clicks = chances[step] < attraction[slate]
        if cascade:
            clicks[clicks.argmax() + 1 :] = False
        policy.update(slate, clicks)
    pages = attraction[np.vstack([top(attraction, slots), shown])]
    expected = 1 - (1 - pages).prod(axis=1) if cascade else pages @ examination
    return (expected[0] - expected[1:]).sum()


def pdgd_step(features, odds, slate, clicks):
    """The gradient, for the page `slate` of these documents, whose Plackett-Luce weights are `odds`."""
    observed = min(clicks.nonzero()[0][-1] + 2, len(slate))
    shown, seen = odds[slate], clicks[:observed]
    left = odds.sum() - shown.cumsum() + shown
    winner, loser = (seen[:, None] > seen).nonzero()
    upper, lower, slots = np.minimum(winner, loser), np.maximum(winner, loser), np.arange(len(slate))
    between = (slots > upper[:, None]) & (slots <= lower[:, None])
    ours = (1 + between * (shown[upper] - shown[lower])[:, None] / left).prod(axis=1)
    weight = shown[winner] * shown[loser] / (shown[winner] + shown[loser]) ** 2 / (1 + ours)
    by_slot = np.bincount(winner, weight, observed) - np.bincount(loser, weight, observed)
    return by_slot.astype(features.dtype) @ features[slate[:observed]]


def pdgd(queries, click, stop, steps, seed, slots=10):
    """`queries` has each one's features and grades. Returns the weights."""
    rng, weights, rate = np.random.default_rng(seed), np.zeros(queries[0][0].shape[1], np.float32), 0.1
    for query, (clicking, stopping) in zip(
        rng.integers(len(queries), size=steps), rng.random((steps, 2, slots)), strict=True
    ):
        features, grades = queries[query]
        scores = features @ weights
        odds = np.exp(scores - scores.max(), dtype=float)
        slate = (rng.standard_exponential(len(odds)) / odds).argsort()[:slots]
        clicks = clicking[: len(slate)] < click[grades[slate]]
        if clicks.any():
            stops = clicks & (stopping[: len(slate)] < stop[grades[slate]])
            if stops.any():
                clicks[stops.argmax() + 1 :] = False
            weights += rate * pdgd_step(features, odds, slate, clicks)
            rate *= 0.9999977
    return weights
