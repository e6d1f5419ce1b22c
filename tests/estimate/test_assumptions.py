"""Logs that break an estimator's assumption. It gives the true value, or its reason and no number."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slatelab import InputError, audit, evaluate
from slatelab.estimate.bias import position_bias
from slatelab.estimate.poem import learn
from slatelab.logs.write import to_frame

EXAMINATION = np.arange(1.0, 7) ** -0.8


@pytest.fixture
def rng():
    return np.random.default_rng(14)


def scores(values, **keys):
    return pd.DataFrame(keys | {"item_id": np.arange(len(values)).astype(str), "score": values})


def covers(interval, truth):
    """At 99.9%, so that a test of many intervals does not fail by chance."""
    return abs(interval.mean - truth) < 1.7 * (interval.high - interval.low) / 2


@pytest.mark.parametrize("period", [10, 5, 20])
def test_folds_do_not_follow_ids(make_log, rng, period):
    user = np.arange(40_000) // 2
    item = (user % period == 0)[:, None] * 1
    clicks = rng.random(item.shape) < np.where(item, 0.3, 0.6)
    log = make_log(item, clicks, np.where(item, 1 / period, 1 - 1 / period), user)
    found = evaluate(log, scores([0, 1])).estimates["dr"]
    assert found.mean == pytest.approx(clicks[item > 0].mean(), abs=0.002)
    assert found.high - found.low < 0.07


@pytest.mark.parametrize(
    ("margins", "winner", "lift"),
    [((-3, -1), "target", 0.5), ((-1, -3), "logger", -0.5), ((-1, 1), "target", None)],
)
def test_a_baseline_at_or_below_zero(make_log, rng, margins, winner, lift):
    item = np.arange(4000)[:, None] % 2
    margin = np.take(margins, item.ravel()) + np.repeat(rng.normal(size=1000), 4) * np.tile(
        [1, 1, -1, -1], 1000
    )
    result = evaluate(replace(make_log(item, item, 0.5), margin=margin), scores([0, 1]), reward="margin")
    assert result.winner == winner
    assert result.gains["dr"].mean == pytest.approx((margins[1] - margins[0]) / 2, abs=0.01)
    assert result.lifts["dr"].mean == (lift and pytest.approx(lift, abs=0.01))


@pytest.mark.parametrize(
    ("shares", "stated"), [((0.5, 0.5), (0.1, 0.1)), ((0.9, 0.1), (0.5, 0.5)), ((0.5, 0.5), (0.6, 0.4))]
)
@pytest.mark.parametrize("target", ["uniform", scores([0, 1])], ids=["uniform", "scores"])
def test_propensities_that_contradict_the_log(make_log, rng, shares, stated, target):
    item = rng.choice(2, (5000, 1), p=shares)
    log = make_log(item, rng.random(item.shape) < 0.3, np.take(stated, item))
    result = evaluate(log, target)
    assert {estimate.mean for estimate in result.estimates.values()} == {None}
    assert (result.reliable, result.winner) == (False, None)
    assert "propensities contradict the log" in result.warnings[0]
    assert any("contradict" in why for _, answer, why in audit(log).questions if answer == "no")
    with pytest.raises(InputError, match="contradict"):
        learn(log)


def test_a_target_that_is_the_logger_does_not_win_by_rounding(make_log, rng):
    item = rng.integers(10, size=(5000, 1))
    assert evaluate(make_log(item, rng.random(item.shape) < 0.3, 0.1)).winner is None


@pytest.mark.parametrize("logger", ["carousel", "any stride", "pairs", "uniform"])
def test_the_pseudo_inverse_needs_more_than_even_chances(make_log, rng, logger):
    start, appeal = rng.integers(8, size=(6000, 1)), np.linspace(0.1, 0.8, 8)
    order = rng.random((6000, 8)).argsort(axis=1)
    slates = {
        "carousel": (start + np.arange(4)) % 8,
        "any stride": (start + np.arange(4) * rng.choice([1, 3, 5, 7], (6000, 1))) % 8,
        "pairs": (2 * rng.random((6000, 4)).argsort(axis=1)[:, [0, 0, 1, 1]] + (start + np.arange(4)) % 2),
        "uniform": order[:, :4],
    }[logger]
    log = make_log(slates, rng.random(slates.shape) < appeal[slates] * EXAMINATION[:4], 1 / 8)
    result = evaluate(log, scores(appeal))
    assert ("neighbours" in result.skipped.get("pseudo_inverse", "")) == (logger != "uniform")
    assert all(covers(found, appeal[:3:-1] @ EXAMINATION[:4]) for found in result.estimates.values())


def personalised(rng, make_log, known_by, users):
    """A logger that knows each visitor's tastes, with 10% of random pages."""
    pages, items, share = 30_000, 12, 0.1
    user = rng.integers(1000, size=pages) if users else np.arange(pages)
    odds = np.linspace(-2, -1, items) + rng.normal(0, 1.2, (user.max() + 1, items))[user]
    appeal, own, random = 1 / (1 + np.exp(-odds)), np.argsort(-odds)[:, :6], rng.random(pages) < share
    slates = np.where(random[:, None], rng.random((pages, items)).argsort(axis=1)[:, :6], own)
    clicks = rng.random(slates.shape) < np.take_along_axis(appeal, slates, 1) * EXAMINATION
    propensity = {
        "mixture": share / items + (1 - share) * (slates == own),
        "each policy's own": np.where(random[:, None], 1 / (items - np.arange(6)), 1.0),
    }.get(known_by)
    log = make_log(slates, clicks, propensity, user if users else None)
    return replace(log, randomised=random if known_by == "marks" else None), random, appeal.mean(axis=0)


