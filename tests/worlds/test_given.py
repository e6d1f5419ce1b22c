"""The table, LETOR and ratings worlds."""

import gzip

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, ndcg_score

import slatelab
from slatelab import InputError, export_log
from slatelab.settings import validated
from slatelab.worlds.contract import AnyWorldSettings
from slatelab.worlds.ratings.completion import Completion
from slatelab.worlds.ratings.reading import Ratings, made_up

RANDOM, ORACLE = {"kind": "random"}, {"kind": "oracle"}
GRADES = {1: [0, 2, 1], 2: [4, 0, 0, 3, 1], 3: [0, 0], 4: [1, 0, 2, 2]}
MADE_UP = {
    "table": {"kind": "table", "attraction": {"a": [0.6, 0.1, 0.3], "b": [0.1, 0.5, 0.2]}, "slate": 2},
    "letor": {"kind": "letor", "train": "made-up", "slate": 3},
    "ratings": {"kind": "ratings", "path": "made-up", "users": 40, "items": 60, "slate": 3},
}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(world, runs=2, days=2, **policies):
    return {"runs": runs, "days": days, "world": world, "policies": policies or {"p": RANDOM}}


def means(*arguments, **keys):
    return slatelab.run(study(*arguments, **keys)).tables["runs"].groupby("policy").mean()


def written(name, text):
    with open(name, "w", encoding="utf-8", newline="") as file:
        file.write(text)
    return name


def svmlight(qid=True):
    rows = [(query, grade, row) for query, grades in GRADES.items() for row, grade in enumerate(grades)]
    return "".join(f"{g} {f'qid:{q} ' * qid}1:{g / 4} 3:{row} # doc {row}: x\n" for q, g, row in rows)


def test_total_regret_has_its_closed_form():
    world = {"kind": "table", "attraction": [0.1, 0.5, 0.3], "slate": 2, "visits_per_day": 50}
    fixed = {"kind": "scores", "path": written("s.csv", "item_id,score\n0,3\n2,2\n1,1\n")}
    for model, gap in ("pbm", 0.65 - 0.25), ("cascade", 0.9 * 0.7 - 0.5 * 0.7):
        result = slatelab.run(study(world | {"clicks": {"model": model}}, fixed=fixed, best=ORACLE))
        assert result.tables["runs"].total_regret.tolist() == pytest.approx([100 * gap] * 2 + [0] * 2)
        curve = result.tables["regret"].query("policy == 'fixed'")
        assert curve.visits.tolist() == [1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 63, 79, 100]
        assert curve["mean"].tolist() == pytest.approx(gap * curve.visits)
        assert result.summary["cells"][0]["metric"] == "total_regret"


@pytest.mark.parametrize(
    "text",
    [
        "user_id,item_id,attraction\na,0,0.6\na,1,0.1\na,2,0.3\nb,0,0.1\nb,1,0.5\nb,2,0.2\n",
        "Item;Attraction_a;Attraction_b;judged_by\r\n0;0,6;0,1;m\r\n1;0,1;0,5;m\r\n2;0,3;0,2;m\r\n",
    ],
)
def test_a_file_gives_the_world_that_the_study_would_state(text):
    world = {"kind": "table", "path": written("t.csv", text), "slate": 2}
    assert means(world).equals(means(MADE_UP["table"]))


def test_queries_have_their_own_items_and_come_by_their_shares():
    rows = pd.DataFrame(
        {"query": list("xxyyy"), "item_id": list("abbcd"), "attraction": [1, 0, 0.5, 0.2, 0.1]}
    )
    log = export_log(study({"kind": "table", "path": rows, "shares": {"y": 3}, "visits_per_day": 2000}))
    query = log.query_ids[log.query]
    assert (query == "y").mean() == pytest.approx(0.75, abs=0.03)
    shown = zip(query[log.page_of_row], log.item_ids[log.item], log.truth["true_attraction"], strict=True)
    assert set(shown) == set(rows.itertuples(index=False, name=None))


def test_attractions_shift_to_a_stated_mean_and_keep_their_odds_ratios():
    values = (
        validated(AnyWorldSettings, MADE_UP["table"] | {"mean_attraction": 0.05}).load().attraction.values
    )
    odds = values / (1 - values)
    assert (values.mean(), odds[0, 0] / odds[0, 1]) == pytest.approx((0.05, 1.5 * 9))


