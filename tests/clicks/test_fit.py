import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.click_logs import click_model, clicked_log, ranked_slates, shuffled_log
from slatelab.clicks.fit import fit
from slatelab.clicks.fitting.marginals import EVIDENCE, Normal, posterior_moments, sample
from slatelab.errors import InputError
from slatelab.logs.read import read_log
from slatelab.logs.write import to_frame, write_log

BEST_KNOWN = {
    "search": {"pbm": -0.3267, "dcm": -0.3311, "dbn": -0.3037, "ubm": -0.2985, "ccm": -0.3035},
    "ranklens": {"pbm": -0.4680, "dcm": -0.4740, "dbn": -0.4632, "ubm": -0.4379},
}


@pytest.mark.parametrize("name", BEST_KNOWN)
def test_public_logs_match_the_best_known_likelihoods(real_logs, name):
    if name == "search":
        train, test = (read_log(real_logs / "search" / f"{part}.jsonl.gz") for part in ("train", "test"))
    else:
        log = read_log(real_logs / "ranklens" / "impressions.csv.gz")
        early = log.time < datetime(2021, 11, 15, 16, 42, 25, tzinfo=UTC).timestamp()
        train, test = log.take(early), log.take(~early)
    for model, best in BEST_KNOWN[name].items():
        result = fit(train, model, test)
        assert result.converged
        assert result.log_likelihood > best - 0.001
    by_position = {"search": -0.3612, "ranklens": -0.5092}[name]
    assert result.baselines["click rate by position"].log_likelihood == pytest.approx(by_position, abs=2e-4)


@pytest.mark.parametrize(
    ("hits", "skips", "examined"), [(0, 1, 0.5), (1, 0, 1.0), (3, 40, 0.3), (900, 100, 1.0)]
)
def test_a_pairs_posterior_matches_a_fine_grid(hits, skips, examined):
    logit = np.linspace(-10, 10, 20_001)
    log_density = (
        hits * np.log(expit(logit)) + skips * np.log1p(-examined * expit(logit)) - (logit + 2) ** 2 / 2
    )
    weights = np.exp(log_density - log_density.max())
    mean = np.average(expit(logit), weights=weights)
    spread = np.average((expit(logit) - mean) ** 2, weights=weights) ** 0.5

    pull, copies = examined / (1 - examined * 0.2), np.ones(20_000)
    evidence = np.array([(hits, skips * pull, skips * pull**2)] * len(copies), EVIDENCE)
    given = (evidence, 0.2 * copies, Normal(-2 * copies, copies))
    drawn = sample(*given, np.uint64(1))
    assert (posterior_moments(*given).mean[0], drawn.mean()) == pytest.approx((mean, mean), abs=0.03 * spread)
    assert (posterior_moments(*given).variance[0] ** 0.5, drawn.std()) == pytest.approx(
        (spread, spread), rel=0.04
    )


@pytest.mark.parametrize("model", ["pbm", "dbn"])
def test_a_sparse_log_gives_the_true_curve_and_click_rate(model):
    log, truth, _ = shuffled_log(model, pages=9000, queries=6000, items=8)
    result = fit(log, model)
    assert result.predicted_clicks == pytest.approx(result.observed_clicks, rel=0.07)
    assert result.log_likelihood > max(score.log_likelihood for score in result.baselines.values())
    if model == "pbm":
        assert result.examination == pytest.approx(truth.examination, abs=0.06)
    else:
        assert result.posterior.named["continuation"] == pytest.approx(0.9, abs=0.03)


def test_the_curve_is_right_under_a_ranker_that_puts_good_items_first():
    rng = np.random.default_rng(0)
    attraction, query = rng.beta(2, 6, (1500, 6)), rng.integers(1500, size=15_000)
    slates = ranked_slates(rng, attraction / attraction.std(), query, 5, explore=0, jitter=0.5)
    log = clicked_log(click_model("pbm", 5, 0, steepness=0.5), attraction, query, slates)
    rate, truth = log.click.reshape(-1, 5).mean(axis=0), np.arange(1, 6) ** -0.5
    low, high = fit(log).examination_interval
    assert rate[4] / rate[0] < low[4] < truth[4] < high[4]


