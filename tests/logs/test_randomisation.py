"""Random pages, shuffled pages and scores are read, or found from propensities whose policy is known."""

import json

import numpy as np
import pandas as pd
import pytest

from slatelab import InputError, read_log
from slatelab.logs.log import Log
from slatelab.logs.randomisation import propensities_ignore_visitor, random_pages, shuffled_pages
from slatelab.logs.write import to_frame, write_log

PAGES, ITEMS = 6000, 30
ROWS = {
    "request_id": list("aabbcc"),
    "item_id": list("xyyxxy"),
    "position": [1, 2] * 3,
    "click": [1, 0, 0, 0, 0, 1],
    "is_random": [0, 0, 1, 1, 0, 0],
    "shuffled": ["false"] * 4 + ["true", None],
    "ranker_score": [2.5, -1, None, None, 0.5, 3],
}
SERVED = [
    ("a", "xy", False, False, [2.5, -1]),
    ("b", "yx", True, False, []),
    ("c", "xy", False, True, [0.5, 3]),
]


def assert_served(log):
    assert log.randomised.tolist() == [False, True, False]
    assert log.shuffled.tolist() == [False, False, True]
    np.testing.assert_array_equal(log.score, [2.5, -1, np.nan, np.nan, 0.5, 3])


def test_the_columns_are_read_taken_and_written(tmp_path):
    log = read_log(pd.DataFrame(ROWS))
    assert_served(log)
    for name in "log.csv", "log.parquet":
        assert_served(read_log(write_log(log, tmp_path / name)))
    last = log.take(np.array([2]))
    assert (last.randomised.tolist(), last.shuffled.tolist(), last.score.tolist()) == ([0], [1], [0.5, 3])


def as_page(request, items, randomised, shuffled, scores):
    marks = {"random_bool": randomised, "shuffled": shuffled}
    return [{"request_id": request, "items": list(items), "clicks": ["x"], "scores": scores, **marks}]


def as_metarank(request, items, randomised, shuffled, scores):
    fields = [{"name": "is_random", "value": randomised}, {"name": "shuffled", "value": shuffled}]
    entries = [{"id": item} for item in items]
    for entry, score in zip(entries, scores, strict=False):
        entry["fields"] = [{"name": "score", "value": score}]
    common = {"timestamp": 1_700_000_000_000, "user": "u"}
    return [
        {"event": "ranking", "id": request, "items": entries, "fields": fields, **common},
        {
            "event": "interaction",
            "id": f"{request}1",
            "ranking": request,
            "type": "click",
            "item": "x",
            **common,
        },
    ]


def as_ubi(request, items, randomised, shuffled, scores):
    attributes = {"randomised": randomised, "shuffled": shuffled, "ranker_score": scores}
    return [
        {"query_id": request, "query_response_hit_ids": list(items), "query_attributes": attributes},
        {"query_id": request, "action_name": "click", "event_attributes": {"object": {"object_id": "x"}}},
    ]


@pytest.mark.parametrize("records", [as_page, as_metarank, as_ubi])
def test_every_layout_holds_them(tmp_path, records):
    path = tmp_path / "log.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for page in SERVED for record in records(*page)))
    assert_served(read_log(path))


@pytest.mark.parametrize("role", ["features", "context"])
def test_the_score_may_be_a_further_column_too(role):
    log = read_log(pd.DataFrame(ROWS).rename(columns={"ranker_score": "score"}), **{role: ["score"]})
    np.testing.assert_array_equal(getattr(log, role)["score"], log.score)
    assert_served(read_log(to_frame(log)))


def test_a_column_that_means_something_else_is_left_out_unless_it_was_chosen():
    frame = pd.DataFrame(ROWS | {"ranker_score": ["good", "bad"] * 3, "is_random": [1, 0, 1, 1, 0, 0]})
    log = read_log(frame)
    assert log.score is None
    assert log.reading.unused == ["ranker_score"]
    assert log.randomised.tolist() == [False, True, False]
    assert "1 pages are randomised in some rows only" in " ".join(log.reading.notes)
    with pytest.raises(InputError, match="'good' is not a number"):
        read_log(frame, {"score": "ranker_score"})


