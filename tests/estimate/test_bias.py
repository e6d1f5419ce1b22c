import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from slatelab.errors import InputError
from slatelab.estimate.bias import fit_curves, position_bias
from slatelab.estimate.position.attraction import attraction
from slatelab.estimate.position.examination import by_click_rate, harvested
from slatelab.estimate.position.regression_em import regression_em

EXAMINATION = 1 / np.arange(1, 5)


def ranker_log(make_log, rng, pages, noise, queries=1, items=40):
    """Each page is 4 of a query's items, sorted by their quality plus noise. Also returns the qualities."""
    quality, query = rng.normal(size=(queries, items)), rng.integers(queries, size=pages)
    pool = rng.random((pages, items)).argsort(axis=1)[:, :4]
    order = np.argsort(-quality[query[:, None], pool] + rng.normal(0, noise, pool.shape), axis=1)
    slates = np.take_along_axis(pool, order, axis=1)
    log = make_log(
        slates, rng.random(slates.shape) < expit(quality[query[:, None], slates]) * EXAMINATION, query=query
    )
    return log, quality[log.pairs().query, log.pairs().item]


def coverage(curves):
    parts = np.array([curve.intervals()[1:] for curve in curves])
    return np.mean((parts[..., 1] <= EXAMINATION[1:]) & (parts[..., 2] >= EXAMINATION[1:]))


@pytest.mark.parametrize(("noise", "methods"), [(1e6, 3), (1.0, 2)])
def test_curves_cover_the_truth(make_log, noise, methods):
    rng, curves, naive = np.random.default_rng(0), [], []
    for _ in range(80):
        log, quality = ranker_log(make_log, rng, 2000, noise)
        curves.append(fit_curves(log, {"quality": quality})[0])
        naive.append(by_click_rate(log))
    assert {len(found) for found in curves} == {methods}
    for method in curves[0]:
        assert 0.9 < coverage([found[method] for found in curves]) < 0.995, method
    assert (coverage(naive) < 0.1) == (noise == 1)


def test_harvesting_holds_where_most_items_are_seen_twice(make_log):
    rng = np.random.default_rng(0)
    curves = [harvested(ranker_log(make_log, rng, 3000, 1.0, queries=2000, items=5)[0]) for _ in range(100)]
    assert np.mean([curve.examination for curve in curves], axis=0) == pytest.approx(EXAMINATION, rel=0.03)
    assert 0.9 < coverage(curves) < 0.99


def test_counts_give_the_curve_of_their_rows(make_log):
    log, _ = ranker_log(make_log, np.random.default_rng(0), 5000, 1.0)
    rows = pd.DataFrame({"item_id": log.item, "position": log.position + 1, "click": log.click})
    counts = rows.groupby(["item_id", "position"]).click.agg(clicks="sum", impressions="size").reset_index()
    ours, theirs = position_bias(counts), position_bias(log)
    assert np.array(ours.curves["harvesting"].intervals()) == pytest.approx(
        np.array(theirs.curves["harvesting"].intervals()), rel=0.02
    )
    pd.testing.assert_frame_equal(ours.items(), theirs.items())


def test_regression_em_reaches_the_fixed_point_of_plain_em(make_log):
    log, quality = ranker_log(make_log, np.random.default_rng(0), 3000, 1.0)
    log = replace(log, click=log.click * (np.random.default_rng(1).random(log.rows) < 0.8))
    inputs, examination, weights = (
        np.c_[np.ones(log.rows), quality[log.pairs().of_row]],
        np.full(4, 0.5),
        np.zeros(2),
    )
    for _ in range(600):
        e, a = examination[log.position], expit(inputs @ weights)
        examined, attracted = (np.where(log.click, 1, x * (1 - y) / (1 - e * a)) for x, y in ((e, a), (a, e)))
        examination = np.bincount(log.position, examined) / log.pages
        weights += np.linalg.solve(inputs.T @ (inputs * (a * (1 - a))[:, None]), inputs.T @ (attracted - a))
    assert regression_em(log, {"quality": quality}).examination == pytest.approx(
        examination / examination[0], abs=0.003
    )


def test_a_fixed_order_is_refused(cli, csv):
    clicks = np.random.default_rng(0).random(2000) < 0.3
    log = csv(
        "log.csv",
        request_id=np.arange(2000) // 2,
        item_id=["A", "B"] * 1000,
        position=[1, 2] * 1000,
        click=clicks,
    )
    for features in [], ["--features", csv("items.csv", item_id=["A", "B"], price=[1, 2])]:
        done = cli("bias", log, *features)
        assert done.code == 2
        assert "position and item cannot be told apart" in done.err
        assert "swap the first with a random other" in done.err


def test_features_that_decide_the_position_are_refused(make_log):
    rng = np.random.default_rng(0)
    slates = rng.integers(25, size=(2000, 4)) * 4 + np.arange(4)
    features = pd.DataFrame({"item_id": np.arange(100), "shelf": list("abcd") * 25})
    with pytest.raises(InputError, match="cannot be told apart"):
        position_bias(make_log(slates, rng.random(slates.shape) < 0.3), features)


def test_a_position_that_nothing_links_has_no_value(make_log):
    rng = np.random.default_rng(0)
    slates = np.c_[rng.random((2000, 2)).argsort(axis=1), np.full(2000, 2)]
    result = position_bias(make_log(slates, rng.random(slates.shape) < 0.6 * EXAMINATION[:3]))
    assert result.to_dict()["examination"] == [1, pytest.approx(0.5, abs=0.05), None]
    assert result.items().set_index("item_id").coec.isna().to_dict() == {"0": False, "1": False, "2": True}


def test_attraction_by_hand(make_log):
    found = attraction(
        make_log(np.array([[0, 1], [1, 0]]), np.array([[0, 1], [0, 0]])), np.array([1, 0.1]), clip=4
    )
    assert np.array([found.raw, found.ips, found.coec]) == pytest.approx(
        np.array([[0, 0.5], [0, 2], [0, 1 / 1.1]])
    )


def test_names_stay_text_and_inputs_are_kept(cli, csv, tmp_path):
    rng, names = np.random.default_rng(0), np.array(["=1+1", "[bold]x"])
    items = names[rng.random((500, 2)).argsort(axis=1)].ravel()
    log = csv(
        "log.csv",
        request_id=np.arange(1000) // 2,
        item_id=items,
        position=[1, 2] * 500,
        click=rng.random(1000) < 0.3,
    )
    assert "[bold]x" in cli("bias", log, "--out", tmp_path / "items.csv").out
    assert "'=1+1" in (tmp_path / "items.csv").read_text()
    assert "would be overwritten" in cli("bias", log, "--out", log).err


def test_ranklens(real_logs, cli):
    result = json.loads(cli("bias", real_logs / "ranklens/impressions.csv.gz", "--json").out)
    assert result["method"] == "randomised"
    assert np.array(result["examination"])[[0, 1, 2, 3, 4, 19, 23]] == pytest.approx(
        [1, 0.95, 0.9, 0.85, 0.82, 0.73, 0.82], abs=0.005
    )
