"""Results depend on the study alone, and no finished run is lost."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import pytest

import slatelab
from benchmarks.click_logs import shuffled_log
from slatelab.logs.write import write_log
from slatelab.study.execution import workers
from slatelab.study.execution.store import Store

LONG = ["--set", "runs=150", "--set", "days=300"]


@pytest.fixture
def played(monkeypatch):
    """The (policy, run) of every run that is computed."""
    seen, play = [], workers.play_together

    def spy(stage, policies, stopped):
        seen.extend((policy.name, stage.briefing.stream[1]) for policy in policies)
        return play(stage, policies, stopped)

    monkeypatch.setattr(workers, "play_together", spy)
    return seen


def runs_of(result, policy):
    return result.tables["runs"].query("policy == @policy").reset_index(drop=True)


def stored_batches(folder):
    try:
        with closing(sqlite3.connect(f"file:{folder}/runs.sqlite?mode=ro", uri=True)) as database:
            return database.execute("select count(*) from runs").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def test_workers_order_and_other_policies_change_nothing(small):
    table = tomllib.loads(small.read_text())
    one = slatelab.run(table, workers=1)
    policies = {"ucb": {"kind": "ucb"}} | dict(reversed(table["policies"].items()))
    other = slatelab.run(table | {"policies": policies}, workers=2)
    for name in table["policies"]:
        assert runs_of(one, name).equals(runs_of(other, name))
    assert not runs_of(one, "greedy").equals(runs_of(slatelab.run(table, set={"seed": 2}), "greedy"))


def test_the_command_writes_json_parquet_and_a_report(cli, small):
    code, out, _ = cli("run", small, "--json", "--out", "out")
    (cell,) = json.loads(out)["cells"]
    assert code == 0
    assert [cell] == json.loads((small.parent / "out/result.json").read_text())["cells"]
    means = dict(duckdb.sql("select policy, avg(clicks) from 'out/runs.parquet' group by 1").fetchall())
    assert cell["policies"]["greedy"]["clicks"]["mean"] == pytest.approx(means["greedy"])
    assert cell["lifts"]["thompson"]["mean"] == pytest.approx(means["thompson"] / means["greedy"] - 1)
    assert "<svg" in (small.parent / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("runs", [1, 2])
def test_one_policy_and_very_few_runs(cli, small, runs):
    code, out, _ = cli("run", small, "--set", f"runs={runs}", "--set", 'policies={greedy={kind="greedy"}}')
    assert code == 0
    assert "no candidate" in out


def test_a_rerun_computes_only_what_is_new(small, played):
    slatelab.run(small, out="out")
    played.clear()
    more = {"runs": 14, "policies.ucb.kind": "ucb"}
    resumed = slatelab.run(small, out="out", set=more)
    new = [("ucb", run) for run in range(14)] + [
        (name, run) for name in ("greedy", "thompson") for run in (12, 13)
    ]
    assert sorted(played) == sorted(new)
    assert resumed.summary == slatelab.run(small, set=more).summary


@pytest.mark.parametrize("change", ["world.slate=5", "days=7", "seed=2", "policies.greedy.epsilon=0.1"])
def test_nothing_stale_is_reused(small, change, monkeypatch):
    monkeypatch.setattr(slatelab.Result, "save", lambda *_: None)
    before = slatelab.run(small, out="out").summary["cells"]
    after = slatelab.run(small, out="out", set=[change]).summary["cells"]
    assert before != after == slatelab.run(small, set=[change]).summary["cells"]


def test_a_log_that_changes_under_the_same_name_is_run_again(small, monkeypatch):
    monkeypatch.setattr(slatelab.Result, "save", lambda *_: None)
    study = {
        "runs": 2,
        "days": 2,
        "world": {"kind": "log", "path": "log.csv"},
        "policies": {"g": {"kind": "greedy"}},
    }
    clicks = []
    for every in (2, 9):
        rows = [f"{n // 2},{(n + n // 2) % 5},{n % 2 + 1},{int(n // 2 % every == 0)}" for n in range(400)]
        (small.parent / "log.csv").write_text("\n".join(["request_id,item_id,position,click", *rows]))
        clicks.append(slatelab.run(study, out="out").summary["cells"][0]["policies"]["g"]["clicks"]["mean"])
    assert clicks[0] > 2 * clicks[1]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_study_that_is_stopped_resumes_to_the_same_results(small, played, blow):
    whole = slatelab.run(small, set=LONG[1::2]).summary
    line = [sys.executable, "-m", "slatelab", "run", small, "--out", "out", "--workers", "1", *LONG]
    restore_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, preexec_fn=restore_ctrl_c) as process:
        while process.poll() is None and not stored_batches("out"):
            time.sleep(0.01)
        time.sleep(random.Random(blow).uniform(0, 0.3))
        process.send_signal(blow)
        assert "Traceback" not in process.stderr.read()
    played.clear()
    assert slatelab.run(small, out="out", set=LONG[1::2]).summary == whole
    assert 0 < len(played) < 300


def test_a_full_disk_is_an_error_that_loses_nothing(cli, small, played, monkeypatch):
    slatelab.run(small, out="out")
    report, prepare = (small.parent / "out/report.html").read_bytes(), Store._prepare

    def on_a_full_disk(store, database):
        prepare(store, database)
        database.execute("pragma max_page_count = 1")

    with monkeypatch.context() as patch:
        patch.setattr(Store, "_prepare", on_a_full_disk)
        code, _, err = cli("run", small, "--out", "out", "--set", "runs=200")
    assert (code, "disk is full" in err) == (1, True)
    assert (small.parent / "out/report.html").read_bytes() == report
    played.clear()
    slatelab.run(small, out="out")
    assert not played


def test_two_studies_in_one_folder_both_keep_their_results(small):
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda seed: slatelab.run(small, out="out", set={"seed": seed}), (1, 2)))
    saved = {
        found["hash"]: found
        for file in small.parent.rglob("result.json")
        if (found := json.loads(file.read_text()))
    }
    for result in results:
        assert saved[result.summary["hash"]]["cells"] == result.summary["cells"]
    assert len(list(small.parent.rglob("report.html"))) == 2


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"policies.ours": {"kind": "logged"}}, 'policies.ours: a policy of kind "logged" needs a study in'),
        ({"vary": {"policies.greedy.kind": ["greedy", "logged"]}}, "policies.greedy: .* fitted to a log"),
        (
            {"policies.greedy.fair_to": "suppliers", "stress": {"policies.greedy.fairness": [0.0, 1.0]}},
            "policies.greedy: fair_to = .* needs",
        ),
        (
            {"policies.greedy.fair_to": "suppliers", "tune": {"policies.greedy.fairness": [0.0, 1.0]}},
            "policies.greedy: fair_to = .* needs",
        ),
        (
            {"policies.greedy.fairness": 0.5, "stress": {"world.reorder_only": [False, True]}},
            "stress: with world.reorder_only = True, policies.greedy: fairness needs every visit",
        ),
    ],
    ids=["policy", "cell", "stressed policy", "tuned policy", "stressed world"],
)
def test_a_need_that_a_world_lacks_is_refused_before_any_run(tmp_path, played, changes, refusal):
    world = {"kind": "feed"}
    if "stress: with" in refusal:
        log = write_log(shuffled_log()[0], tmp_path / "log.parquet")
        world = {"kind": "log", "path": str(log), "clicks": {"model": "pbm"}}
    study = {"runs": 2, "days": 1, "world": world, "policies": {"greedy": {"kind": "greedy"}}}
    with pytest.raises(slatelab.InputError, match=refusal):
        slatelab.run(study, set=changes, workers=1)
    assert not played


@pytest.mark.parametrize("table", ["loggers", "targets"])
def test_a_study_of_estimators_is_refused_before_any_run_too(monkeypatch, table):
    monkeypatch.setattr(workers, "_scores", lambda *_: pytest.fail("a run was played"))
    policies = {"loggers": {"a": {"kind": "random"}}, "targets": {"a": {"kind": "greedy"}}}
    study = {"runs": 2, "world": {"kind": "feed"}, "estimators": ["ips"]} | policies
    with pytest.raises(slatelab.InputError, match=f"{table}.b: .* needs a study in a world fitted"):
        slatelab.run(study, set={f"{table}.b.kind": "logged"}, workers=1)


def test_a_run_that_fails_exits_1(cli, small, monkeypatch):
    monkeypatch.setattr("slatelab.engine.linking.Bound.__call__", lambda *_: 1 / 0)
    code, _, err = cli("run", small, "--workers", 1)
    assert code == 1
    assert "policy 'greedy' failed at visit 1 of run" in err


def test_what_a_plugin_prints_stays_out_of_the_json(small):
    (small.parent / "loud.py").write_text(
        "class Loud:\n    def score(self, visit, rng):\n"
        "        print(f'visit {visit}')\n        return visit.candidates\n"
    )
    changes = ["--set", "policies.thompson.kind=loud.py:Loud", "--set", "runs=2", "--set", "days=1"]
    line = [sys.executable, "-m", "slatelab", "run", small, "--json", "--workers", "2", *changes]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["format"] == 1
    assert "visit" in done.stderr


def test_exports_of_an_earlier_result_leave_with_it(small):
    (small.parent / "out/export").mkdir(parents=True)
    result = slatelab.run(small, out="out")
    result.save("out")
    assert (small.parent / "out/export").exists()
    result.summary["cells"][0]["winner"] = "as if a plug-in had been edited"
    result.save("out")
    assert [path.parent.parent.name for path in small.parent.glob("out/**/export")] == ["earlier"]


def test_only_runs_from_an_earlier_study_count_as_resumed(cli, small):
    stress = ["--set", 'stress={"world.clicks.steepness" = [0.0, 1.0], steps = 2, scenarios = 2, runs = 4}']
    assert "Resumed" not in cli("run", small, *stress).out
    assert "24 runs of a policy" in cli("run", small).out


def test_a_terminal_that_knows_only_ascii_still_gets_the_verdict(small):
    line, env = [sys.executable, "-m", "slatelab", "run", small], os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"Verdict" in subprocess.run(line, env=env, capture_output=True, check=True).stdout
