"""The parts of a log world's model, each against a closed form or a plain reference."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.special import expit, logit

from slatelab.engine.contract import Page
from slatelab.stats.bounded import bounded_normal
from slatelab.worlds.log.model.browsing import HABITS, Browsing, slots_of
from slatelab.worlds.log.model.effects import Nested, Variance, conjugate_gradients
from slatelab.worlds.log.model.likelihood import ROW, _leave_out_of_neighbours
from slatelab.worlds.log.model.offers import Offers, _depth
from slatelab.worlds.log.model.solver import _allow_for_misfit
from slatelab.worlds.log.settings import LogSettings

CURVE = np.array([1, 0.7, 0.5, 0.4, 0.3])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def load(tmp_path):
    def saved(name, frame):
        frame.to_parquet(path := tmp_path / f"{name}.parquet")
        return path

    def world(log, rankers=(), **keys):
        keys = {key: saved(key, v) if isinstance(v, pd.DataFrame) else v for key, v in keys.items()}
        rankers = [saved(f"ranker{number}", frame) for number, frame in enumerate(rankers)]
        return LogSettings(kind="log", path=saved("log", log), rankers=rankers, **keys).load()

    return world


def top(scores):
    return np.argsort(-scores)[:, :5]


def log_of(rng, shown, attraction, **by_page):
    """`attraction` is by page and item."""
    page, slot = np.indices(shown.shape).reshape(2, -1)
    click = rng.random(shown.shape) < np.take_along_axis(attraction, shown, 1) * CURVE
    rows = {"request_id": page, "item_id": shown.ravel(), "position": slot + 1, "click": click.ravel()}
    return pd.DataFrame(rows | {name: values[page] for name, values in by_page.items()})


def attractions(world, requests, items, draws=24):
    """(draws, requests, items), in a world with one query."""
    found = np.zeros((draws, len(requests), len(items)))
    slate = pd.Index(world.traffic.tables.item_ids[world.traffic.tables.item].astype(int)).get_indexer(items)
    for draw in range(draws):
        parts = world.parts(1, 0, draw, 1)
        traffic, attraction = parts.traffic._replace(key=np.uint64(0)), parts.attraction(None)
        attraction = attraction._replace(offers=Offers.empty(attraction.design, len(items)))
        for row, request in enumerate(requests):
            page = Page(slate, np.zeros(len(items)), found[draw, row], np.zeros(len(items)))
            attraction.attract(traffic.arrive(request, 0, 0), page, np.zeros(0))
    return found


def browsing(curve, in_order=False, **habits):
    values = np.array([habits.get(name, 0.0) for name in HABITS])
    return Browsing(slots_of(np.array([curve]), values, 0.3, in_order), np.zeros(1, int), np.zeros(5))


def page_of(attraction):
    return Page(np.arange(5), np.zeros(5), np.array(attraction), np.zeros(5))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(0.01, 0.9), min_size=5, max_size=5), st.floats(0, 1), st.floats(0, 0.5))
def test_the_general_click_model_holds_the_dbn(attraction, stop, give_up):
    browsing(np.ones(5), True, stop=stop, give_up=give_up).attend(page := page_of(attraction))
    goes_on = (1 - stop * np.array(attraction[:-1])) * (1 - give_up)
    assert page.attention == pytest.approx(np.append(1, goes_on.cumprod()), abs=0.01)


@pytest.mark.parametrize("habits", [{}, {"keenness": 0.5}, {"momentum": 0.3, "caused": 0.0}])
def test_what_clicks_only_reveal_leaves_the_position_based_model(habits):
    browsing(CURVE, **habits).attend(page := page_of([0.3, 0.1, 0.4, 0.2, 0.3]))
    assert page.attention == pytest.approx(CURVE, rel=0.01)


def test_expected_clicks_are_those_drawn_where_clicks_depend_on_each_other():
    model, clicks = (
        browsing(CURVE, stop=0.6, give_up=0.1, keenness=0.8, momentum=0.5, caused=1.0),
        np.zeros(5),
    )
    model.attend(expected := page_of([0.4, 0.2, 0.5, 0.3, 0.4]))
    with np.errstate(over="ignore"):
        for key in range(6000):
            model.browse(page := page_of(expected.attraction), np.uint64(key))
            clicks += page.rewards / 6000
    assert clicks == pytest.approx(expected.attention * expected.attraction, abs=4 * 0.5 / 6000**0.5)


@pytest.mark.parametrize("bound", [-6.0, -2.3, -0.01, 0.4, 3.0, 12.0])
def test_the_depth_under_a_bound_is_the_truncated_normals(bound):
    assert _depth(bound) == pytest.approx(bound - stats.truncnorm.mean(-np.inf, bound), abs=2e-4)


def test_bounded_draws_match_rejection_sampling_with_a_spike(rng):
    mean, covariance = np.array([0.3, 1.0]), np.array([[1.0, 0.8], [0.8, 2.0]])
    bounds = np.array([0, -np.inf]), np.array([1.5, np.inf]), np.array([0.7, 0])
    drawn = np.array([bounded_normal(mean, covariance, *bounds, rng) for _ in range(1500)])
    plain = rng.multivariate_normal(mean, covariance, 100_000)
    inside = (plain[:, 0] > 0) & (plain[:, 0] < 1.5)
    spike = 0.7 * stats.norm.pdf(0, 0.3)
    assert np.mean(drawn[:, 0] == 0) == pytest.approx(spike / (spike + inside.mean()), abs=0.04)
    assert drawn[drawn[:, 0] > 0].mean(axis=0) == pytest.approx(plain[inside].mean(axis=0), abs=0.12)


def test_eliminating_nested_effects_gives_the_dense_solution(rng):
    query, item, seen = rng.integers(4, size=30), rng.integers(6, size=30), np.arange(25)
    information, score, coupling = rng.uniform(1, 9, 30), rng.normal(size=30), rng.normal(size=(25, 2))
    found = Nested([query, item], seen, 30, Variance(0.2)).eliminate(
        np.column_stack([score, information]), coupling
    )
    shared = sum(0.09 * np.equal.outer(codes[seen], codes[seen]) for codes in (query, item))
    posterior = np.linalg.inv(np.linalg.inv(0.2 * np.eye(25) + shared) + np.diag(information[seen]))
    assert found.information == pytest.approx(coupling.T @ posterior @ coupling, rel=1e-5)
    assert found.gradient == pytest.approx(coupling.T @ posterior @ score[seen], rel=1e-5)


def test_conjugate_gradients_solve_every_column(rng):
    root, right = rng.normal(size=(20, 20)), np.column_stack([rng.normal(size=(20, 2)), np.zeros(20)])
    system = root @ root.T + np.eye(20)
    solved = conjugate_gradients(sparse.csr_array(system), right, None)
    assert solved == pytest.approx(np.linalg.solve(system, right), abs=1e-3)


def knowing_log(rng, knowledge, share, pages=12_000):
    """The incumbent's score is normal, and 0.8 of its spread is the visit's own."""
    usual, own = 0.6 * stats.norm.ppf((np.arange(30) + 0.5) / 30), 0.8 * rng.normal(size=(pages, 30))
    randomised = rng.random(pages) < share
    shown = top(np.where(randomised[:, None], rng.random(own.shape), usual + own))
    attraction = expit(-2.5 + 0.5 * usual + knowledge * own)
    return log_of(rng, shown, attraction, randomised=randomised), attraction, usual + own


@pytest.mark.parametrize("knowledge", [0.0, 0.8])
def test_random_pages_find_what_left_out_items_would_earn(load, rng, knowledge):
    log, attraction, scores = knowing_log(rng, knowledge, 0.2)
    world, items = load(log), np.arange(20, 30)
    requests = world.traffic.served[:150]
    left_out = scores[requests][:, items] < np.sort(scores[requests])[:, [-5]]
    truth = attraction[:, items][scores[:, items] < np.sort(scores)[:, [-5]]].mean()
    assert world.fitted.specification.design.spread == pytest.approx(0.8, abs=0.05)
    found = attractions(world, requests, items, 12)[:, left_out].mean(axis=1)
    assert abs(found.mean() - truth) < 3 * found.std() < truth
    if knowledge:  # the planted fault: a false statement, which only the random pages can expose
        stated = load(log, incumbent_knows="query")
        assert attractions(stated, requests, items, 2)[:, left_out].mean() > 1.5 * truth
        assert stated.calibration.status == "fail"
        assert stated.unsound


def test_the_incumbents_own_pages_do_not_decide_what_it_knew(load, rng):
    for knowledge in 0.0, 0.8:
        low, high = load(knowing_log(rng, knowledge, 0)[0]).fitted.posterior.knowledge_range
        assert low == 0
        assert high > 0.8


def test_a_score_for_every_candidate_leaves_nothing_hidden_if_it_explains_the_pages(load, rng):
    log, attraction, scores = knowing_log(rng, 0.8, 0, pages=6000)
    request, item = np.indices(scores.shape).reshape(2, -1)
    candidates = pd.DataFrame({"request_id": request, "item_id": item, "score": np.exp(scores.ravel())})
    world = load(log, candidates=candidates)
    assert world.fitted.specification.knowledge == "scores"
    found = attractions(world, range(60), np.arange(30), 8).mean(axis=0)
    assert found.mean() == pytest.approx(attraction[:60].mean(), rel=0.15)
    assert np.corrcoef(found.ravel(), attraction[:60].ravel())[0, 1] > 0.95
    blurred = candidates.assign(score=scores.ravel() + rng.normal(size=len(item)))
    assert load(log, candidates=blurred).fitted.specification.knowledge == "unknown"


def tastes_log(rng, strength, personalised=False):
    user, liking = (
        rng.integers(400, size=12_000),
        np.outer(np.arange(400) % 2 * 2 - 1, np.arange(20) % 2 * 2 - 1),
    )
    shown = top(rng.random((len(user), 20)) + personalised * liking[user] / 2)
    return log_of(rng, shown, expit(-1.5 + strength * liking[user]), user_id=user), user, liking


def test_tastes_are_learned_from_repeat_visits_and_not_from_noise(load, rng):
    log, user, liking = tastes_log(rng, 0.8)
    world = load(log, incumbent_knows="query")
    found = attractions(world, range(40), np.arange(20), 8).mean(axis=0)
    assert np.corrcoef(found.ravel(), liking[user[:40]].ravel())[0, 1] > 0.85
    assert world.fitted.examination == pytest.approx(CURVE, abs=0.05)
    assert load(tastes_log(rng, 0)[0]).fitted.specification.design.vectors.shape[1] == 1


def test_a_false_statement_is_set_aside_where_users_pages_show_it(load, rng):
    world = load(tastes_log(rng, 0.8, personalised=True)[0], incumbent_knows="query")
    assert world.fitted.specification.knowledge == "unknown"
    assert any("set aside" in note for note in world.notes)


def test_unseen_items_borrow_from_a_product_of_features(load, rng):
    """Neither price nor thrift matters on its own."""
    price, thrift, user = rng.normal(size=50), rng.normal(size=8000), np.arange(8000)
    attraction = expit(-1.5 - 0.7 * np.outer(thrift, price))
    world = load(
        log_of(rng, top(rng.random((8000, 40))), attraction, user_id=user),
        candidates=pd.DataFrame({"item_id": range(50)}),
        item_features=pd.DataFrame({"item_id": range(50), "price": price}),
        user_features=pd.DataFrame({"user_id": user, "thrift": thrift}),
        incumbent_knows="query",
    )
    found = attractions(world, range(50), np.arange(40, 50), 12).mean(axis=0)
    assert np.corrcoef(found.ravel(), attraction[:50, 40:].ravel())[0, 1] > 0.9


def test_scores_made_from_the_logs_own_clicks_are_no_evidence(load, rng):
    quality = rng.normal(-2, 0.25, 300)
    log = log_of(
        rng, top(rng.random((6000, 300))), np.tile(expit(quality), (6000, 1)), randomised=np.ones(6000, bool)
    )
    rates = log.groupby("item_id").click.mean().to_numpy()
    rankers = [pd.DataFrame({"item_id": range(300), "score": score}) for score in (rates, quality)]
    specification = load(log, rankers, holdout=0.0).fitted.specification
    assert (specification.echoes, specification.used) == (
        ["the scores in ranker0.parquet"],
        ["the scores in ranker1.parquet"],
    )


def test_items_that_moved_by_the_held_out_pages_widen_the_draws(load, rng):
    quality, shown, late = (
        rng.normal(-1.5, 0.5, 100),
        top(rng.random((20_000, 100))),
        np.arange(20_000) >= 16_000,
    )
    moved = quality + np.outer(late, rng.normal(0, 0.4, 100))
    steady, drifting = (
        load(log_of(rng, shown, expit(logits)), incumbent_knows="query")
        for logits in (quality + 0 * moved, moved)
    )
    assert steady.fitted.forecasts.drift.variance == 0
    assert drifting.fitted.forecasts.drift.variance**0.5 == pytest.approx(0.4, abs=0.12)
    narrow, wide = (
        attractions(world, [0], np.arange(100)).std(axis=0).mean() for world in (steady, drifting)
    )
    assert wide > 2 * narrow


def test_random_pages_that_show_a_narrower_retrieval_withhold_the_lift(load, rng):
    retrieved = rng.random((6000, 40)) < np.linspace(0.15, 0.9, 40)
    randomised = rng.random(6000) < 0.2
    shown = top(9 * retrieved + rng.random((6000, 40)) - np.arange(40) / 20 * ~randomised[:, None])
    log = log_of(rng, shown, np.full((6000, 40), 0.2), randomised=randomised)
    assert "world.candidates" in load(log).unsound
    assert load(log, reorder_only=True).unsound is None


def test_new_items_among_the_candidates_are_no_sign_of_that(load, rng):
    log = knowing_log(rng, 0.0, 0.3, pages=4000)[0]
    assert load(log, candidates=pd.DataFrame({"item_id": range(60)})).unsound is None


def test_propensities_that_show_a_narrower_retrieval_withhold_the_lift(load, rng):
    """Each request has 10 of 40 items, and all are retrieved equally often."""
    retrieved, randomised = rng.random((6000, 40)).argsort(axis=1) < 10, rng.random(6000) < 0.2
    shown = top(99 * retrieved + rng.random((6000, 40)) - np.arange(40) * ~randomised[:, None])
    log = log_of(rng, shown, np.full((6000, 40), 0.2), propensity=np.where(randomised, 0.1, 1))
    assert "world.candidates" in load(log).unsound
    request, item = np.nonzero(retrieved)
    assert load(log, candidates=pd.DataFrame({"request_id": request, "item_id": item})).unsound is None


def test_the_cure_is_priced_in_the_logs_own_traffic(load, rng):
    log = knowing_log(rng, 0.8, 0.1)[0]
    log["timestamp"] = pd.Timestamp("2025-01-01") + log.request_id * pd.Timedelta(days=1) / 1000
    rate, own = (log.click[log.randomised == kind].mean() * 5 for kind in (True, False))
    pages = 1.5**2 * (0.05**-2 - 0.1**-2) / rate
    assert 0.1 * 14_000 < pages < 0.2 * 14_000
    cure = load(log).cure(0.1, 0.05)
    assert f"20% of pages for {np.ceil(pages / 200):.0f} days" in cure
    assert f"about {0.2 * (1 - rate / own):.1%}" in cure
    assert "incumbent's score" in cure


@pytest.mark.parametrize("listing", ["all", "half of the users", "too many"])
def test_a_rivals_scores_by_user_are_evidence_however_they_are_listed(load, rng, monkeypatch, listing):
    if listing == "too many":
        monkeypatch.setattr("slatelab.worlds.log.model.rankers._MOST_OFFERS", 60_000)
    user, liking = np.arange(6000), rng.normal(size=(6000, 20))
    log = log_of(rng, top(rng.random((6000, 20))), expit(liking - 1.5), user_id=user)
    rows = np.indices((3000 if listing == "half of the users" else 6000, 20)).reshape(2, -1)
    scores = pd.DataFrame(
        {"user_id": rows[0], "item_id": rows[1], "score": liking[tuple(rows)] + rows[0] % 3}
    )
    found = attractions(load(log, [scores], incumbent_knows="query"), range(40), np.arange(20), 6).mean(
        axis=0
    )
    best = top(liking[:40])
    ours, truth = (np.take_along_axis(values, best, 1).mean() for values in (found, expit(liking[:40] - 1.5)))
    assert ours == pytest.approx(truth, rel=0.15)
    assert truth > 1.5 * expit(liking - 1.5).mean()


@pytest.mark.parametrize(
    ("seen", "users", "share", "sign"),
    [
        (0, 300, 0.2, None),
        (0.8, 3000, 0, "held-out"),
        (1, 300, 0, "how often"),
        (1, 8000, 0.5, "random pages"),
    ],
)
def test_a_rival_that_remembers_users_clicks_gets_no_lift(load, rng, seen, users, share, sign):
    user, liking, randomised = (
        np.arange(8000) % users,
        rng.normal(0, 0.5, (users, 30)),
        rng.random(8000) < share,
    )
    shown = top(np.where(randomised[:, None], 0, liking[user]) + rng.normal(0, 0.5, (8000, 30)))
    log = log_of(rng, shown, expit(liking[user] - 1.5), user_id=user, randomised=randomised)
    scores, clicked = (
        liking + rng.normal(0, 0.5, liking.shape),
        log[log.click & (log.request_id < seen * 8000)],
    )
    np.add.at(scores, (clicked.user_id, clicked.item_id), 2.0)
    rival = pd.DataFrame(
        dict(zip(("user_id", "item_id"), np.indices(scores.shape).reshape(2, -1), strict=True))
    )
    world = load(log, [rival.assign(score=scores.ravel())])
    assert [sign in reason for reason in world.distrusted.values()] == [True] * bool(sign)
    assert bool(world.fitted.personal_rankers) == (sign is None)
    assert world.unsound is None


def test_random_pages_that_follow_each_users_own_retrieval_withhold_the_lift(load, rng):
    """There are no propensities, and all items are retrieved equally often."""
    user, randomised = np.arange(6000) % 600, rng.random(6000) < 0.1
    retrieved = ((np.arange(40) + user[:, None]) % 4 == 0) * 9
    for narrowing, hidden in (retrieved, True), (retrieved * ~randomised[:, None], False):
        shown = top(narrowing + rng.random((6000, 40)))
        log = log_of(rng, shown, np.full((6000, 40), 0.2), randomised=randomised, user_id=user)
        assert bool(load(log).unsound) == hidden


def test_a_click_is_taken_out_of_the_rows_above_it_and_out_of_its_rivals(rng):
    """A row moves another's log odds by its push times their covariance."""
    vectors, root = rng.normal(0, 0.6, (5, 3)), rng.normal(0, 0.3, (3, 3))
    rows, covariance, given = np.zeros(5, ROW), vectors @ root @ root.T @ vectors.T, rng.uniform(0.05, 0.3, 5)
    rows["attraction"] = rows["given"] = given
    rows["slope"] = rows["given_slope"] = given * (1 - given)
    rows["push"], rows["others"] = rng.uniform(0.5, 1, 5), given.sum() - given
    _leave_out_of_neighbours(rows, np.array([vectors, vectors @ root @ root.T]), np.zeros((5, 3)))
    moves = covariance * rows["push"] * (1 - np.eye(5))  # of each row's log odds, by each row
    assert rows["above"] == pytest.approx(given - rows["slope"] * np.triu(moves).sum(axis=1))
    exact = expit(logit(given)[:, None] - moves).sum(axis=0) - given
    first_order = given.sum() - given - rows["slope"] @ moves
    assert np.abs(rows["others"] - exact).sum() < np.abs(first_order - exact).sum() / 5


def test_the_misfit_of_rivalry_adds_to_the_variance_of_its_estimate(rng):
    root, estimate = rng.normal(size=(30, 4)), rng.normal(size=4)
    information, before = root.T @ root, np.linalg.inv(root.T @ root)
    gradient = information @ estimate
    _allow_for_misfit(2, np.arange(4) != 2, information, gradient, (0.0, 0.0))
    assert np.linalg.solve(information, gradient) == pytest.approx(estimate)
    assert np.linalg.inv(information)[2, 2] == pytest.approx(before[2, 2] + 0.25**2)


def test_the_cure_for_a_wide_interval_is_more_than_a_handful_of_pages(load, rng):
    world = load(knowing_log(rng, 0.8, 0.1)[0])
    assert world.cure(2.0, 0.9) == world.cure(2.0, 0.05)