@pytest.mark.parametrize(
    ("known_by", "users"),
    [("mixture", True), ("mixture", False), ("each policy's own", False), ("marks", True)],
)
def test_a_logger_that_knew_its_visitors(make_log, rng, known_by, users):
    log, random, appeal = personalised(rng, make_log, known_by, users)
    result = evaluate(log, scores(np.arange(12)))
    assert "knew its visitors" in result.skipped["dm"]
    assert {"dr", "position_based"} <= result.estimates.keys()
    assert all(covers(found, appeal[:5:-1] @ EXAMINATION) for found in result.estimates.values())
    bias = position_bias(log)
    assert bias.method == "randomised"
    assert all(covers(curve.intervals()[5], EXAMINATION[5]) for curve in bias.curves.values())
    assert bias.items().coec.mean() == pytest.approx(appeal.mean(), rel=0.1)
    alone = position_bias(replace(log.take(random), randomised=None))
    assert covers(alone.curves["randomised"].intervals()[5], EXAMINATION[5])


def test_with_no_trace_of_chance_such_a_logger_gives_no_number(make_log, rng):
    log, random, _ = personalised(rng, make_log, "nothing", users=True)
    result = evaluate(log.take(~random), scores(np.arange(12)))
    assert {estimate.mean for estimate in result.estimates.values()} == {None}
    assert "knew its visitors" in result.warnings[0]
    with pytest.raises(InputError, match="knew its visitors"):
        position_bias(log.take(~random))


def test_a_personalised_softmax_is_weighed_by_its_propensities(make_log, rng):
    odds = rng.normal(-1, 1.2, (60_000, 3))
    weight = np.exp(0.7 * odds)
    first = weight / weight.sum(axis=1, keepdims=True)
    second = first * ((first / (1 - first)).sum(axis=1, keepdims=True) - first / (1 - first))
    slates = np.argsort(-np.log(weight) - rng.gumbel(size=odds.shape))[:, :2]
    propensity = np.column_stack(
        [np.take_along_axis(p, slates[:, [k]], 1) for k, p in enumerate([first, second])]
    )
    clicks = rng.random(slates.shape) < [1, 0.5] / (1 + np.exp(-np.take_along_axis(odds, slates, 1)))
    assert clicks[:, 1].mean() / clicks[:, 0].mean() < 0.45
    assert covers(
        position_bias(make_log(slates, clicks, propensity)).curves["harvesting"].intervals()[1], 0.5
    )


