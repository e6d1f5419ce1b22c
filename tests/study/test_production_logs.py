"""Logs like those of real systems, on which a verdict was once confidently wrong. Truths are plain NumPy."""

import tomllib
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import slatelab
from benchmarks.marketplace import blends
from slatelab.logs.sources import stamped
from slatelab.study.file.starter import write_study
from slatelab.worlds.log.settings import LogSettings

CURVE = np.array([1, 0.7, 0.5, 0.4, 0.3])  # examination by position
FROZEN_GREEDY = {"kind": "greedy", "frozen": True}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(tmp_path):
    """Runs rivals against `logged`. A frame stands for its file, or as a rival for a `scores` policy."""

    def saved(name, value):
        if not isinstance(value, pd.DataFrame):
            return value
        value.to_parquet(path := tmp_path / f"{name}.parquet")
        return str(path)

    def summary(world, rivals, **study):
        policies = {"logged": {"kind": "logged"}} | {
            name: rival if isinstance(rival, dict) else {"kind": "scores", "path": saved(name, rival)}
            for name, rival in rivals.items()
        }
        world = {"kind": "log"} | {key: saved(key, value) for key, value in world.items()}
        table = {"runs": 64, "days": 4, "off_policy": False, "ab_test": {"shares": []}} | study
        return slatelab.run(table | {"world": world, "policies": policies}, workers=1).summary

    return summary


def top(scores, slots=5):
    return np.argsort(-scores, axis=-1)[..., :slots]


def pick(values, slates):
    return np.take_along_axis(values, slates, axis=1)


def by_item(scores):
    return pd.DataFrame({"item_id": np.arange(len(scores)), "score": scores})


def log_of(rng, slates, chance, **by_page):
    """`chance` is each slot's chance of a click."""
    page, slot = np.indices(slates.shape).reshape(2, -1)
    click = rng.random(slates.shape) < chance
    rows = {"request_id": page, "item_id": slates.ravel(), "position": slot + 1, "click": click.ravel() * 1}
    return pd.DataFrame(rows | {name: values[page] for name, values in by_page.items()})


def is_withheld(lift):
    return lift is None or (lift["low"] is None and lift["high"] is None)


def assert_covers(lift, truth, half_width=np.inf):
    assert not is_withheld(lift)
    assert lift["low"] - 1e-9 <= truth <= lift["high"] + 1e-9
    assert lift["high"] - lift["low"] <= 2 * half_width


@pytest.mark.parametrize("share", [0, 0.1])
def test_greedy_does_not_beat_an_incumbent_that_knows_each_user(run, rng, share):
    """Each item is loved by a quarter of the users, so every impersonal page earns the same."""
    user = rng.permutation(40_000) % 1000
    attraction = np.where(user[:, None] % 4 == np.arange(24) % 4, 0.3, 0.06)
    hunch = rng.normal(0, 0.15, (1000, 24))[user] + rng.normal(0, 0.05, 24)
    own, randomised = top(attraction + hunch), rng.random(len(user)) < share
    shown = np.where(randomised[:, None], top(rng.random(attraction.shape)), own)
    log = log_of(rng, shown, pick(attraction, shown) * CURVE, user_id=user, randomised=randomised)
    truth = 0.12 * CURVE.sum() / (pick(attraction, own) @ CURVE).mean() - 1
    assert truth < -0.21

    cell = run({"path": log}, {"greedy": {"kind": "greedy"}})["cells"][0]
    assert cell["winner"] != "greedy"
    assert cell["decision"]["action"] != "test"
    if share:
        assert_covers(cell["lifts"]["greedy"], truth, half_width=0.12)
        assert cell["winner"] == "logged"
    elif not is_withheld(cell["lifts"]["greedy"]):
        assert_covers(cell["lifts"]["greedy"], truth)


class Search(NamedTuple):
    """The incumbent knows each visit's intent. Only the propensities show that 5% of pages are random."""

    log: pd.DataFrame
    quality: np.ndarray  # by item
    offers: np.ndarray  # (requests, 15): items
    attraction: np.ndarray  # like `offers`
    own: np.ndarray  # (requests, 5): the incumbent's places in `offers`
    randomised: np.ndarray

    def lift(self, places):
        ours, theirs = (pick(self.attraction, p)[~self.randomised] @ CURVE for p in (places, self.own))
        return ours.sum() / theirs.sum() - 1


