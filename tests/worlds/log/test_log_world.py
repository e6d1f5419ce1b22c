import json
import pickle
import tomllib
from dataclasses import replace

import numpy as np
import pytest

import slatelab
from benchmarks.click_logs import click_model, clicked_log, ranked_pages, ranked_slates, shuffled_log
from slatelab.engine.contract import Page
from slatelab.errors import InputError
from slatelab.logs.write import to_frame, write_log
from slatelab.policies.contract import Deployment
from slatelab.policies.logged import LoggedSettings
from slatelab.policies.thompson import ThompsonSettings
from slatelab.worlds.log import SETTINGS
from slatelab.worlds.log.model.offers import Offers
from slatelab.worlds.log.saving import FORMAT, save_world
from tests.playing import play_run

DAY = 86_400.0


@pytest.fixture
def load(tmp_path):
    def world(log, model="pbm", tilt=0.0, **settings):
        path = write_log(log, tmp_path / "log.parquet") if isinstance(log, slatelab.Log) else log
        return SETTINGS(
            kind="log", path=path, clicks={"model": model, "extra_steepness": tilt}, **settings
        ).load()

    return world


def play(world, days=20, run=0, draw=0):
    return play_run(world, {"logged": LoggedSettings(kind="logged")}, seed=1, run=run, draw=draw, days=days)[
        "logged"
    ]


def attraction_of(world, run=0, draw=0):
    """By pair, on the first visit's request."""
    parts, page = world.parts(1, run, draw, 1), Page.empty(len(world.fitted.evidence.unseen))
    page.slate[:] = np.arange(len(page.slate))
    attraction = parts.attraction(None)
    attraction = attraction._replace(offers=Offers.empty(attraction.design, len(page.slate)))
    with np.errstate(over="ignore"):
        attraction.attract(world.parts(1, 0, 0, 1).traffic.arrive(0, 0, 0), page, np.zeros(0))
    return page.attraction


def clicks_on_own_pages(log, values=None):
    """The mean for a page that is not random."""
    own = ~log.randomised
    return np.bincount(log.page_of_row, log.click if values is None else values)[own].mean()


def slates_of(world, visits=200):
    """What the logged policy shows, with each visit, in plain Python."""
    stage = world.stage(1, 0, 0, 1)
    policy = LoggedSettings(kind="logged").build(Deployment(stage.briefing))
    with np.errstate(over="ignore"):
        for number in range(visits):
            visit = stage.parts.traffic.arrive(number, 0, number)
            policy.select(visit, slate := np.zeros(visit.slots, np.int32), np.uint64(number))
            yield visit, slate


def ranked_log(model="pbm", pages=20_000, explore=0.2, queries=3):
    rng = np.random.default_rng(0)
    attraction, query = rng.beta(2, 6, (queries, 20)), rng.integers(queries, size=pages)
    slates, random = ranked_pages(rng, attraction + rng.normal(0, 0.1, attraction.shape), query, 5, explore)
    clicks = click_model(model, 5, attraction.size)
    return clicked_log(clicks, attraction, query, slates, randomised=random), attraction


@pytest.mark.parametrize("model", ["pbm", "dbn", "ubm"])
def test_the_logged_policy_earns_the_logs_clicks_and_the_check_passes(load, model):
    log = ranked_log(model)[0]
    world = load(log, model)
    assert (world.calibration.status, world.withheld) == ("pass", None)
    assert {row["dimension"] for row in world.calibration.rows} == {
        "overall",
        "position",
        "pages",
        "items",
        "attraction",
    }
    assert play(world, days=60).overall["clicks"] == pytest.approx(clicks_on_own_pages(log), rel=0.03)


def test_regret_is_against_the_best_slate_for_each_query(load):
    log, attraction = ranked_log()
    best = (np.sort(attraction)[:, :-6:-1] / np.arange(1, 6)).sum(axis=1).mean()
    measures = play(load(log)).overall
    assert measures["clicks"] + measures["regret"] == pytest.approx(best, rel=0.05)


def test_runs_share_a_draw_and_survive_pickling(load):
    world = load(ranked_log()[0])
    first, same, other = (attraction_of(world, run, draw) for run, draw in ((0, 0), (1, 0), (0, 1)))
    assert np.array_equal(first, same)
    assert not np.array_equal(first, other)
    assert play(pickle.loads(pickle.dumps(world)), draw=5).overall == play(world, draw=5).overall


