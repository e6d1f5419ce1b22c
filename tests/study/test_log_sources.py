"""A study takes any log that the audit takes, holds out by date, and saves its world whole."""

import json
import tomllib
from dataclasses import fields
from datetime import date

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab import InputError
from slatelab.logs.write import to_frame
from slatelab.settings import validated
from slatelab.study.execution.store import key_of
from slatelab.study.file.starter import write_study
from slatelab.worlds.log.loading import load_fitted
from slatelab.worlds.log.saving import read_world
from slatelab.worlds.log.settings import LogSettings

PAGES = 1200  # 200 a day, from the 1st of March


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    item, page = np.argsort(rng.random((PAGES, 8)))[:, :3].ravel(), np.repeat(np.arange(PAGES), 3)
    position = np.tile([1, 2, 3], PAGES)
    return pd.DataFrame({
        "request_id": [f"r{number}" for number in page],
        "user_id": page % 50,
        "timestamp": pd.Timestamp("2024-03-01") + pd.to_timedelta(page * 432, "s"),
        "item_id": item,
        "position": position,
        "click": (rng.random(len(item)) < (0.1 + item / 16) / position).astype(int),
    })  # fmt: skip


@pytest.fixture
def folder(tmp_path, frame):
    """A file for each day. The name would be misread as a pattern."""
    (logs := tmp_path / "[odd]" / "logs").mkdir(parents=True)
    for day, rows in frame.groupby(frame.timestamp.dt.day):
        rows.to_csv(logs / f"day{day}.csv", index=False)
    return logs.parent


def world(path, folder=None, **keys):
    return validated(
        LogSettings, {"kind": "log", "path": path, "clicks": {"model": "pbm"}, **keys}, "", folder
    )


def study(path):
    policies = {"logged": {"kind": "logged"}, "random": {"kind": "random"}}
    table = {"kind": "log", "path": path, "clicks": {"model": "pbm"}}
    rest = {"runs": 4, "days": 1, "off_policy": False, "ab_test": {"shares": []}}
    return {"world": table, "policies": policies, **rest}


def test_every_kind_of_source_gives_the_same_log(frame, folder):
    days = [f"logs/day{day}.csv" for day in range(1, 7)]
    mixed = [*days[:5], frame[-600:]]
    for path in "logs", "logs/day*.csv", days, mixed, frame, slatelab.read_log(frame):
        fitted = load_fitted(world(path, folder)).evidence
        assert np.append(fitted.train.click, fitted.held_out.click).tolist() == frame.click.tolist()


@pytest.mark.parametrize(
    ("path", "message"), [("logs/*.json", "there is no file"), ([], "list is empty"), (3, "give a file")]
)
def test_a_wrong_source_is_named(folder, path, message):
    with pytest.raises(InputError, match=f"path: .*{message}"):
        world(path, folder)


def test_the_key_covers_every_file(frame, folder):
    keys, last = [key_of(world("logs", folder))], folder / "logs" / "day6.csv"
    assert key_of(world("logs/*.csv", folder)) == keys[0]
    last.write_text(last.read_text().replace(",0\n", ",1\n", 1))
    keys.append(key_of(world("logs", folder)))
    assert load_fitted(world("logs", folder, holdout=0)).evidence.train.click.sum() == frame.click.sum() + 1
    last = last.rename(folder / "day6.csv")
    keys.append(key_of(world("logs", folder)))
    for segment in "ab":  # the reader takes such a folder's name for a column
        (partition := folder / f"segment={segment}").mkdir()
        frame.to_parquet(partition / "log.parquet")
        keys.append(key_of(world(partition, folder)))
    assert len(set(keys)) == len(keys)


def test_the_key_covers_every_cell_of_a_frame_or_a_log(frame):
    log = slatelab.read_log(frame)
    keys = [key_of(world(frame)), key_of(world(log))]
    assert [key_of(world(frame.copy())), key_of(world(slatelab.read_log(frame)))] == keys
    frame.loc[1500, "click"] ^= 1
    log.click[1500] ^= 1
    keys += [key_of(world(frame)), key_of(world(log)), key_of(world(frame[::-1]))]
    log.item_ids[3] = "other"
    assert len({*keys, key_of(world(log))}) == 6


def test_a_study_of_a_frame_is_written_resumed_and_never_stale(frame, folder, tmp_path):
    out = tmp_path / "out"
    first = slatelab.run(study(frame), out=out, workers=1)
    assert json.loads((out / "result.json").read_text())["cells"] == first.summary["cells"]
    assert (out / "report.html").stat().st_size
    assert slatelab.run(study(str(folder / "logs")), workers=1).summary["cells"] == first.summary["cells"]
    assert slatelab.run(study(frame.copy()), out=out, workers=1)._reused == 8
    frame.loc[1500, "click"] ^= 1
    changed = slatelab.run(study(frame), out=out, workers=1)
    assert (changed._reused, changed.summary["hash"] == first.summary["hash"]) == (0, False)


def test_worker_processes_take_a_frame(frame, monkeypatch):
    alone = slatelab.run(study(frame), workers=1).summary
    monkeypatch.setattr(LogSettings, "holds_gil", True)
    assert slatelab.run(study(frame), workers=2).summary == alone