@pytest.fixture
def search(rng):
    quality, offers = rng.uniform(0.06, 0.16, 60), top(rng.random((20_000, 60)), 15)
    attraction = quality[offers] * np.where(rng.random(offers.shape) < 0.25, 3, 0.5)
    own = top(attraction * rng.lognormal(0, 0.9, offers.shape))
    randomised = rng.random(len(own)) < 0.05
    shown = np.where(randomised[:, None], top(rng.random(offers.shape)), own)
    log = log_of(rng, pick(offers, shown), pick(attraction, shown) * CURVE)
    log["propensity"] = (0.95 * (shown == own) + 0.05 / 15).ravel()
    return Search(log, quality, offers, attraction, own, randomised)


def test_unmarked_random_pages_correct_the_lift_and_are_a_slice_of_the_check(run, search):
    request = np.indices(search.offers.shape)[0].ravel()
    candidates = pd.DataFrame({"request_id": request, "item_id": search.offers.ravel()})
    truth = search.lift(top(search.quality[search.offers]))
    assert truth < -0.18

    summary = run({"path": search.log, "candidates": candidates}, {"popular": by_item(search.quality)})
    assert_covers(summary["cells"][0]["lifts"]["popular"], truth, half_width=0.15)
    assert summary["cells"][0]["winner"] == "logged"
    rows = {(row["dimension"], row["name"]): row for row in summary["calibration"]["rows"]}
    random = rows["pages", "random"]
    assert random["low"] <= search.attraction.mean() * CURVE.mean() <= random["high"]
    assert random["status"] != "fail"


def test_reordering_a_personalised_page_gains_what_it_truly_does(run, search):
    truth = search.lift(pick(search.own, top(search.quality[pick(search.offers, search.own)])))
    rivals = {"popular": by_item(search.quality), "greedy": FROZEN_GREEDY}
    cell = run({"path": search.log, "reorder_only": True}, rivals, off_policy=True)["cells"][0]
    assert_covers(cell["lifts"]["popular"], truth)
    for check in cell.get("off_policy", []):
        figures = [*(check["simulated"] or {}).values(), *(check["estimated"] or {}).values()]
        assert all(figure is None or figure >= -1 for figure in figures)


@pytest.mark.parametrize("policy", ["greedy", "scores"])
@pytest.mark.slow
def test_upworthys_best_arms_so_far_are_forecast_to_earn_what_they_went_on_to(run, real_logs, policy):
    paths = [real_logs / "upworthy" / f"{half}_half.csv.gz" for half in ("first", "second")]
    first, second = (pd.read_csv(path).eval("score = clicks / impressions") for path in paths)
    best = first.score == first.groupby("query").score.transform("max")
    tests = second.groupby("query")[["impressions", "clicks"]].sum()
    truth = second[best].groupby("query").score.mean() @ tests.impressions / tests.clicks.sum() - 1
    assert truth == pytest.approx(0.173, abs=0.002)

    rival = FROZEN_GREEDY if policy == "greedy" else first[["query", "item_id", "score"]]
    cell = run({"path": str(paths[0]), "incumbent_knows": "query"}, {"best": rival}, days=100)["cells"][0]
    assert not is_withheld(cell["lifts"]["best"])
    assert cell["lifts"]["best"]["mean"] == pytest.approx(0.173, abs=0.025)


def test_an_item_that_was_rolled_out_while_clicks_rose_is_no_better_for_it(run, rng):
    day = np.arange(42_000) // 3000
    shown = 1 * (rng.random(len(day)) < np.linspace(0.1, 1, 14)[day])
    timestamp = np.datetime64("2025-05-05T00:00:00") + np.arange(len(day)) * 86_400 // 3000
    log = log_of(rng, shown[:, None], np.linspace(0.1, 0.2, 14)[day, None], timestamp=timestamp)
    rates = log.groupby("item_id").click.mean()
    assert rates[1] > 1.15 * rates[0]  # though the two are equal on every day

    cell = run({"path": log, "incumbent_knows": "query"}, {"new": by_item([0, 1])})["cells"][0]
    assert_covers(cell["lifts"]["new"], 0, half_width=0.1)
    assert cell["winner"] is None