def test_a_tripled_last_day_fails_and_leaves_the_fit_alone(load):
    rng, pages = np.random.default_rng(0), 1400
    log = replace(shuffled_log(pages=pages)[0], time=np.arange(pages) * 7 * DAY / pages)
    draws = rng.random(log.rows)
    steady, tripled = (
        load(
            replace(
                log, click=(draws < np.where(log.time[log.page_of_row] < 6 * DAY, 0.1, last)).astype(np.int32)
            )
        )
        for last in (0.1, 0.3)
    )
    assert steady.calibration.status != "fail"
    assert tripled.calibration.status == "fail"
    assert "day 1970-01-07" in tripled.calibration.message
    assert np.array_equal(*(attraction_of(world) for world in (steady, tripled)))


def test_too_few_clicks_cannot_pass(load):
    assert load(shuffled_log(pages=200)[0]).calibration.status == "too_little_data"
    assert load(shuffled_log()[0], holdout=0.0).calibration.status == "too_little_data"


@pytest.mark.parametrize(
    ("file", "status"),
    [("open-bandit/thompson.csv.gz", "too_little_data"), ("ranklens/impressions.csv.gz", "pass")],
)
def test_public_logs(load, real_logs, file, status):
    assert load(real_logs / file, "auto").calibration.status == status


def test_a_logger_that_never_explores_withholds_the_verdict(load):
    assert "Randomising the order of about" in load(ranked_log(explore=0)[0]).withheld


def test_logged_serves_the_page_of_the_visits_own_request(load):
    world = load(log := ranked_log(pages=500)[0])
    tables = world.traffic.tables
    logs = world.train, world.held_out
    queries = np.concatenate([part.query_ids[part.query] for part in logs])
    pages = np.concatenate([part.item_ids[part.item] for part in logs]).reshape(-1, 5)
    assert sorted(map(tuple, pages)) == sorted(map(tuple, log.item_ids[log.item].reshape(-1, 5)))
    for visit, slate in slates_of(world):
        assert tables.query_ids[visit.query] == queries[visit.request]
        assert tables.item_ids[tables.item[slate]].tolist() == pages[visit.request].tolist()
        assert set(slate) <= set(visit.candidates)


def test_a_slate_caps_the_pages_and_short_pages_stay_short(load, tmp_path):
    rows = to_frame(ranked_log(pages=500)[0]).query("position < 3 or request_id % 4 > 0")
    rows.to_csv(tmp_path / "short.csv", index=False)
    assert {visit.slots for visit, _ in slates_of(load(tmp_path / "short.csv"))} == {2, 5}
    for most in 3, 5:
        slates = slates_of(load(tmp_path / "short.csv", slate=most))
        assert {len(set(slate)) for _, slate in slates} == {2, most}
    with pytest.raises(InputError, match="says nothing of positions below 5"):
        load(tmp_path / "short.csv", slate=6)


def test_a_log_without_pages_fills_the_slate(load, tmp_path):
    to_frame(ranked_log(pages=500)[0]).drop(columns="request_id").to_csv(tmp_path / "rows.csv", index=False)
    assert {len(set(slate)) for _, slate in slates_of(load(tmp_path / "rows.csv", slate=5))} == {5}


@pytest.mark.parametrize("mark", ["randomised", "shuffled"])
def test_visits_come_only_from_the_incumbents_own_pages(load, mark):
    log = ranked_log(pages=500)[0]
    world = load(replace(log, **{"randomised": None} | {mark: log.randomised}))
    marked = np.append(getattr(world.train, mark), getattr(world.held_out, mark))
    assert {visit.request for visit, _ in slates_of(world, 5000)} == set(np.flatnonzero(~marked))


def test_reordering_offers_only_the_pages_items(load):
    world = load(ranked_log()[0], reorder_only=True)
    assert not world.stage(1, 0, 0, 1).briefing.whole_queries
    assert all(np.array_equal(visit.candidates, slate) for visit, slate in slates_of(world))


def test_candidate_lists_bring_unseen_items_with_an_assumed_quality(load, tmp_path):
    (tmp_path / "list.csv").write_text(
        "query,item_id\n" + "".join(f"q0,{n}\n" for n in ("i1", "i2", "a", "b", "c", "d"))
    )
    log = ranked_log()[0]
    usual, halved = (
        load(log, candidates=tmp_path / "list.csv", max_unmatched=1.0, unseen_quality=q) for q in (1.0, 0.5)
    )
    offered = {len(visit.candidates) for visit, _ in slates_of(usual)}
    unseen, (full, half) = (
        usual.fitted.evidence.unseen,
        (attraction_of(w) for w in (usual, halved)),
    )
    assert (offered, unseen.sum()) == ({6, 20}, 4)
    assert usual.fitted is halved.fitted
    assert half == pytest.approx(full * np.where(unseen, 0.5, 1))


