"""The readout of a real A/B test."""

import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import slatelab
from benchmarks.readout import SHARES, ab_log
from slatelab import InputError
from slatelab.experiment import readout
from slatelab.experiment.lifts import Contrast
from slatelab.logs.write import to_frame

TESTS = 400
EVEN, RAMP = SHARES.values()


def false_winners(shares, change=lambda log: log):
    logs = (ab_log(10_000 + seed, shares, users=600, pages=4000) for seed in range(TESTS))
    return sum(slatelab.readout(change(log), "A", by_page=True).winner is not None for log in logs)


@pytest.mark.parametrize("shares", SHARES.values(), ids=SHARES)
def test_an_aa_test_names_a_winner_one_time_in_twenty(shares):
    low, high = stats.binom.interval(0.998, TESTS, 0.05)
    assert low <= false_winners(shares) <= high


def test_a_readout_that_ignores_users_or_time_is_caught():
    most = stats.binom.interval(0.998, TESTS, 0.05)[1]
    assert false_winners(EVEN, lambda log: log.with_columns({"user": None})) > most
    with patch.object(readout, "strata_of", lambda time, pages: np.zeros(pages, int)):
        assert false_winners(RAMP) > most


@pytest.mark.parametrize("shares", SHARES.values(), ids=SHARES)
def test_intervals_cover_a_real_lift(shares):
    lifts = [
        slatelab.readout(ab_log(seed, shares, -0.3, 600, 4000), "A").lifts["B"]["clicks"]
        for seed in range(150)
    ]
    assert np.mean([lift.low <= -0.3 <= lift.high for lift in lifts]) > 0.89
    assert np.median([lift.mean for lift in lifts]) == pytest.approx(-0.3, abs=0.03)


def test_the_interval_is_the_jackknifes_over_users():
    log = ab_log(0, EVEN, 0.2).with_columns({"time": None})
    sums = to_frame(log).groupby(["arm", "user_id"], observed=True).click.agg(["sum", "size"])
    rates = {arm: (part.sum() - part).eval("sum / size") for arm, part in sums.groupby("arm", observed=True)}
    squares = np.concatenate([(np.log(left) - np.log(left).mean()) ** 2 for left in rates.values()])
    reach = stats.t.ppf(0.975, squares.sum() ** 2 / (squares @ squares)) * np.sqrt(squares.sum())
    ratio = log.click[log.arm == 1].mean() / log.click[log.arm == 0].mean()
    wanted = ratio * np.exp(np.array([0, -1, 1]) * reach) - 1
    assert list(slatelab.readout(log, "A").lifts["B"]["clicks"]) == pytest.approx(wanted, abs=0.003)


@given(st.integers(0, 100), st.floats(0.01, 100))
def test_a_lift_depends_on_neither_the_unit_nor_the_other_strata_of_one_arm(seed, unit):
    rng = np.random.default_rng(seed)
    stratum, amounts = np.repeat(np.arange(4), 50), rng.exponential(size=200)
    treated = (rng.random(200) < 0.5) & (stratum > 0)
    contrast = Contrast.of(treated, ~treated, stratum, None)
    assert contrast.lift(np.where(stratum, amounts, 99) * unit) == pytest.approx(contrast.lift(amounts))


def test_a_smaller_loss_is_a_gain():
    log = ab_log(0, EVEN)
    margin = np.where(log.arm, -1.0, -2.0) + np.random.default_rng(0).normal(size=log.rows)
    found = slatelab.readout(log.with_columns({"margin": margin}), "A", metric="margin")
    assert found.winner == "B"
    assert found.lifts["B"]["margin"].mean == pytest.approx(0.5, abs=0.03)


def test_lost_users_fail_the_sample_ratio_and_no_winner_is_named():
    log = ab_log(0, EVEN, 0.5, users=20_000, pages=40_000)
    lossy = log.take((log.arm == 0) | (log.user % 8 > 0))
    sound, found = (slatelab.readout(one, "A") for one in (log, lossy))
    assert (sound.sample_ratio.status, sound.winner) == ("pass", "B")
    assert (found.sample_ratio.status, found.winner) == ("fail", None)
    counts = [found.arms[arm]["users"] for arm in "AB"]
    assert found.sample_ratio.p_value == pytest.approx(stats.chisquare(counts).pvalue)
    assert slatelab.readout(lossy, "A", split={"A": 8, "B": 7}).winner == "B"


def test_an_uneven_round_split_passes_unless_another_was_meant():
    log = ab_log(0, np.full(14, 0.1), users=20_000, pages=40_000)
    statuses = [
        slatelab.readout(log, "A", split=split).sample_ratio.status for split in (None, {"A": 1, "B": 1})
    ]
    assert statuses == ["pass", "fail"]


@pytest.mark.parametrize(("arms", "lost"), [(2, 1 / 3), (2, 1 / 2), (3, 1 / 4), (3, 1 / 2)])
def test_a_loss_of_users_does_not_pass_for_a_round_split(arms, lost):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {"item_id": 1, "arm": rng.integers(arms, size=20_000), "click": rng.random(20_000) < 0.1}
    )
    found = slatelab.readout(log[(log.arm != 1) | (rng.random(20_000) > lost)], 0, by_page=True)
    assert found.sample_ratio.status == "fail"