def test_what_differs_between_an_items_users_is_no_feature():
    text = "user_id,item_id,attraction,rating,brand\na,0,.6,5,x\na,1,.1,1,y\nb,0,.1,1,x\nb,1,.5,4,y\n"
    world = validated(AnyWorldSettings, {"kind": "table", "path": written("t.csv", text)}).load()
    assert list(world.tables.features) == ["brand"]


class ByRow:
    def score_batch(self, candidates):
        return candidates.feature_3


def test_ndcg_is_scikit_learns_offline_and_online():
    world = {"kind": "letor", "train": written("a.txt", svmlight()), "test": "a.txt", "cutoff": 3, "slate": 4}
    table = study(world | {"visits_per_day": 40, "discount": 0.9}, runs=1, p={"kind": ByRow})
    ndcg = {q: ndcg_score([2.0 ** np.array(g) - 1], [np.arange(len(g))], k=3) for q, g in GRADES.items()}
    found, log = slatelab.run(table).tables["runs"].iloc[0], export_log(table)
    online = np.array([ndcg[int(query)] for query in log.query_ids[log.query]])
    assert (log.pages, log.click.sum()) == (80, round(80 * found.clicks))
    assert found.ndcg == pytest.approx(np.mean([ndcg[1], ndcg[2], ndcg[4]]))
    assert found.online_ndcg == pytest.approx(online[log.query_ids[log.query] != "3"].mean())
    assert found.discounted_ndcg == pytest.approx(online @ 0.9 ** np.arange(80))


def test_a_short_page_is_judged_at_its_length_and_a_function_may_score_the_test_queries():
    def reciprocal_rank(rows):
        return (1 / rows[rows.true_grade > 1].groupby("query").position.min()).mean()

    world = {"kind": "letor", "train": written("a.txt", svmlight()), "test": "a.txt", "slate": 1}
    table = study(world, best=ORACLE, p={"kind": ByRow}) | {
        "metrics": {"mrr": {"kind": reciprocal_rank, "of": "test"}}
    }
    found = slatelab.run(table).tables["runs"].groupby("policy").mean()
    assert (found.online_ndcg.best, found.mrr.best, found.mrr.p) == pytest.approx(
        (1, 1, (1 / 2 + 1 / 2 + 1) / 3)
    )


def test_testing_a_ranker_teaches_it_nothing():
    turned = "".join(
        f"{4 - int(line[0])}{line[1:]}\n" for line in svmlight().splitlines() if "qid:3" not in line
    )
    world = {"kind": "letor", "train": written("a.txt", svmlight()), "visits_per_day": 100}
    one, other = (
        means(world | {"test": test}, p={"kind": "pdgd"}) for test in ("a.txt", written("b.txt", turned))
    )
    assert one.online_ndcg.p == other.online_ndcg.p
    assert one.ndcg.p > 0.95 > other.ndcg.p


def test_every_form_of_a_ranking_file_gives_one_result():
    written("b.txt.query", "\r\n".join(str(len(grades)) for grades in GRADES.values()))
    with gzip.open("b.txt.gz", "wt") as file:
        file.write(svmlight(qid=False))
    lines = svmlight().splitlines()
    windows = "\ufeff# queries\r\n\r\n" + "\r\n".join(lines[3:] + lines[:3]).replace(" ", "\t")
    names = written("a.txt", svmlight()), "b.txt.gz", written("c.txt", windows)
    first, *others = (
        means({"kind": "letor", "train": name, "test": name, "visits_per_day": 50}) for name in names
    )
    assert all(first.equals(other) for other in others)


def test_an_edited_query_file_leaves_no_run_stale():
    table = study({"kind": "letor", "train": written("b.txt", svmlight(qid=False)), "holdout": 0.0})
    found = []
    for sizes in "3 5 2 4", "7 7":
        written("b.txt.query", sizes)
        found.append(slatelab.run(table, out="out").tables["runs"].online_ndcg.mean())
    assert found[0] != found[1]


def test_navigational_users_click_and_stop_by_grade():
    world = {"kind": "letor", "train": written("a.txt", "4 qid:1 1:1\n1 qid:1 1:0\n"), "holdout": 0.0}
    found = means(world | {"visits_per_day": 20_000}, p=ORACLE).clicks.p
    assert found == pytest.approx(0.95 + (1 - 0.95 * 0.9) * 0.3, abs=0.005)