def test_a_steeper_curve_keeps_the_logs_clicks_and_shares_the_fit(load):
    log = ranked_log()[0]
    plain, steep = load(log), load(log, tilt=0.4)
    assert plain.fitted is steep.fitted
    ratio = np.divide(*(world.parts(1, 0, 0, 1).clicks.slots["examination"][0] for world in (steep, plain)))
    assert ratio / ratio[0] == pytest.approx(np.arange(1, 6) ** -0.4)
    assert play(steep).overall["clicks"] == pytest.approx(play(plain).overall["clicks"], rel=0.02)


@pytest.mark.parametrize("extra", [-0.5, 0.4])
def test_extra_steepness_multiplies_examination_by_a_power_of_the_position(load, extra):
    """So a slot's click rate is its fitted examination x position^-extra x attraction, up to one factor."""
    plain, world = (load(ranked_log(queries=1)[0], tilt=tilt) for tilt in (0.0, extra))
    parts, pages = world.parts(1, 0, 0, 1), 40_000
    attraction = np.array([0.3, 0.6, 0.2, 0.4, 0.1])
    fitted = plain.parts(1, 0, 0, 1).clicks.slots["examination"][0]
    expected = fitted * world.tilt[0] * np.arange(1, 6) ** -extra * attraction
    page = Page(np.arange(5, dtype=np.int32), np.zeros(5), attraction.copy(), np.zeros(5))
    parts.clicks.attend(page)
    assert page.attention * attraction == pytest.approx(expected)
    assert np.array_equal(page.attraction, attraction)
    log = clicked_log(parts.clicks, attraction[None], np.zeros(pages, int), np.tile(np.arange(5), (pages, 1)))
    assert log.click.reshape(-1, 5).mean(axis=0) == pytest.approx(expected, abs=4 * 0.5 / np.sqrt(pages))


def test_extra_steepness_keeps_the_logs_clicks_where_attraction_is_high(load):
    """Items always shown low need an attraction above 1, which the steeper curve brings down again."""
    rng, query = np.random.default_rng(0), np.zeros(20_000, int)
    slates = rng.random((20_000, 5)).argsort(axis=1)
    slates[2000:] = np.arange(5)
    log = clicked_log(click_model("pbm", 5, 5), np.full((1, 5), 0.8), query, slates)
    worlds = (load(log, tilt=tilt, incumbent_knows="query") for tilt in (0.0, 0.6))  # which serve every page
    plain, steep = (play(world).overall["clicks"] for world in worlds)
    assert steep == pytest.approx(plain, rel=0.03)


def test_a_frozen_policy_neither_learns_nor_forgets(load):
    """The log shows that one item of ten earns 0.9, and the others 0.1."""
    rng, attraction = np.random.default_rng(0), np.array([[0.9] + [0.1] * 9])
    slates = ranked_slates(rng, attraction, query := np.zeros(20_000, int), 1)
    world = load(clicked_log(click_model("pbm", 1, 10), attraction, query, slates), incumbent_knows="query")
    policies = {
        days: ThompsonSettings(kind="thompson", frozen=True, half_life_days=days) for days in (None, 1)
    }
    steady, forgetful = play_run(world, policies, seed=1, run=0, draw=0, days=30).values()
    assert np.array_equal(forgetful.daily["clicks"], steady.daily["clicks"])
    assert forgetful.daily["clicks"][-10:].mean() == pytest.approx(0.9, abs=0.03)


def test_unsupported_is_the_share_of_attention_on_little_known_items(load):
    assert play(load(ranked_log()[0])).overall["unsupported"] == 0
    assert play(load(shuffled_log(pages=500, queries=400)[0])).overall["unsupported"] > 0.95


def test_history_holds_the_fitted_pages_only(load):
    world = load(ranked_log()[0])
    clicks, trials = world.stage(1, 0, 0, 1).briefing.past.counts(np.array([1, 0, 0, 0, 0.5]))
    assert (clicks.sum(), trials.sum()) == (world.train.click.sum(), 1.5 * 16_000)