def test_the_prior_is_learned_from_the_log():
    rng = np.random.default_rng(0)
    item = np.concatenate([np.repeat(np.arange(200), 200), [200], np.full(1000, 201)])
    click = np.concatenate([rng.random(40_000) < 0.1, [1], np.arange(1000) < 900]).astype(np.int32)
    order = rng.permutation(len(item))
    log = clicked_log(click_model("pbm", 1, 0), np.zeros((1, 202)), 0 * item, item[order, None])
    attraction = fit(replace(log, click=click[order]), holdout=0).pairs["attraction"]
    assert attraction[201] > 0.7
    assert attraction[200] < 0.3


def test_items_that_never_move_are_called_confounded_and_the_stated_shuffling_is_enough():
    def log_with(shuffled):
        slates = np.tile([0, 1], (4000, 1))
        slates[:shuffled] = np.random.default_rng(0).permuted(slates[:shuffled], axis=1)
        return clicked_log(click_model("pbm", 2, 0), np.array([[0.4, 0.4]]), np.zeros(4000, int), slates)

    stuck = fit(log_with(0), holdout=0)
    assert "cannot be told apart" in stuck.notes[0]
    assert f"{stuck.separation.pages_to_shuffle:,} pages" in stuck.notes[0]
    assert stuck.to_dict()["examination"] == [None, None]
    shuffled = fit(log_with(stuck.separation.pages_to_shuffle), holdout=0)
    assert not shuffled.separation.confounded
    assert np.log2(shuffled.examination_interval[1, 1] / shuffled.examination[1]) / 1.96 == pytest.approx(
        0.1, abs=0.03
    )


def test_cascade_counts_the_pages_that_contradict_it():
    log = shuffled_log("pbm")[0]
    result = fit(log, "cascade", holdout=0)
    assert result.contradicting_pages == (log.click.reshape(-1, 5).sum(axis=1) > 1).sum() > 0
    assert result.converged
    assert np.isfinite([result.log_likelihood, *result.pairs["attraction"]]).all()


def test_held_out_clicks_never_change_the_fit():
    log = shuffled_log()[0]
    flipped = replace(log, click=np.where(log.page_of_row < 4000, log.click, 1 - log.click))
    assert fit(log, "auto").pairs.equals(fit(flipped, "auto").pairs)


def test_counts_give_the_same_curve_as_their_rows():
    log = shuffled_log()[0]
    counts = (
        to_frame(log)
        .groupby(["item_id", "position"], observed=True)["click"]
        .agg(clicks="sum", impressions="size")
    )
    assert fit(counts.reset_index(), holdout=0).examination == pytest.approx(
        fit(log, holdout=0).examination, abs=0.003
    )
    with pytest.raises(InputError, match="needs whole pages"):
        fit(counts.reset_index(), "dbn")


@pytest.mark.parametrize("model", ["pbm", "dbn", "ubm"])
def test_a_position_that_is_never_logged_is_null(model):
    rows = to_frame(shuffled_log()[0]).query("position != 3")
    curve = fit(rows, model).to_dict()["examination"]
    assert [value is None for value in curve] == [False, False, True, False, False]


def test_the_command_scores_on_a_test_log_and_plots(cli, tmp_path):
    train, test = shuffled_log()[0].split(0.3)
    files = [write_log(log, tmp_path / f"{name}.csv") for name, log in (("train", train), ("test", test))]
    result = json.loads(cli("fit", files[0], "--model", "pbm", "--test", files[1], "--json").out)
    assert result["log_likelihood"] == pytest.approx(fit(train, "pbm", test).log_likelihood)
    assert result["pages"] == {"fitted": 3500, "held_out": 1500}
    assert 1 < result["perplexity"] < result["baselines"]["click rate by position"]["perplexity"]
    assert "95% interval" in cli("fit", files[0], "--out", tmp_path / "curve.svg").out
    assert "position" in (tmp_path / "curve.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "dbm"], "did you mean"),
        (["--out", "a.txt"], ".svg"),
        (["--save", "a.pkl"], ".npz"),
        ([], "no clicks"),
    ],
)
def test_bad_requests_are_refused(cli, tmp_path, arguments, message):
    (tmp_path / "log.csv").write_text("request_id,item_id,position,click\n1,a,1,0\n1,b,2,0\n2,a,1,0\n")
    code, _, error = cli("fit", tmp_path / "log.csv", *arguments)
    assert (code, message in error) == (2, True)