def log_of(slates, propensity, **columns):
    pages, slots = slates.shape
    return Log(
        "log",
        np.arange(pages + 1) * slots,
        np.arange(slates.max() + 1).astype(str).astype(object),
        np.array([""], object),
        slates.ravel().astype(np.int32),
        np.tile(np.arange(slots, dtype=np.int32), pages),
        np.zeros(slates.size, np.int32),
        np.zeros(pages, np.int32),
        propensity=np.broadcast_to(propensity, slates.shape).ravel().astype(float),
        **columns,
    )


def epsilon_greedy(scheme, slots, epsilon=0.1, personal=True, fewest=12):
    """Each request offers its first n items. Returns the log, and which pages were drawn."""
    rng = np.random.default_rng(1)
    n = rng.integers(fewest, ITEMS + 1, (PAGES, 1))
    absent = np.arange(ITEMS) >= n
    own = np.argsort(rng.random((PAGES if personal else 1, ITEMS)) + absent, 1)[:, :slots]
    drawn = rng.random((PAGES, 1)) < epsilon
    slates = np.where(drawn, np.argsort(rng.random(absent.shape) + absent, 1)[:, :slots], own)
    propensity = {
        "flat": np.where(drawn, 1 / n, 1),
        "falling": np.where(drawn, 1 / (n - np.arange(slots)), 1),
        "mixture": epsilon / n + (1 - epsilon) * (slates == own),
    }
    return log_of(slates, propensity[scheme]), drawn.ravel()


@pytest.mark.parametrize("decimals", [4, 15])
@pytest.mark.parametrize("epsilon", [0.02, 0.1, 0.5, 0.8])
@pytest.mark.parametrize("scheme", ["flat", "falling", "mixture"])
def test_unmarked_random_pages_are_found(scheme, epsilon, decimals):
    log, drawn = epsilon_greedy(scheme, 5, epsilon)
    log = log.with_columns({"propensity": log.propensity.round(decimals + (epsilon < 0.1))})
    assert (random_pages(log) == drawn).all()
    assert not shuffled_pages(log).any()


@pytest.mark.parametrize("slots", [1, 5])
def test_a_wholly_uniform_logger(slots):
    assert random_pages(epsilon_greedy("flat", slots, 1)[0]).all()


def test_one_slot_pages_give_a_uniform_sample():
    log, drawn = epsilon_greedy("flat", 1)
    assert (random_pages(log) == drawn).all()
    log, drawn = epsilon_greedy("mixture", 1)
    assert random_pages(log)[log.propensity < 0.5].all()
    assert random_pages(log).sum() == pytest.approx(drawn.sum(), rel=0.04)

    item = np.random.default_rng(2).choice(3, (PAGES, 1), p=[0.8, 0.1, 0.1])
    found = random_pages(log_of(item, np.where(item, 0.1, 0.8)))
    np.testing.assert_allclose(np.bincount(item[found, 0]), 0.1 * PAGES, rtol=0.12)


def test_pages_that_were_only_reordered_are_shuffled_and_not_random():
    rng = np.random.default_rng(3)
    slates, drawn = np.argsort(rng.random((PAGES, ITEMS)), 1)[:, :5], rng.random((PAGES, 1)) < 0.1
    log = log_of(slates, np.where(drawn, 0.2, 1))
    assert (shuffled_pages(log) == drawn.ravel()).all()
    assert not random_pages(log).any()


def test_an_incumbent_that_breaks_ties_at_random_hides_no_random_page():
    rng = np.random.default_rng(3)
    drawn, tied, swapped = (rng.random((6000, 1)) < share for share in (0.2, 0.15, 0.5))
    own = np.where(tied & swapped, [1, 0, 2, 3], [0, 1, 2, 3])
    slates = np.where(drawn, rng.random((6000, 30)).argsort(axis=1)[:, :4], own)
    chosen = np.where(tied & (np.arange(4) < 2), 0.5 * (slates < 2), slates == np.arange(4))
    found = random_pages(log_of(slates, 0.8 * chosen + 0.2 / 30))
    assert not found[~drawn[:, 0]].any()
    assert found[drawn[:, 0]].mean() > 0.98


def test_marks_outrank_propensities():
    log, drawn = epsilon_greedy("flat", 5)
    assert not random_pages(log.with_columns({"randomised": np.zeros_like(drawn)})).any()