def jittered(rng, pages, items, slots):
    """Attraction by item, and the pages of an incumbent that ignores the visitor."""
    attraction = rng.permutation(np.linspace(0.04, 0.36, items))
    view = attraction + rng.normal(0, 0.15, items)
    return attraction, top(view + rng.normal(0, 0.15, (pages, items)), slots)


@pytest.mark.parametrize("cap", [{}, {"slate": 5}], ids=["no slate", "slate of 5"])
def test_a_log_of_only_the_rows_that_were_scrolled_to_keeps_each_visits_depth(run, rng, cap):
    reach = np.array([1, 0.6, 0.4, 0.25, 0.15])
    attraction, shown = jittered(rng, 20_000, 15, 5)
    log = log_of(rng, shown, attraction[shown])[(rng.random((len(shown), 1)) < reach).ravel()]
    clicks = (attraction[shown] @ reach).mean()

    cell = run({"path": log, "incumbent_knows": "query"} | cap, {"best": by_item(attraction)})["cells"][0]
    assert cell["policies"]["logged"]["clicks"]["mean"] == pytest.approx(clicks, rel=0.04)
    assert_covers(cell["lifts"]["best"], attraction[top(attraction)] @ reach / clicks - 1, half_width=0.08)


def test_each_device_keeps_its_page_length_and_its_examination_curve(run, rng):
    curves = np.array([np.append(0.6 ** np.arange(6), np.zeros(6)), np.repeat([0.9, 0.7, 0.5], 4)])
    attraction, shown = jittered(rng, 12_000, 24, 12)
    desktop = 1 * (rng.random(len(shown)) < 0.4)
    chance, devices = attraction[shown] * curves[desktop], np.array(["mobile", "desktop"])
    log = log_of(rng, shown, chance, segment=devices[desktop])[curves[desktop].ravel() > 0]
    ours, theirs = curves[desktop] @ attraction[top(attraction, 12)], chance.sum(axis=1)

    summary = run({"path": log, "incumbent_knows": "query"}, {"best": by_item(attraction)})
    cell = summary["cells"][0]
    assert summary["calibration"]["status"] != "fail"
    assert cell["policies"]["logged"]["clicks"]["mean"] == pytest.approx(theirs.mean(), rel=0.04)
    assert_covers(cell["lifts"]["best"], ours.sum() / theirs.sum() - 1, half_width=0.08)
    lifts = {row["group"]: row["lift"] for row in cell["groups"]}
    for number, device in enumerate(devices):
        assert_covers(lifts[device], ours[desktop == number].sum() / theirs[desktop == number].sum() - 1)


@pytest.mark.slow
def test_the_lift_on_ranklens_agrees_with_its_shuffled_pages(run, real_logs):
    """The shuffle puts a film where the rival would 1 time in 24, which weighs it with no click model."""
    log = pd.read_csv(real_logs / "ranklens" / "impressions.csv.gz").assign(shuffled=True)
    films = log.groupby("item_id").click
    score = (films.sum() + 1) / (films.size() + 5) + 1e-9 * np.arange(films.ngroups)  # with no ties
    rate, page = log.item_id.map(score), log.request_id
    agrees = rate.groupby(page).rank(ascending=False) == log.position
    surprise = log.click - rate - (log.click - rate).groupby(page).transform("mean")
    gains = (24 * agrees * surprise).groupby(page).sum() / log.click.groupby(page).sum().mean()

    cell = run({"path": log, "reorder_only": True}, {"liked": score.reset_index(name="score")})["cells"][0]
    assert not is_withheld(cell["lifts"]["liked"])
    assert cell["lifts"]["liked"]["mean"] == pytest.approx(gains.mean(), abs=1.96 * gains.sem())