def test_segments_money_and_the_week_are_reproduced(load):
    rng, (log, _) = np.random.default_rng(1), ranked_log(pages=40_000)
    segment = (rng.random(log.pages) < 0.3).astype(np.int32)
    click = log.click * (rng.random(log.rows) < 1 - 0.5 * segment[log.page_of_row])
    purchase = click * (rng.random(log.rows) < 0.1 + log.item / 100) * 1.0
    day = rng.choice(28, log.pages, p=np.tile([2, 1, 1, 1, 1, 1, 1], 4) / 32)
    log = replace(log, click=click.astype(np.int32), purchase=purchase, revenue=purchase * (5 + log.item))
    log = replace(log, segment=segment, segment_ids=np.array(["new", "old"], object))
    world = load(replace(log, time=np.sort(day + rng.random(log.pages)) * DAY))
    measures = play(world, days=42)
    assert world.groups == (("segment", "new"), ("segment", "old"))
    assert measures.grouped["clicks"][1] / measures.grouped["clicks"][0] == pytest.approx(0.5, abs=0.04)
    assert measures.overall["purchases"] == pytest.approx(clicks_on_own_pages(log, purchase), rel=0.06)
    assert measures.overall["revenue"] == pytest.approx(clicks_on_own_pages(log, log.revenue), rel=0.06)
    assert measures.daily["visits"][:7] == pytest.approx(np.array([2, 1, 1, 1, 1, 1, 1]) * 1250, rel=0.06)


def test_a_log_of_counts_makes_a_world(load, tmp_path):
    log = ranked_log()[0]
    rows = to_frame(log).groupby(["query", "item_id", "position"], observed=True)["click"]
    rows.agg(clicks="sum", impressions="size").to_csv(tmp_path / "counts.csv")
    world = load(tmp_path / "counts.csv", "auto")
    assert world.calibration.status == "pass"
    assert play(world).overall["clicks"] == pytest.approx(log.click.sum() / log.pages, rel=0.06)


def test_a_saved_world_gives_the_same_runs(load, tmp_path):
    world = load(ranked_log("dbn")[0], "dbn")
    saved = save_world(slatelab.fit(tmp_path / "log.parquet", "dbn"), tmp_path / "world.npz")
    assert play(load(saved, None)).overall == play(world).overall
    with pytest.raises(InputError, match="already read and split"):
        load(saved, holdout=0.5)
    header = json.dumps({"format": FORMAT + 1}).encode()
    np.savez(tmp_path / "later.npz", header=np.frombuffer(header, np.uint8))
    with pytest.raises(InputError, match=f"format {FORMAT + 1}"):
        load(tmp_path / "later.npz")


def test_a_world_saved_with_auto_keeps_every_click_model(load, cli, tmp_path):
    world = load(ranked_log("dbn", pages=3000)[0], "auto")
    assert cli("fit", tmp_path / "log.parquet", "--model", "auto", "--save", tmp_path / "w.npz").code == 0
    saved = load(tmp_path / "w.npz", None)
    assert saved.fitted.model == "auto"
    assert play(saved).overall == play(world).overall


def test_default_stress_ranges_refit_no_click_model(tmp_path):
    settings = SETTINGS(kind="log", path=write_log(ranked_log(pages=3000)[0], tmp_path / "log.parquet"))
    assert set(settings.stress_ranges()) - {"unseen_quality"} == {"clicks.extra_steepness"}


def test_a_changed_file_is_fitted_again(load):
    assert load(shuffled_log(seed=1)[0]).fitted is not load(shuffled_log(seed=2)[0]).fitted


def test_init_writes_a_study_that_names_the_better_policy(cli, tmp_path):
    log, study = tmp_path / 'my "log".csv', tmp_path / "studies" / "first.toml"
    to_frame(ranked_log()[0]).rename(columns={"item_id": "thing"}).to_csv(log, index=False)
    arguments = ("init", log, "--out", study, "--column", "item_id=thing")
    assert cli(*arguments).code == 0
    assert tomllib.loads(study.read_text())["world"]["path"] == '../my "log".csv'
    assert "already exists" in cli(*arguments).err

    study.write_text(study.read_text().partition("[policies.thompson]")[0] + "[ab_test]\nshares = []\n")
    summary = slatelab.run(study, set=["runs=32", "days=5"], workers=1).summary
    assert (summary["cells"][0]["winner"], summary["calibration"]["status"]) == ("greedy", "pass")