def test_a_ramp_up_is_seen_and_its_last_split_can_be_checked():
    log = ab_log(0, RAMP, users=20_000, pages=40_000)
    found = slatelab.readout(log, "A")
    assert (found.sample_ratio.ramp_up, found.sample_ratio.status) == (True, "unchecked")
    assert found.users_in_several_arms == (pd.Series(log.arm).groupby(log.user).nunique() > 1).sum() > 0
    splits = [{"A": 1, "B": 1}, {"A": 6, "B": 4}]
    assert [slatelab.readout(log, "A", split=split).sample_ratio.status for split in splits] == [
        "pass",
        "fail",
    ]


def test_arms_that_never_ran_together_get_no_lift():
    found = slatelab.readout(ab_log(0, np.repeat([0.0, 1.0], 7)), "A")
    assert (found.winner, found.lifts["B"]["clicks"].mean) == (None, None)


def test_the_command_gives_the_fixed_keys_for_each_arm_and_metric(cli, tmp_path):
    frame = to_frame(ab_log(0, EVEN, 0.6)).astype({"arm": str, "user_id": int})
    frame.loc[(frame.arm == "A") & (frame.user_id % 2 == 0), "arm"] = "<b>C</b>"
    frame.loc[frame.user_id % 50 == 1, "arm"] = ""
    frame.rename(columns={"arm": "Variant"}).to_csv(tmp_path / "test.csv", sep=";", index=False)
    found = json.loads(cli("readout", tmp_path / "test.csv", "--control", "A", "--json").out)
    assert found["winner"] == "B"
    assert {arm: list(lifts) for arm, lifts in found["lifts"].items()} == {
        arm: ["clicks", "revenue"] for arm in ("<b>C</b>", "B")
    }
    assert set(found["lifts"]["B"]["clicks"]) == {"mean", "low", "high"}
    assert sum(arm["pages"] for arm in found["arms"].values()) == (frame.arm != "").sum()
    shown = cli("readout", tmp_path / "test.csv", "--control", "A").out
    assert all(text in shown for text in ("B wins", "<b>C</b>", "have no arm"))


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda f: f.drop(columns="arm"), {}, "no column 'arm'"),
        (lambda f: f.assign(arm="A"), {}, "has 1 arm,"),
        (lambda f: f.assign(arm=f.arm.map({"A": "A", "B": "a"})), {}, "only in letter case"),
        (lambda f: f, {"control": "base"}, "unknown arm 'base'; choose from A, B"),
        (lambda f: f, {"metric": "margin"}, "unknown metric 'margin'"),
        (lambda f: f, {"split": {"A": 1}}, "a share above 0 for each of A, B"),
        (lambda f: f, {"against": "nowhere"}, "not a comparison's result"),
        (lambda f: f, {"before": ab_log(1, EVEN).take(slice(500, None))}, "no page from before"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, options, cause):
    with pytest.raises(InputError, match=cause):
        slatelab.readout(change(to_frame(ab_log(0, EVEN, pages=500))), **{"control": "A"} | options)


@pytest.fixture(scope="module")
def slates():
    """The control shows random items, and the other arm three of the better half."""
    rng, pages, attraction = np.random.default_rng(0), 8000, np.linspace(0.05, 0.5, 12)
    treated = rng.random((pages, 1)) < 0.5
    item = (rng.random((pages, 12)) - treated * (np.arange(12) >= 6)).argsort(axis=1)[:, :3]
    columns = {"request_id": np.arange(pages)[:, None], "item_id": item, "position": np.arange(1, 4)}
    columns |= {"click": rng.random(item.shape) < attraction[item] / np.arange(1, 4), "randomised": ~treated}
    columns["arm"] = np.where(treated, "better", "control")
    log = pd.DataFrame(
        {name: np.broadcast_to(values, item.shape).ravel() for name, values in columns.items()}
    )
    return log, attraction[6:].mean() / attraction.mean() - 1


def test_the_backtest_forecasts_an_arm_from_its_slates_and_never_sees_its_clicks(slates):
    log, truth = slates
    spoilt = log.assign(click=log.click & ((log.arm == "control") | (log.request_id % 2 == 0)))
    [sound], [missed] = (
        slatelab.readout(one, "control", by_page=True, backtest=True).backtest for one in (log, spoilt)
    )
    assert truth - 0.15 < sound.forecast.low < truth < sound.forecast.high < truth + 0.15
    assert (sound.agrees, missed.agrees, missed.forecast) == (True, False, sound.forecast)


def test_a_study_of_one_arm_forecasts_the_other(slates, tmp_path):
    log, _ = slates
    scores = pd.DataFrame({"item_id": range(12), "score": np.arange(12) // 6})
    policies = {"logged": {"kind": "logged"}, "better": {"kind": "scores", "path": scores}}
    study = {"days": 2, "world": {"kind": "log", "path": log, "arm": "control"}, "policies": policies}
    result = slatelab.run(study, out=tmp_path)
    studied, numbered = (
        result.summary["cells"][0]["lifts"]["better"],
        log.assign(arm=(log.arm == "better") * 1),
    )
    assert (
        slatelab.readout(numbered, 0, by_page=True, against=result, policies={1: "better"})
        .forecasts[0]
        .forecast._asdict()
        == studied
    )
    [found] = slatelab.readout(log, "control", by_page=True, against=tmp_path).forecasts
    assert (found.arm, found.metric, found.forecast._asdict(), found.agrees) == (
        "better",
        "clicks",
        studied,
        True,
    )


def test_a_log_without_users_is_read_only_once_it_is_said_to_be_split_by_page():
    log = ab_log(0, EVEN, pages=500).with_columns({"user": None})
    with pytest.raises(slatelab.InputError, match=r"no user ids.*--by-page"):
        slatelab.readout(log, "A")
    assert slatelab.readout(log, "A", by_page=True).unit == "page"