def test_the_incumbent_does_not_beat_itself_by_dropping_its_random_pages(run, rng):
    attraction, randomised = np.linspace(0.4, 0.02, 20), rng.random(20_000) < 0.05
    shown = np.where(randomised[:, None], top(rng.random((len(randomised), 20))), np.arange(5))
    log = log_of(rng, shown, attraction[shown] * CURVE, randomised=randomised)
    clicks, swapped = attraction[:5] @ CURVE, attraction[[0, 2, 1, *range(3, 20)]]
    assert swapped[:5] @ CURVE / clicks - 1 == pytest.approx(-0.004, abs=0.001)

    cell = run({"path": log}, {"same": by_item(attraction), "rule": by_item(swapped)})["cells"][0]
    assert cell["winner"] is None
    assert cell["decision"]["action"] != "test"
    assert_covers(cell["lifts"]["same"], 0, half_width=0.005)
    assert_covers(cell["lifts"]["rule"], swapped[:5] @ CURVE / clicks - 1)
    cost = randomised.mean() * (attraction.mean() * CURVE.sum() / clicks - 1)
    assert_covers(cell["random_pages"], cost, half_width=0.01)


def test_a_fit_that_did_not_converge_gives_no_verdict(run, rng, monkeypatch):
    attraction, shown = jittered(rng, 4000, 15, 5)
    assert attraction[top(attraction)] @ CURVE > 1.1 * (attraction[shown] @ CURVE).mean()  # a clear lead
    world = {"path": log_of(rng, shown, attraction[shown] * CURVE), "incumbent_knows": "query"}

    monkeypatch.setattr("slatelab.worlds.log.model.solver.MAX_ITERATIONS", 1)
    cell = run(world, {"best": by_item(attraction)})["cells"][0]
    assert cell["winner"] is None
    assert cell["decision"]["action"] == "cannot_tell"
    assert is_withheld(cell["lifts"]["best"])


@pytest.mark.parametrize("pages", [5, 10, 30])
def test_a_few_thin_pages_give_finite_numbers_under_dcm(run, rng, pages):
    """The items are equal, so no policy is better than another."""
    shown = top(rng.random((pages, 8)), 3)
    log = log_of(rng, shown, 0.2)
    log.loc[0, "click"] = 1
    log = log[log.position <= 3 - log.request_id % 3]

    summary = run({"path": log, "clicks": {"model": "dcm"}}, {"greedy": FROZEN_GREEDY})
    cell = summary["cells"][0]
    assert cell["winner"] is None
    assert all(0 < levels["clicks"]["mean"] < 3 for levels in cell["policies"].values())
    assert all(0 < row["predicted"] < 1 for row in summary["calibration"]["rows"])


def test_a_rival_that_remembers_clicks_costs_the_others_nothing(run, rng):
    quality, user = rng.uniform(0.05, 0.3, 30), np.arange(8000) % 3000
    shown = top(rng.random((8000, 30)))
    log = log_of(rng, shown, quality[shown] * CURVE, user_id=user)
    memory = log[log.request_id < 6400].groupby(["user_id", "item_id"], as_index=False).click.sum()
    rivals = {"memory": memory.rename(columns={"click": "score"}), "best": by_item(quality)}
    world = {"path": log, "incumbent_knows": "query"}

    cell = run(world, rivals)["cells"][0]
    assert is_withheld(cell["lifts"]["memory"])
    assert_covers(cell["lifts"]["best"], np.sort(quality)[:-6:-1] @ CURVE / quality.mean() / CURVE.sum() - 1)
    assert cell["winner"] == "best"
    alone = run(world, {"memory": rivals["memory"]})["cells"][0]
    assert alone["decision"]["action"] == "cannot_tell"
    assert "trained on this log" in alone["decision"]["collect"]


@pytest.mark.parametrize(("visits", "runs"), [(10, 200), (320, 100), (1000, 64)])
def test_long_runs_need_fewer_repeats(rng, visits, runs):
    shown = top(rng.random((1000, 10)))
    world = {"kind": "log", "path": log_of(rng, shown, 0.3 * CURVE), "visits_per_day": visits}
    study = {"days": 1, "world": world, "policies": {"logged": {"kind": "logged"}}}
    assert slatelab.run(study, workers=1).summary["cells"][0]["runs"] == runs


@pytest.mark.slow
def test_a_rival_close_to_the_incumbent_gets_its_lift_from_scores_and_from_ranks():
    """With only linear terms, the ranks' interval is 6.2% to 9.0%, for a true 11.4%."""
    lifts = [row for row in blends(5002) if row["metric"] == "clicks"]
    assert len(lifts) == 2
    assert all(row["low"] < row["true"] < row["high"] for row in lifts)


