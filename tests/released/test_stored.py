"""What slatelab stored at cff4102 still opens. `make_stored.py` says how the files were made."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab.policies.linear import load
from slatelab.study.execution.samples import Samples
from slatelab.study.execution.store import Store
from slatelab.worlds.log.saving import read_world

STORED = Path(__file__).with_name("stored")
VALUES = json.loads((STORED / "values.json").read_text())
RESULT = json.loads((STORED / "result/result.json").read_text())


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def stored_runs(folder):
    """The records under each key of the folder's store."""
    with closing(sqlite3.connect(folder / "runs.sqlite")) as database:
        keys = [key for (key,) in database.execute("select distinct key from runs")]
    return {key: np.sort(np.concatenate(list(Store(folder).load(key))), order="run") for key in keys}


def test_a_fitted_world_opens_whole():
    saved = read_world(STORED / "world.npz")
    assert [saved.train.pages, saved.held_out.pages] == VALUES["world"]["pages"]
    assert saved.train.click.sum() + saved.held_out.click.sum() == VALUES["world"]["clicks"]
    assert sorted(saved.train.item_ids) == [f"item{item}" for item in range(8)]
    assert saved.model == "pbm"
    with np.load(STORED / "world.npz") as file:
        assert json.loads(file["header"].tobytes())["format"] == 1
        for part, column in (key.split(".") for key in file if "." in key):
            np.testing.assert_array_equal(getattr(getattr(saved, part), column), file[f"{part}.{column}"])


def test_the_study_on_that_world_runs_and_its_interval_holds_the_stored_one():
    """Its pages vary and none is marked as random, so the incumbent may have known each visitor."""
    summary = slatelab.run(STORED / "study.toml").summary
    assert summary["hash"] == RESULT["hash"]
    assert summary["calibration"]["status"] == RESULT["calibration"]["status"]
    lift, stored = (found["cells"][0]["lifts"]["greedy"] for found in (summary, RESULT))
    assert lift["low"] < stored["low"] < stored["high"] < lift["high"]


def test_that_study_gives_the_stored_verdict_once_it_says_what_the_incumbent_knew():
    summary = slatelab.run(STORED / "study.toml", set={"world.incumbent_knows": "query"}).summary
    (cell,), (stored,) = summary["cells"], RESULT["cells"]
    assert summary["calibration"]["status"] == RESULT["calibration"]["status"]
    assert cell["winner"] == stored["winner"] == "greedy"
    for name, metrics in stored["policies"].items():
        assert metrics["clicks"]["low"] < cell["policies"][name]["clicks"]["mean"] < metrics["clicks"]["high"]


def test_a_linear_policy_goes_on_as_the_released_one_did():
    policy, contexts = load(STORED / "policy.npz"), VALUES["contexts"]
    np.testing.assert_allclose(policy.predict(contexts[0]), [VALUES["means"], VALUES["errors"]])
    assert policy.select(contexts).tolist() == VALUES["selected"]
    assert policy.replay(contexts, VALUES["rewards"]).tolist() == VALUES["replayed"]


def test_a_result_folders_store_tables_and_summary_agree(copy):
    tables = {file.stem: pd.read_parquet(file) for file in (copy / "result").glob("*.parquet")}
    assert {f"{name}.parquet" for name in tables} == set(RESULT["files"]) - {"report.html"}
    clicks = tables["runs"].groupby("policy").clicks
    for name, metrics in RESULT["cells"][0]["policies"].items():
        assert clicks.mean()[name] == pytest.approx(metrics["clicks"]["mean"])
    in_store = [Samples.of(runs).overall["clicks"].tolist() for runs in stored_runs(copy / "result").values()]
    assert sorted(in_store) == sorted(clicks.agg(list))


def test_a_rerun_into_a_result_folder_loses_nothing(copy):
    folder = copy / "result"
    before = stored_runs(folder)
    result = slatelab.run(copy / "study.toml", out=folder, set={"runs": 33})
    after = stored_runs(folder)
    assert all(after[key].tobytes() == runs.tobytes() for key, runs in before.items())
    assert json.loads((folder / "result.json").read_text())["cells"] == result.summary["cells"]
    (earlier,) = (folder / "earlier").iterdir()
    for name in ["result.json", *RESULT["files"]]:
        assert (earlier / name).read_bytes() == (STORED / "result" / name).read_bytes()
    for name, table in result.tables.items():
        assert set(pd.read_parquet(earlier / f"{name}.parquet")) <= set(table)
