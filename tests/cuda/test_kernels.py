"""Whole batches on the stand-in: every kernel is compiled to a cubin, and its code is run."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.click_logs import click_model, clicked_log, ranked_slates
from benchmarks.cuda import agreement
from slatelab.errors import InputError, RunError
from slatelab.logs.write import write_log
from slatelab.study.execution import cuda
from slatelab.study.execution.runner import Runner
from slatelab.study.execution.samples import Samples
from slatelab.study.file.plan import plan
from slatelab.study.file.text import StudyText

FEED = {"kind": "feed", "users": 300, "items": 80, "slate": 4}
GREEDY = {"greedy": {"kind": "greedy", "epsilon": 0.1}}
ITEMS = GREEDY | {kind: {"kind": kind} for kind in ("ucb", "thompson")}
LINEAR = {kind: {"kind": kind, "features": "estimated"} for kind in ("linucb", "linear_thompson")}


def samples(device, world, policies, runs=2, days=14):
    (variant,) = plan(StudyText.read({"days": days, "world": world, "policies": policies}, ()))
    return Runner(device=device).samples(variant.requests(runs), "")


def assert_as_on_cpu(*study, **size):
    """Up to rounding: the two compilers add the float32 terms of a cosine in different orders."""
    for card, cpu in zip(samples("cuda", *study, **size), samples("cpu", *study, **size), strict=True):
        for part, columns in vars(cpu).items():
            assert getattr(card, part).keys() == columns.keys()
            for name, column in columns.items():
                np.testing.assert_allclose(getattr(card, part)[name], column, rtol=1e-6, err_msg=name)


def assert_compiled(kernels, count, byte_loads=100):
    assert len(set(kernels)) == count
    for kernel in kernels:
        assert ".entry" in kernel.ptx
        assert kernel.cubin.startswith(b"\x7fELF")
        assert kernel.ptx.count("ld.global.u8") < byte_loads  # records are not read byte by byte


def test_feed(kernels):
    assert_as_on_cpu(FEED, ITEMS)
    assert_compiled(kernels, 3)


@pytest.mark.slow
def test_the_given_worlds_with_their_baselines_and_metrics(kernels):
    table = {"kind": "table", "attraction": [0.4, 0.3, 0.1, 0.2], "slate": 2, "visits_per_day": 30}
    letor = {"kind": "letor", "train": "made-up", "visits_per_day": 30}
    ratings = {"kind": "ratings", "path": "made-up", "users": 30, "items": 50}
    for world, kinds in (
        (table, ["cascade_kl_ucb", "ts_cascade", "pbm_ts", "toprank"]),
        (letor, ["pdgd", "dbgd", "ips_ltr"]),
        (ratings, ["popularity"]),
    ):
        assert_as_on_cpu(world, {kind: {"kind": kind} for kind in kinds}, days=2)
    assert_compiled(kernels, 8, byte_loads=200)


@pytest.mark.slow
def test_every_dynamic_with_late_feedback(kernels):
    dynamics = {name: {} for name in ("satiation", "drift", "churn", "social")} | {
        "turnover": {"rate": 0.1},
        "suppliers": {"count": 6, "patience_days": 2, "cost": 30, "entry": 0.3},
        "delay": {"every_visits": 7, "lag_days": 0.5},
    }
    assert_as_on_cpu(FEED | {"dynamics": dynamics}, GREEDY)
    assert_compiled(kernels, 1, byte_loads=200)  # the catalogue's flags and the waiting clicks are bytes


@pytest.mark.slow
def test_rules_on_a_feature_bandit_that_learns_from_money(kernels, shop_world):
    rules = {"rerank": "score - 0.01 * rank * high_margin", "at_most": {"brand": 2}, "diversity": 0.1}
    policy = {"kind": "linear_thompson", "features": ["price", "text_match"], "reward": "margin"} | rules
    assert_as_on_cpu(shop_world | {"visits_per_day": 20}, {"ruled": policy}, days=2)
    assert_compiled(kernels, 1, byte_loads=200)


def test_fitted_world(kernels, tmp_path):
    rng = np.random.default_rng(0)
    attraction, query = rng.beta(2, 6, (3, 30)), rng.integers(3, size=3000)
    slates = ranked_slates(rng, attraction, query, 5, 0.3)
    log = clicked_log(click_model("dbn", 5, attraction.size), attraction, query, slates)
    path = str(write_log(log, tmp_path / "log.parquet"))
    assert_as_on_cpu({"kind": "log", "path": path, "visits_per_day": 50, "clicks": {"model": "dbn"}}, GREEDY)
    assert_compiled(kernels, 1)


@pytest.mark.slow
def test_storefront_with_a_catalogue_drawn_for_each_run(kernels):
    world = {"kind": "storefront", "products": 200, "visits_per_day": 300}
    assert_as_on_cpu(world, LINEAR | {"premium": {"kind": "template", "template": "premium"}})
    assert_compiled(kernels, 4)


def test_batches_are_cut_to_fit_the_card(kernels, monkeypatch):
    from slatelab.engine.cuda import card

    sizes, allocate, free = [], card.cuda.device_array, 1.2e6
    monkeypatch.setattr(card, "free_bytes", lambda: free)
    monkeypatch.setattr(card.cuda, "device_array", lambda n, *a, **k: sizes.append(n) or allocate(n, *a, **k))
    monkeypatch.setattr(cuda, "BATCH_RUNS", 16)
    assert_as_on_cpu(FEED, GREEDY, runs=40, days=1)
    assert len(sizes) > 3
    assert free / 2 < max(sizes) * cuda.BATCHES_AT_ONCE < free

    free = 1e4
    with pytest.raises(InputError, match="one run takes"):
        samples("cuda", FEED, GREEDY)


def test_hosts_that_are_processes_give_the_same_runs(kernels, monkeypatch):
    for name, value in {"WORTH_PROCESSES": 1, "BATCH_RUNS": 2, "BATCHES_AT_ONCE": 2}.items():
        monkeypatch.setattr(cuda, name, value)
    monkeypatch.setattr("slatelab.study.execution.runner.usable_cores", lambda: 2)
    assert_as_on_cpu(FEED, GREEDY, runs=5, days=2)


def test_a_thread_that_returns_early_fails_the_study(kernels, monkeypatch):
    from slatelab.engine.cuda import card

    monkeypatch.setattr(card.Block, "run", lambda *launch: None)
    with pytest.raises(RunError, match="failed on the card at visit 1"):
        samples("cuda", FEED, GREEDY)


def test_the_benchmark_allows_runs_that_part_ways_but_not_a_bias():
    rng = np.random.default_rng(0)
    cpu, parted = Samples({"clicks": rng.normal(size=2000)}, {}, {}, {}), np.arange(2000) < 200

    def agrees(gaps):
        return agreement([replace(cpu, overall={"clicks": cpu.overall["clicks"] + gaps})], [cpu])

    assert agrees(parted * rng.normal(size=2000)) == (0.9, True)
    assert not agrees(parted * rng.normal(1, size=2000))[1]
    assert not agrees(rng.normal(size=2000))[1]
    assert not agrees(np.where(parted, np.nan, 0))[1]