def test_on_real_queries_random_has_its_known_ndcg_and_each_method_beats_it(real_logs):
    files = {part: str(real_logs / "lambdarank" / f"rank.{part}.gz") for part in ("train", "test")}
    policies = {kind: {"kind": kind} for kind in ("random", "pdgd", "dbgd", "ips_ltr")}
    result = slatelab.run(study({"kind": "letor"} | files, runs=16, days=5, **policies))
    by_day = result.tables["days"].query("policy == 'random' and metric == 'ndcg'")
    assert by_day["mean"].mean() == pytest.approx(0.583, abs=0.01)
    assert all(lift["low"] > 0.05 for lift in result.summary["cells"][0]["lifts"].values())


def test_the_factor_model_recovers_ratings_that_it_never_saw():
    rng = np.random.default_rng(0)
    truth = 3 + rng.normal(size=(200, 2)) @ rng.normal(0, 0.5, (2, 150)) + rng.normal(0, 0.5, 150)
    user, item = np.nonzero(rng.random(truth.shape) < 0.3)
    noisy = truth[user, item] + rng.normal(0, 0.3, len(user))
    model = Completion.of(Ratings(user, item, noisy, np.arange(200), np.arange(150)), 4)
    assert np.sqrt(np.mean((model.mean + model.spread * model.users @ model.items.T - truth) ** 2)) < 0.2
    assert model.error == pytest.approx(0.33, abs=0.04)


def ratings_frame():
    user, item, rating, *_ = made_up(0, users=30, items=120)
    return pd.DataFrame(
        {"userId": user, "movieId": item, "rating": rating, "timestamp": 10**9 + np.arange(len(user))}
    )


def test_nothing_consumed_is_offered_again_and_policies_know_only_the_history():
    (frame := ratings_frame()).to_csv("r.csv", index=False)
    world = {"kind": "ratings", "path": "r.csv", "slate": 3}
    early = frame.groupby("userId").head(40)
    log = export_log(study(world, days=8, p=ORACLE))
    consumed = set(zip(early.userId.astype(str), early.movieId.astype(str), strict=True))
    for *pair, click in zip(
        log.user_ids[log.user][log.page_of_row], log.item_ids[log.item], log.click, strict=True
    ):
        assert tuple(pair) not in consumed
        consumed |= {tuple(pair)} if click else set()
    again = export_log(study(world | {"repeats": True}, days=8, p=ORACLE))
    assert len(set(zip(again.user[again.page_of_row], again.item, strict=True))) == 30 * 3
    briefing = validated(AnyWorldSettings, world).load().briefing
    user, item = briefing.earlier
    liked = early[early.rating >= 4].astype(str)
    known = zip(briefing.tables.user_ids[user], briefing.tables.item_ids[item], strict=True)
    assert set(known) == set(zip(liked.userId, liked.movieId, strict=True))


@pytest.mark.parametrize("separator", ["\t", "::"])
def test_movielens_files_need_no_header(separator):
    (frame := ratings_frame()).to_csv("r.csv", index=False)
    written("u.data", frame.to_csv(index=False, header=False).replace(",", separator))
    assert means({"kind": "ratings", "path": "u.data"}).equals(means({"kind": "ratings", "path": "r.csv"}))


@pytest.mark.parametrize("name", MADE_UP)
def test_dynamics_wrappers_and_exports_apply(name):
    dynamics = {"satiation": {"strength": 2.0}, "churn": {}, "delay": {"lag_days": 0.5}}
    world = (
        MADE_UP[name] | {"clicks": {"model": "dbn"}} | ({} if name == "ratings" else {"visits_per_day": 40})
    )
    table = study(
        world | {"dynamics": dynamics}, runs=1, days=6, p={"kind": "popularity", "epsilon": 0.2}, best=ORACLE
    )
    found = slatelab.run(table).tables["runs"].set_index("policy")
    assert export_log(table, "p").click.sum() == found.total_clicks.p != found.total_clicks.best


