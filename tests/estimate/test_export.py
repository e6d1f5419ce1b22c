from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab.engine.briefing import Briefing, PastTraffic
from slatelab.engine.contract import Day, Policy, plain_visit, select, wake
from slatelab.engine.kernels import kernel
from slatelab.engine.linking import bind
from slatelab.engine.random import child, root_key
from slatelab.errors import InputError
from slatelab.estimate.off_policy.evaluate import evaluate
from slatelab.logs.read import read_log
from slatelab.policies import recording
from slatelab.policies.contract import Deployment
from slatelab.policies.items.chances import Chances
from slatelab.policies.random import Uniform
from slatelab.policies.thompson import ThompsonSettings
from slatelab.study.export import Simulation, export_log
from slatelab.study.recorder import Counting, estimate

WORLD = {"kind": "feed", "users": 2000, "items": 8, "slate": 3, "seed": 9}


def study(policy, days=3, **world):
    return {"runs": 1, "days": days, "world": WORLD | world, "policies": {"p": policy}}


class Draws(NamedTuple):
    policy: Policy
    sampler: Counting
    candidates: np.ndarray
    slates: np.ndarray
    chances: np.ndarray


@kernel
def sample(draws: Draws) -> None:
    """Draws slates, and has their propensities estimated."""
    policy, sampler, candidates, slates, chances = draws
    wake(policy, Day(0, 0, candidates[:0], candidates[:0]))
    for n in range(len(slates)):
        visit = plain_visit(n, 0, 0, 1, candidates, sampler.memo)
        select(policy, visit, slates[n], child(sampler.key, -2 - n))
        estimate(sampler, policy, visit, slates[n], chances[n])


def sampled(policy, items, visits, draws):
    slates, chances = np.zeros((visits, 1), np.int32), np.zeros((visits, 1))
    sampler = Counting(root_key(0), draws, np.zeros(1, np.int32), np.zeros(0))
    bind(sample, [Draws(policy, sampler, np.arange(items, dtype=np.int32), slates, chances)])[0]()
    return slates[:, 0], chances[:, 0]


def test_thompsons_propensities_are_estimated():
    """Beta(2, 1) against Beta(1, 2)."""
    past = PastTraffic(lambda weights: (np.array([1.0, 0]), np.zeros(2)), None, None)
    policy = ThompsonSettings(kind="thompson").ranker(Deployment(Briefing(1, 1, np.array([0, 2]), past=past)))
    item, chance = sampled(policy, 2, 300, draws=500)
    assert chance == pytest.approx(np.where(item == 0, 5 / 6, 1 / 6), abs=0.065)
    assert (chance[item == 0].mean(), chance[item == 1].mean()) == pytest.approx((5 / 6, 1 / 6), abs=0.01)


def test_rare_items_get_unbiased_weights_and_never_0():
    _, chance = sampled(Uniform.over(Briefing(1, 1, np.array([0, 200]))), 200, 4000, draws=20)
    assert chance.min() > 0
    assert np.mean(1 / chance) == pytest.approx(200, rel=0.06)  # (hits + 1) / (draws + 1) alone gives 20


class Importance(NamedTuple):
    chances: Chances
    candidates: np.ndarray
    slates: np.ndarray
    out: np.ndarray


@kernel
def weigh(state: Importance) -> None:
    chances, candidates, slates, out = state
    wake(chances.served, Day(0, 0, candidates[:0], candidates[:0]))
    wake(chances.twin, Day(0, 0, candidates[:0], candidates[:0]))
    for n in range(len(slates)):
        visit = plain_visit(n, 0, 0, slates.shape[1], candidates, out[0, :0])
        select(chances.served, visit, slates[n], child(chances.key, -2 - n))
        estimate(chances, chances.served, visit, slates[n], out[n])


def weighed(clicks, trials, slots, visits, draws):
    past, items = PastTraffic(lambda weights: (clicks, trials - 1), None, None), len(clicks)
    stage = Deployment(Briefing(slots, 1, np.array([0, items]), past=past))
    samplers = (ThompsonSettings(kind="thompson").ranker(stage) for _ in range(2))
    slates, out = np.zeros((visits, slots), np.int32), np.zeros((visits, slots))
    chances = Chances.of(*samplers, root_key(0), draws, slots)
    bind(weigh, [Importance(chances, np.arange(items, dtype=np.int32), slates, out)])[0]()
    return slates, out