@pytest.mark.parametrize(("depth", "form"), [(5, "alone"), (10, "alone"), (3, "scores"), (3, "ranks")])
def test_scores_of_just_the_incumbents_best_leave_the_other_items_as_they_are(run, rng, depth, form):
    """The rival reranks the incumbent's first few. The other policy turns to those that come next."""
    offers = top(rng.random((12_000, 200)), 20)
    score, hidden = rng.normal(size=(2, *offers.shape))
    attraction, order = expit(-2 + 0.5 * score + 0.4 * hidden), top(score, 20)
    model, ranks = 0.5 * score + 0.4 * hidden, np.argsort(order)
    log = log_of(rng, pick(offers, order[:, :5]), pick(attraction, order[:, :5]) * CURVE)
    keys = pd.DataFrame({"request_id": np.indices(offers.shape)[0].ravel(), "item_id": offers.ravel()})
    whole = np.where(ranks < depth, model + 100, score)
    given = keys.assign(score=(whole.argsort().argsort() if form == "ranks" else whole).ravel())
    rivals = {
        "reranker": given[ranks.ravel() < depth] if form == "alone" else given,
        "deeper": {"kind": "logged", "rerank": "-abs(rank - 13)"},
    }
    lifts = run({"path": log, "candidates": keys.assign(score=score.ravel())}, rivals)["cells"][0]["lifts"]
    slates = {"reranker": top(whole), "deeper": order[:, [12, 11, 13, 10, 14]]}
    for name, slate in slates.items():
        truth = (pick(attraction, slate) @ CURVE).sum() / (pick(attraction, order[:, :5]) @ CURVE).sum() - 1
        assert_covers(lifts[name], truth, half_width=0.12)


def test_the_top_position_keeps_its_clicks_where_users_differ_by_large_factors(rng):
    user, shown = rng.integers(0, 1500, 8000), top(rng.random((8000, 400)), 20)
    chance = rng.beta(1, 4, 1500)[user, None] * rng.uniform(0.3, 1.7, 400)[shown] * np.linspace(1, 0.7, 20)
    log = log_of(rng, shown, chance, user_id=user, randomised=np.ones(8000, bool))
    fitted = LogSettings.model_validate({"kind": "log", "path": log}).load().fitted
    assert fitted.examination == pytest.approx(chance.mean(axis=0) / chance[:, 0].mean(), abs=0.1)


def test_the_incumbents_score_may_be_named_among_the_candidates_alone(run, search, tmp_path):
    offers = np.indices(search.offers.shape)
    score = np.zeros(search.offers.shape)
    np.put_along_axis(score, search.own, np.arange(5, 0, -1), axis=1)
    listed = pd.DataFrame({"request_id": offers[0].ravel(), "item_id": search.offers.ravel()})
    world = {"path": search.log[:10_000], "candidates": listed.assign(ltr=score.ravel() - 9)[:30_000]}
    assert "in the order of ltr" in " ".join(
        LogSettings.checked(kind="log", **{key: stamped(frame) for key, frame in world.items()}).load().notes
    )
    written = write_study(world["path"], tmp_path / "study.toml", candidates=world["candidates"])
    assert tomllib.loads(written.read_text())["world"]["columns"] == {"score": "ltr"}
    first_three = world["candidates"].query("ltr > -7").rename(columns={"ltr": "score"})
    cell = run(world, {"short": first_three.assign(score=-first_three.score)}, runs=2)["cells"][0]
    assert is_withheld(cell["lifts"]["short"])
    assert "do not say what fills the rest" in cell["decision"]["collect"]
    world["columns"] = {"score": "ltr"}
    same = {"same": {"kind": "logged", "rerank": "score + 1"}}
    assert run(world, same, runs=2)["cells"][0]["lifts"]["same"]["mean"] == 0
    with pytest.raises(slatelab.InputError, match="100% of the scores are below 0"):
        run(world, {"boost": {"kind": "logged", "rerank": "score * (1 + (rank > 2))"}})
    with pytest.raises(slatelab.InputError, match="no column 'ltrr'"):
        run(world | {"columns": {"score": "ltrr"}}, {})