def plackett_luce(weights, slots, **columns):
    """Propensities are those of each item, given the ones above it."""
    weights = np.broadcast_to(weights, (PAGES, weights.shape[-1]))
    slates = np.argsort(-np.log(weights) - np.random.default_rng(4).gumbel(size=weights.shape), 1)[:, :slots]
    shown = np.take_along_axis(weights, slates, 1)
    return log_of(slates, shown / (weights.sum(1, keepdims=True) - shown.cumsum(1) + shown), **columns)


def thompson(arms, seed):
    """Relearns every 50 pages, and estimates its propensities from 200 draws."""
    rng = np.random.default_rng(seed)
    rate, counts, items, chances = rng.uniform(0.02, 0.3, arms), np.ones((2, arms)), [], []
    for _ in range(PAGES // 50):
        best = rng.beta(*counts, (200, arms)).argmax(1)
        items.append(item := best[:50])
        chances.append(np.bincount(best)[item] / 200)
        np.add.at(counts, (1 * (rng.random(50) > rate[item]), item), 1)
    return log_of(np.concatenate(items)[:, None], np.concatenate(chances)[:, None])


@pytest.mark.parametrize("seed", range(5))
def test_stochastic_loggers_have_no_random_pages(seed):
    rng = np.random.default_rng(seed)
    logs = [thompson(arms, seed) for arms in (2, 3, 10, 80)]
    for shape in (1, 5), (1, 200), (PAGES, 5), (PAGES, 200):
        logs += [plackett_luce(rng.lognormal(0, 0.1 + seed / 2, shape), slots) for slots in (1, 4)]
    logs += [plackett_luce(np.array(weights), 1) for weights in ([2.0, 1, 1], [90.0, 6, 4], [3.0, 2, 1])]
    other = rng.random((PAGES, 1)) < 0.1  # an A/B test of two fixed rankers
    logs.append(log_of(np.arange(5) + 5 * other, np.where(other, 0.1, 0.9)))
    assert not any(random_pages(log).any() or shuffled_pages(log).any() for log in logs)


@pytest.mark.parametrize("personal", [False, True])
@pytest.mark.parametrize("scheme", ["flat", "mixture"])
def test_propensities_show_whether_a_ranker_is_personal(scheme, personal):
    log = epsilon_greedy(scheme, 5, personal=personal, fewest=ITEMS)[0]
    assert propensities_ignore_visitor(log) != personal
    assert not propensities_ignore_visitor(log.with_columns({"propensity": None}))


def test_propensities_show_whether_a_stochastic_logger_is_personal():
    rng, day = np.random.default_rng(5), np.arange(PAGES) // 1000
    weights = rng.lognormal(size=(6, 10))
    assert propensities_ignore_visitor(plackett_luce(weights[0], 1))
    assert propensities_ignore_visitor(plackett_luce(weights[day], 1, time=day * 86_400.0))
    assert propensities_ignore_visitor(plackett_luce(weights[day], 1, segment=day))
    assert not propensities_ignore_visitor(plackett_luce(weights[day], 1))
    assert not propensities_ignore_visitor(plackett_luce(weights[0] * rng.lognormal(0, 0.2, (PAGES, 10)), 1))
    own_five = rng.integers(100, size=(PAGES, 1))  # each visitor gets one of their own five items
    assert not propensities_ignore_visitor(log_of(own_five, 0.2))
    alone = {"query": np.arange(PAGES, dtype=np.int32), "query_ids": np.arange(PAGES).astype(str)}
    assert not propensities_ignore_visitor(log_of(own_five, 1).with_columns(alone))


def test_words_and_blanks_stay_in_their_rows_in_a_log_that_several_threads_read():
    rng = np.random.default_rng(6)
    rows = 300_000
    click, score = rng.random(rows) < 0.3, np.where(rng.random(rows) < 0.1, np.nan, np.arange(rows))
    log = read_log(
        pd.DataFrame({"item_id": np.arange(rows) % 9, "click": np.where(click, "yes", "no"), "score": score})
    )
    np.testing.assert_array_equal(log.click, click)
    np.testing.assert_array_equal(log.score, score)