@pytest.mark.parametrize(("items", "slots"), [(3, 3), (5, 4), (60, 3)])
def test_thompsons_chances_are_those_of_plain_draws(items, slots):
    """Posteriors of very different widths."""
    rng = np.random.default_rng(0)
    trials = np.geomspace(4, 20_000, items).round()
    clicks = rng.binomial(trials.astype(int), rng.uniform(0.28, 0.3, items)) * 1.0
    order = np.argsort(-rng.beta(1 + clicks, 1 + trials - clicks, (200_000, items)))[:, :slots]
    truth = np.array([np.bincount(column, minlength=items) for column in order.T]) / len(order)
    slates, chances = weighed(clicks, trials, slots, 150, draws=25_000)
    expected = truth[np.arange(slots), slates]
    assert (abs(chances - expected) < 4.5 * np.sqrt(expected * (1 / 5000 + 1 / len(order)))).all()


@pytest.mark.parametrize("slots", [1, 3])
def test_thompsons_weights_are_unbiased_with_few_draws(slots):
    """Over the visits, an item's weights at a position add up to their number."""
    trials = np.array([3.0, 3, 6, 6, 10, 10])
    slates, chances = weighed((trials / 3).round(), trials, slots, 200_000, draws=20)
    for slot in range(slots):
        weights = (slates[:, slot, None] == np.arange(6)) / chances[:, slot, None]
        error = weights.std(axis=0) / np.sqrt(len(weights))
        assert (abs(weights.mean(axis=0) - 1) < 4 * error).all(), (weights.mean(axis=0), error)
        assert error.max() < 0.02


def test_thompsons_weights_hold_where_only_its_rivals_luck_lets_an_item_win():
    """Without the wait, the best-known items' sums are 0.02 or less."""
    trials = np.geomspace(4, 20_000, 12).round()
    slates, chances = weighed((trials / 3).round(), trials, 1, 200_000, draws=20)
    assert np.bincount(slates[:, 0], 1 / chances[:, 0]) / len(slates) == pytest.approx(1, abs=0.4)


def test_the_log_is_the_studys_own_run_with_exact_propensities():
    plan = study({"kind": "greedy", "epsilon": 0.3})
    log = export_log(plan)
    assert log.click.sum() / log.pages == pytest.approx(
        slatelab.run(plan).summary["cells"][0]["policies"]["p"]["clicks"]["mean"]
    )
    assert not log.truth["propensity_is_estimated"].any()
    assert log.propensity[:3] == pytest.approx(1 / 8)  # all items tie at first
    assert set(log.propensity[-3000:].round(6)) == {0.0375, 0.7375}
    assert log.click.mean() == pytest.approx(log.truth["true_click_chance"].mean(), abs=0.01)
    assert log.take(slice(1, 3)).truth["true_examination"] == pytest.approx([1, 1 / 2, 1 / 3] * 2)
    uniform = export_log(study({"kind": "greedy", "epsilon": 1.0})).truth["true_click_chance"].mean() * 3
    value = evaluate(log).estimates["dr"]
    assert value.low < uniform < value.high


@pytest.mark.parametrize("name", ["log.parquet", "log.csv.gz"])
def test_a_file_written_in_blocks_reads_back_the_same(tmp_path, monkeypatch, name):
    plan = study({"kind": "greedy", "epsilon": 0.3})
    whole = export_log(plan)
    monkeypatch.setattr(recording, "_ROWS", 7000)
    read = read_log(Simulation.of(plan).write(tmp_path / name))
    for column in "item", "position", "click", "user", "actions":
        assert (getattr(read, column) == getattr(whole, column)).all()
    assert read.propensity == pytest.approx(whole.propensity)
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_a_policy_of_probabilities_draws_as_its_propensities_say(csv):
    path = csv("policy.csv", item_id=[5, 2, 7, 0], probability=[0.7, 0.2, 0.07, 0.03])
    log = export_log(study({"kind": "scores", "path": path}, days=10))
    rows = pd.DataFrame({"item": log.item, "position": log.position, "propensity": log.propensity})
    cells = rows.groupby(["item", "position"]).propensity.agg(["size", "mean"])
    assert set(log.item) == {5, 2, 7, 0}
    assert cells["size"].to_numpy() / log.pages == pytest.approx(cells["mean"].to_numpy(), abs=0.012)
    assert evaluate(log, path).largest_weight == pytest.approx(1)