@pytest.mark.parametrize("swaps", ["neighbours", "the top with another", "neighbours, in two orders"])
def test_position_based_needs_no_chance_at_every_position(make_log, rng, swaps):
    pages, appeal = 40_000, np.linspace(0.1, 0.6, 6)
    slates, at, page = np.tile(np.arange(6), (pages, 1)), rng.integers(5, size=pages), np.arange(pages)
    other = 0 * at if swaps.startswith("the top") else at
    slates[page, other], slates[page, at + 1] = at + 1, other
    query = page % 2 * swaps.endswith("orders")
    slates = np.where(query[:, None], 5 - slates, slates)
    cell = (query[:, None] * 6 + slates) * 6 + np.arange(6)
    propensity = np.round(5 * np.bincount(cell.ravel())[cell] / np.bincount(query)[query, None]) / 5
    log = make_log(slates, rng.random(slates.shape) < appeal[slates] * EXAMINATION, propensity, query=query)
    found = evaluate(log, scores(appeal)).estimates["position_based"]
    assert covers(found, appeal[::-1] @ EXAMINATION)
    assert found.high - found.low < 0.15


@pytest.mark.parametrize("given_as", ["dsjson", "text", "a column", "a table"])
def test_each_record_has_its_own_candidates(rng, tmp_path, given_as):
    rates, offers = {"A": 0.2, "B": 0.4, "C": 0.8}, ["AB"] * 2000 + ["BC"] * 2000
    index = rng.integers(2, size=4000)
    item = [offer[k] for offer, k in zip(offers, index, strict=True)]
    click = (rng.random(4000) < [rates[name] for name in item]) * 1
    log = pd.DataFrame({"request_id": range(4000), "item_id": item, "click": click, "propensity": 0.5})
    options, records = {}, list(zip(offers, index.tolist(), click.tolist(), strict=True))
    if given_as == "dsjson":
        label = {"_label_probability": 0.5}
        lines = [
            json.dumps(
                label | {"_label_cost": -c, "_labelIndex": k, "c": {"_multi": [{"_tag": t} for t in offer]}}
            )
            for offer, k, c in records
        ]
    else:
        lines = [
            "".join(f"{f'0:{-c}:0.5' * (n == k)} {t}| x\n" for n, t in enumerate(o)) for o, k, c in records
        ]
    if given_as == "a column":
        log["candidates"] = ["|".join(offer) for offer in offers]
    elif given_as == "a table":
        options["candidates"] = (
            log[["request_id"]].assign(item_id=[list(o) for o in offers]).explode("item_id")
        )
    else:
        (log := tmp_path / "log").write_text("\n".join(lines))
    result = evaluate(log, pd.DataFrame({"item_id": list("ABC"), "score": [1, 2, 3]}), **options)
    assert result.winner == "target"
    assert all(covers(found, 0.6) for found in result.estimates.values())
    assert covers(evaluate(log, **options).estimates["ips"], 0.45)
    assert covers(evaluate(log, {"kind": "greedy"}, train=0.75, **options).estimates["ips"], 0.8)
    assert covers(learn(log, **options).held_out.estimates["ips"], 0.8)


def test_items_that_a_table_leaves_out_tie_for_the_rest(make_log, rng):
    """The same as a table that lists them all."""
    slates = rng.random((3000, 9)).argsort(axis=1)[:, :4]
    log = to_frame(
        make_log(slates, rng.random(slates.shape) < (1 + slates) / 12, 1 / 9, query=np.arange(3000) % 3)
    )
    whole = pd.DataFrame(
        {"request_id": np.repeat(np.arange(3000) + 1, 9), "item_id": np.tile(np.arange(9), 3000)}
    )
    whole["score"] = rng.random((3000, 9)).argsort(axis=1).ravel().clip(6)
    short, full = (evaluate(log, table).estimates for table in (whole[whole.score > 6], whole))
    assert short.keys() == full.keys()
    assert np.array(list(short.values())) == pytest.approx(np.array(list(full.values())))


@pytest.mark.parametrize("key", ["request_id", "user_id"])
def test_short_lists_take_memory_by_the_row(make_log, rng, key):
    slates = (rng.integers(3000, size=(4000, 1)) + np.arange(10) * 7) % 3000
    log = to_frame(
        make_log(slates, rng.random(slates.shape) < 0.1, 1 / 3000, np.arange(4000), np.arange(4000) % 2)
    )
    table = log.loc[log.position <= 5, [key, "item_id"]].assign(score=1.0)
    tracemalloc.start()
    evaluate(log, table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 3000 * 4