@pytest.mark.parametrize(
    ("world", "text", "message"),
    [
        ({"kind": "table"}, "", "give attraction"),
        ({"kind": "table", "path": "f"}, "item_id,attraction\na,0.5\nb,1.5", r"row 3.*not a chance"),
        ({"kind": "table", "path": "f"}, "item_id,attraction\na,0.5\na,0.5", "repeats"),
        (
            {"kind": "table", "path": "f"},
            "user_id,item_id,attraction\nu,a,1\nv,b,1",
            "lacks 2.*world.unlisted",
        ),
        (MADE_UP["table"] | {"shares": {"c": 1}}, "", "unknown user or query 'c'"),
        ({"kind": "letor", "train": "f"}, "1 qid:1 1:1\n0 qid:1 1:x\n", "line 2"),
        ({"kind": "letor", "train": "f"}, "1 qid:1 1:1\n-1 qid:1 1:2\n", "line 2: the grade -1"),
        ({"kind": "letor", "train": "f"}, "1 1:1\n", "no f.query beside it"),
        (
            {"kind": "letor", "train": "f"},
            "1 qid:1 " + " ".join(f"{n}:1" for n in range(6000)),
            "5,000 features",
        ),
        ({"kind": "letor", "train": "f"}, "0 qid:1 1:1\n0 qid:2 1:1\n", "no training query has"),
        (
            {"kind": "ratings", "path": "f"},
            "user_id,item_id,rating\na,b,1\nc,d,1",
            "all ratings are the same",
        ),
        ({"kind": "ratings", "path": "f"}, "user_id,item_id\na,b", "no column 'rating'"),
        ({"kind": "ratings", "path": "made-up", "liked": 9}, "", "ratings run from 1 to 5"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_refused_with_its_cause(world, text, message):
    written("f", text)
    with pytest.raises(InputError, match=message):
        means(world)


@pytest.mark.parametrize(
    ("kind", "key", "text"),
    [
        ("table", "path", "item_id,attraction\na,0.6\nb,0.1\n"),
        ("letor", "train", svmlight()),
        ("ratings", "path", "".join(f"{n % 5},{n % 7},{n % 4 + 1}\n" for n in range(30))),
    ],
    ids=list(MADE_UP),
)
def test_a_verdict_rests_on_made_up_users_only_without_a_file(kind, key, text):
    own = {"kind": kind, key: written("mine.txt", text)} | ({"holdout": 0} if kind == "letor" else {})
    (made,), (real,) = (
        validated(AnyWorldSettings, world, "world").load().rests_on("clicks", None, 0)
        for world in (MADE_UP[kind], own)
    )
    assert ("made up" in made, "made up" in real, "mine.txt" in real) == (True, False, True)


class ByFeature:
    def __init__(self, world, number=1):
        self.values = world.item_vectors[:, number - 1]

    def score(self, visit, rng):
        return self.values[visit.candidates]


def telling(name, feature, queries=10, documents=6):
    """Only this one of the features 1 and 3 follows the grades. The other goes against them."""
    rows = [(query, row * 4 // documents) for query in range(queries) for row in range(documents)]
    sign = 1 if feature == 1 else -1
    return written(name, "".join(f"{g} qid:{q} 1:{sign * g} 3:{-sign * g}\n" for q, g in rows))


def test_tuning_never_sees_the_test_queries_and_columns_keep_the_files_numbers():
    world = {"kind": "letor", "train": telling("train.txt", 1), "test": telling("test.txt", 3)}
    tune = {"tune": {"policies.p.number": {"choices": [1, 3]}, "trials": 4, "runs": 1}}
    for more, number, is_best in ({}, 1, False), ({"validation": "test.txt"}, 3, True):
        table = study(world | more | {"visits_per_day": 5}, days=1, p={"kind": ByFeature}) | tune
        cell = slatelab.run(table, workers=1).summary["cells"][0]
        assert cell["tuned"][0]["chosen"].get("policies.p.number", 1) == number
        assert (cell["policies"]["p"]["ndcg"]["mean"] == pytest.approx(1)) == is_best


def test_a_function_of_the_test_queries_sees_every_document_and_changes_no_other_result():
    def mean_average_precision(rows):
        pages = rows.groupby("request_id")
        return np.mean([average_precision_score(page.true_grade > 0, -page.position) for _, page in pages])

    world = {"kind": "letor", "train": telling("a.txt", 1), "test": telling("b.txt", 3, 2, 300)}
    table = study(world | {"visits_per_day": 30}, p={"kind": "pdgd"})
    asked = {"metrics": {"map": {"kind": mean_average_precision, "of": "test"}}}
    plain, found = (slatelab.run(one).tables["runs"] for one in (table, table | asked))
    hits = np.arange(1, 226)  # the ranker has learned to put the 75 irrelevant documents first
    assert found["map"].tolist() == pytest.approx([np.mean(hits / (hits + 75))] * 2)
    pd.testing.assert_frame_equal(plain, found[plain.columns])