def test_a_policy_of_scores_serves_a_log_world_by_its_ids(csv):
    rng, page = np.random.default_rng(0), np.arange(800) // 2
    items = np.array(["007", "7", "x"])[rng.random((400, 3)).argsort(axis=1)[:, :2]].ravel()
    columns = {"request_id": page, "query": np.where(page % 2, "cat", "dog"), "position": [1, 2] * 400}
    world = {
        "kind": "log",
        "path": str(csv("log.csv", **columns, item_id=items, click=rng.random(800) < 0.3)),
    }
    path = csv("policy.csv", query=["cat", "dog"], item_id=["007", "x"], score=[-1, -1])
    log = export_log({"days": 4, "world": world, "policies": {"p": {"kind": "scores", "path": path}}})
    slates, cats = log.item_ids[log.item].reshape(-1, 2), log.query_ids[log.query] == "cat"
    assert (slates[:, 0] == np.where(cats, "007", "x")).all()
    assert np.mean(slates[:, 1] == "7") == pytest.approx(0.5, abs=0.03)  # the unscored items tie
    assert (log.propensity.reshape(-1, 2) == [1, 0.5]).all()
    with pytest.raises(InputError, match="has no item_id of the world"):
        export_log(study({"kind": "scores", "path": csv("other.csv", item_id=["a"], score=[1])}))


def test_a_storefront_logs_templates_and_money():
    log = export_log(
        {
            "days": 1,
            "world": {"kind": "storefront", "visits_per_day": 5000},
            "policies": {"p": {"kind": "random"}},
        }
    )
    truth = np.array([log.truth[f"true_reward_{name}"] for name in log.item_ids])
    assert (truth[log.item, np.arange(log.rows)] == log.reward).all()
    assert (log.propensity == 1 / 8).all()
    assert log.revenue[log.segment_ids[log.segment] == "price_hunter"].mean() < 0.1 < log.revenue.mean()
    value = evaluate(log, pd.DataFrame({"item_id": ["premium"], "score": [1]})).estimates["dr"]
    assert value.low < log.truth["true_reward_premium"].mean() < value.high


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["slot-aware", "--out", "x.csv"], "say which policy"),
        (["slot-aware", "--policy", "gredy", "--out", "x.csv"], "did you mean 'greedy'"),
        (["slot-aware", "--policy", "greedy", "--out", "x.txt"], "end the name with"),
        (["position-bias", "--policy", "random", "--out", "x.csv"], "--set days=1"),
    ],
)
def test_bad_exports_exit_2(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli("export", *arguments)
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert message in done.err


def test_a_new_item_never_takes_an_old_ones_id():
    log = export_log(study({"kind": "random"}, days=10, users=50, dynamics={"turnover": {"rate": 0.3}}))
    days = pd.Series(log.time[log.page_of_row] // 86_400).groupby(log.item_ids[log.item]).agg(["min", "max"])
    assert days.loc["0", "max"] < days.loc["0#2", "min"]
    assert (log.propensity == 1 / 8).all()


def test_under_thompson_the_direct_method_covers_and_a_short_overlap_is_unreliable():
    plan = study({"kind": "thompson"}, days=4, users=1000, items=10)
    truth = export_log(study({"kind": "random"}, days=40, users=1000, items=10)).truth["true_click_chance"]
    results = [evaluate(export_log(plan, run=run, draws=100), "uniform") for run in range(1, 13)]
    direct = [result.estimates["dm"] for result in results if result.reliable and "dm" in result.estimates]
    assert len(direct) >= 4
    assert np.mean([dm.low < 3 * truth.mean() < dm.high for dm in direct]) >= 0.75
    short = [result for result in results if result.overlap.high < 0.95]
    assert short
    assert not any(result.reliable for result in short)