@pytest.mark.parametrize(
    ("holdout", "fitted"),
    [
        (date(2024, 3, 5), 800),
        ("2024-03-05", 800),
        ("2024-03-05 12:00", 900),
        ("2024-03-05T12:00+06:00", 850),
    ],
)
def test_pages_from_a_date_on_are_held_out(frame, holdout, fitted):
    for parts in load_fitted(world(frame, holdout=holdout)).evidence, slatelab.fit(frame, holdout=holdout):
        assert (parts.train.pages, parts.held_out.pages) == (fitted, PAGES - fitted)


@pytest.mark.parametrize(
    ("holdout", "without", "message"),
    [
        ("2024-03-01", [], "no page before then to fit; it runs from 2024-03-01 to 2024-03-06 23:52:48"),
        ("2024-03-07", [], "no page from then on"),
        ("2024-03-05", ["timestamp"], "has no times"),
        ("5/3/2024", [], "or a date, such as 2024-03-05"),
        (1, [], "from 0 to below 1"),
    ],
)
def test_a_holdout_that_cannot_be_is_refused(frame, holdout, without, message):
    log = frame.drop(columns=without)
    with pytest.raises(InputError, match=message):
        load_fitted(world(log, holdout=holdout))
    with pytest.raises(InputError, match=message):
        slatelab.fit(log, holdout=holdout)


@pytest.fixture
def rich(frame):
    """A log with everything that one can hold."""
    rng, page = np.random.default_rng(1), frame.index // 3
    frame = frame.assign(
        randomised=page % 10 == 0,
        shuffled=page % 10 == 1,
        score=np.where(page % 10, rng.normal(size=len(frame)), np.nan),
        propensity=0.125,
        device=np.array(["phone", "", "écran"])[page % 3],
        age=rng.integers(9, size=len(frame)),
    )
    items = pd.DataFrame({"item_id": range(9), "price": np.arange(9) / 2, "brand": list("aabbccdde")})
    users = pd.DataFrame({"user_id": range(40), "city": ["Oslo", "Rome"] * 20})
    return slatelab.read_log(frame, features=["device", "age"], item_features=items, user_features=users)


def test_a_saved_world_holds_the_whole_log(rich, tmp_path):
    fit = slatelab.fit(rich, "dcm", save=tmp_path / "world.npz")
    saved = read_world(tmp_path / "world.npz")
    assert saved.model == "dcm"
    for ours, theirs in (saved.train, fit.train), (saved.held_out, fit.held_out):
        pd.testing.assert_frame_equal(to_frame(ours), to_frame(theirs))
        pd.testing.assert_frame_equal(ours.item_features, rich.item_features)
        pd.testing.assert_frame_equal(ours.user_features, rich.user_features)
        assert [
            f.name
            for f in fields(ours)
            if (getattr(ours, f.name) is None) != (getattr(theirs, f.name) is None)
        ] == ["reading"]


def test_init_keeps_a_pattern_and_says_what_the_log_supports(folder, monkeypatch):
    monkeypatch.chdir(folder)
    text = write_study(["logs/day*.csv"], "study.toml").read_text()
    assert tomllib.loads(text)["world"]["path"] == "logs/day*.csv"
    assert '# incumbent_knows = "query"' in text
    assert "No page is known to be random" in text


def test_init_saves_a_log_from_memory_beside_the_study(rich, tmp_path):
    table = tomllib.loads(write_study(rich, tmp_path / "first.toml").read_text())["world"]
    assert table["path"] == "first-log.parquet"
    train = load_fitted(validated(LogSettings, table, "", tmp_path)).evidence.train
    pd.testing.assert_frame_equal(to_frame(train), to_frame(rich.split(0.2)[0]))


def test_a_file_of_scores_may_name_its_ids_as_the_log_does(frame, tmp_path):
    scores, lifts = pd.DataFrame({"item_id": range(8), "score": range(8)}), []
    for name in "item_id", "article_no":
        for table, file in (frame, "log"), (scores, "scores"):
            table.rename(columns={"item_id": name}).to_csv(tmp_path / f"{file}.csv", index=False)
        text = study(str(tmp_path / "log.csv"))
        text["world"]["columns"] = {"item_id": name}
        text["policies"]["new"] = new = {"kind": "scores", "path": str(tmp_path / "scores.csv")}
        lifts.append(slatelab.run(text).tables["lifts"])
        options = {"columns": {"item_id": name}, "propensities": "uniform"}
        assert slatelab.evaluate(tmp_path / "log.csv", new | {"epsilon": 0.1}, **options).lifts["ips"].low > 0
    pd.testing.assert_frame_equal(*lifts)


def test_an_unknown_metric_is_refused_before_the_fit(frame, tmp_path, monkeypatch):
    frame.to_csv(path := tmp_path / "log.csv", index=False)
    monkeypatch.setattr("slatelab.worlds.log.loading.FittedLog", lambda *_: pytest.fail("it was fitted"))
    with pytest.raises(InputError, match="metric: unknown metric 'margin'"):
        slatelab.run(study(str(path)) | {"metric": "margin"})


def test_the_starter_says_that_candidates_carry_the_incumbents_score(frame, tmp_path):
    frame.to_csv(log := tmp_path / "log.csv", index=False)
    pd.DataFrame({"item_id": range(8), "score": range(8)}).to_csv(listed := tmp_path / "c.csv", index=False)
    text = write_study(log, tmp_path / "study.toml", candidates=listed).read_text()
    assert "score is among the candidates" in " ".join(text.replace("#", "").split())
