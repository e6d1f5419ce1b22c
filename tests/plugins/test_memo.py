"""What `select` leaves for `update` travels with the page."""

import numpy as np
import pytest

import slatelab
from slatelab import InputError, check
from slatelab.study.export import export_log

FEED = {"kind": "feed", "users": 30, "items": 8, "slate": 2}
DELAYS = [{}, {"nightly": True}, {"every_visits": 7, "lag_days": 0.5}]


class Explicit:
    memo_size = 8

    def __init__(self, world):
        self.weights = np.zeros(world.items)

    def score(self, visit, rng):
        visit.memo[:] = rng.normal(0.0, 1.0, 8)
        return (self.weights + visit.memo)[visit.candidates]

    def update(self, visit, slate, rewards):
        self.weights += 0.1 * rewards.sum() * visit.memo


class OnSelf:
    def __init__(self, world):
        self.weights, self.noise = np.zeros(world.items), np.zeros(world.items)

    def score(self, visit, rng):
        self.noise = rng.normal(0.0, 1.0, 8)
        return (self.weights + self.noise)[visit.candidates]

    def update(self, visit, slate, rewards):
        self.weights += 0.1 * rewards.sum() * self.noise


class InPlace(OnSelf):
    def score(self, visit, rng):
        self.perturb(rng)
        return (self.weights + self.noise)[visit.candidates]

    def perturb(self, rng):
        self.noise[:] = rng.normal(0.0, 1.0, 8)


class ByVisit(OnSelf):
    def __init__(self, world):
        self.weights, self.noise = np.zeros(world.items), {}

    def score(self, visit, rng):
        self.noise[visit.number] = rng.normal(0.0, 1.0, 8)
        return (self.weights + self.noise[visit.number])[visit.candidates]

    def update(self, visit, slate, rewards):
        self.weights += 0.1 * rewards.sum() * self.noise.pop(visit.number)


def plan(kind, delay=None, **keys):
    world = FEED | {"dynamics": {"delay": delay or {}}}
    return {"runs": 1, "days": 4, "world": world, "policies": {"p": {"kind": kind} | keys}}


@pytest.mark.parametrize("keys", [{}, {"epsilon": 0.3, "exploit_top": 1}])
@pytest.mark.parametrize("delay", DELAYS)
def test_every_way_to_keep_a_perturbation_gives_the_same_run(delay, keys):
    expected = export_log(plan(Explicit, delay, compiled=True, **keys), draws=2)
    for kind in Explicit, OnSelf, InPlace, ByVisit:
        table = plan(kind, delay, compiled=False, **keys)
        assert export_log(table, draws=2).item.tolist() == expected.item.tolist(), kind
        clicks = slatelab.run(table, workers=1).summary["cells"][0]["policies"]["p"]["clicks"]["mean"]
        assert clicks == pytest.approx(expected.click.sum() / expected.pages)


@pytest.mark.parametrize("delay", DELAYS)
def test_each_update_gets_its_own_slate_and_none_that_a_wrapper_chose(delay):
    updates = []

    class Remembers:
        def select(self, visit, rng):
            self.shown = rng.permutation(visit.candidates)[: visit.slots]
            return self.shown

        def update(self, visit, slate, rewards):
            updates.append((visit.day, list(slate) == list(self.shown)))

    export_log(plan(Remembers, delay, compiled=False, warmup_days=1), draws=2)
    days, own = zip(*updates, strict=True)
    assert (min(days), all(own)) == (1, True)


@pytest.mark.parametrize("kind", [Explicit, OnSelf])
def test_evaluate_takes_it_only_by_replay(kind):
    log, target = export_log(plan("random")), {"kind": kind, "compiled": False}
    with pytest.raises(InputError, match="needs clicks on the slates that it chose itself"):
        slatelab.evaluate(log, target)
    assert slatelab.evaluate(log, target, replay=True).steps > 0


class Eager:
    def __init__(self, world):
        self.weights = np.zeros(8)

    def score(self, visit, rng):
        return self.weights[visit.candidates]

    def update(self, visit, slate, rewards):
        self.weights = self.weights + np.bincount(slate, rewards - 0.3, 8)


class Lazy(Eager):
    def __init__(self, world):
        self.weights = None

    def score(self, visit, rng):
        if self.weights is None:
            self.weights = np.zeros(8)
        return self.weights[visit.candidates]


class Chooses:
    """What it keeps is one of its own models, which `update` must change in place."""

    def __init__(self, world):
        self.models = [Eager(world)]

    def score(self, visit, rng):
        self.chosen = self.models[0]
        return self.chosen.score(visit, rng)

    def update(self, visit, slate, rewards):
        self.chosen.update(visit, slate, rewards)


@pytest.mark.parametrize("kind", [Lazy, Chooses])
def test_a_model_that_choosing_creates_or_picks_still_learns_late(kind):
    ours, theirs = (export_log(plan(one, DELAYS[1], compiled=False), draws=2) for one in (kind, Eager))
    assert ours.item.tolist() == theirs.item.tolist()
    assert ours.propensity.tolist() == theirs.propensity.tolist()


class Counts(OnSelf):
    calls = 0

    def score(self, visit, rng):
        self.calls += 1
        return self.weights[visit.candidates] + rng.random(8) / self.calls


class Scratch(OnSelf):
    def update(self, visit, slate, rewards):
        self.weights[slate] += rewards


@pytest.mark.parametrize(
    ("kind", "flagged"),
    [(OnSelf, True), (InPlace, True), (Counts, True), (Explicit, False), (Scratch, False)],
)
def test_check_flags_a_choice_that_changes_state(kind, flagged):
    result = check(kind, study=plan("random"), set={"compiled": False})
    assert list(result.findings) == ["state in select"] * flagged


def test_an_export_is_the_studys_run_even_if_choosing_changes_state():
    few, many = (export_log(plan(Counts, compiled=False), draws=draws) for draws in (1, 9))
    assert few.item.tolist() == many.item.tolist()


def test_a_wrong_size_and_an_impossible_compilation_are_refused():
    class Wrong(Explicit):
        memo_size = 2.5

    with pytest.raises(InputError, match=r"memo_size is 2\.5"):
        export_log(plan(Wrong, compiled=False))
    with pytest.raises(InputError, match=r"self\.noise needs plain Python"):
        slatelab.run(plan(OnSelf, DELAYS[1], compiled=True), workers=1)
