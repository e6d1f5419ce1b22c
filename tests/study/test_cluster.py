"""Dask, with a scheduler and workers that are processes and listen on the loopback address alone."""

import subprocess
import sys
from contextlib import ExitStack, nullcontext

import pytest

import slatelab
from slatelab.errors import RunError
from slatelab.study.analysis.findings import run_study
from slatelab.study.analysis.summary import summary
from slatelab.study.execution.runner import Runner
from slatelab.study.file.plan import plan
from slatelab.study.file.text import StudyText

distributed = pytest.importorskip("distributed")

LOCAL = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
DASK = [sys.executable, "-m", "dask"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    shared = ["--scheduler-file", folder / "scheduler.json", *LOCAL]
    lines = [["scheduler", "--port", "0"], *[["worker", "--no-nanny", "--nthreads", "1"]] * 2]
    processes = [
        subprocess.Popen([*DASK, *line, *shared], cwd=folder, stderr=subprocess.DEVNULL) for line in lines
    ]
    try:
        with distributed.Client(scheduler_file=str(shared[1]), timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_results_on_a_cluster_equal_local_ones(cluster, small):
    address = cluster[0].scheduler.address
    assert slatelab.run(small, scheduler=address).summary == slatelab.run(small).summary


def test_estimators_on_a_cluster_equal_local_ones(cluster):
    world = {"kind": "feed", "users": 200, "items": 8, "slate": 3}
    study = {"runs": 3, "days": 2, "estimators": ["harvesting"], "world": world}
    study["loggers"] = {"random": {"kind": "random"}}
    assert slatelab.run(study, scheduler=cluster[0]).summary == slatelab.run(study).summary


def test_a_plugin_and_a_fitted_world_reach_workers_that_lack_their_files(cluster, small):
    (small.parent / "mine.py").write_text(PLUGIN)
    rows = [f"{n // 2},{(n + n // 2) % 5},{n % 2 + 1},{int(n % 7 == 0)}" for n in range(400)]
    (small.parent / "log.csv").write_text("\n".join(["request_id,item_id,position,click", *rows]))
    world = {"kind": "log", "path": "log.csv", "visits_per_day": 50}
    text = StudyText.read(
        {"runs": 4, "days": 2, "world": world, "policies": {"mine": {"kind": "mine.py:Mine"}}}
    )
    local, variants = slatelab.run(text.table).summary, plan(text)
    runner = Runner(scheduler=cluster[0], progress=lambda *_: None)
    open_workers = runner._open_workers

    def once_the_files_are_gone(ledgers):
        (small.parent / "mine.py").unlink()
        return open_workers(ledgers)

    runner._open_workers = once_the_files_are_gone
    assert summary(text, run_study(text, variants, runner).cells) == local


def test_features_and_batch_policies_on_a_cluster_equal_local_ones(cluster, shop_world):
    class Cheapest:
        def fit(self, log):
            self.usual = log.price[log.click > 0].mean()

        def score_batch(self, candidates):
            return -abs(candidates.price - self.usual)

    policies = {
        "batch": {"kind": Cheapest},
        "model": {"kind": "model", "estimator": "sklearn.linear_model.Ridge", "features": ["price"]},
    }
    study = {"runs": 2, "days": 2, "world": shop_world, "policies": policies, "ab_test": {"shares": []}}
    ours, theirs = slatelab.run(study, scheduler=cluster[0]), slatelab.run(study, workers=1)
    assert ours.tables["runs"].equals(theirs.tables["runs"])
    assert ours.tables["runs"]["clicks"].nunique() > 1


def test_a_worker_whose_file_of_scores_differs_is_refused(cluster, small):
    (scores := small.parent / "scores.csv").write_text("item_id,score\n1,1\n")
    text = StudyText.read(small, {"policies.file": {"kind": "scores", "path": "scores.csv"}})

    def edited_after_it_was_read(ledgers):
        workers = stack.enter_context(Runner._open_workers(runner, ledgers))
        scores.write_text("item_id,score\n2,1\n")
        return nullcontext(workers)

    runner = Runner(scheduler=cluster[0])
    runner._open_workers = edited_after_it_was_read
    with (
        ExitStack() as stack,
        pytest.raises(slatelab.InputError, match=r"scores\.csv is missing or differs on the Dask worker"),
    ):
        run_study(text, plan(text), runner)


def test_losing_a_worker_changes_nothing(cluster, small):
    client, workers = cluster

    def kill_one(task, done, total):
        if 0 < done < total:
            workers[0].kill()

    text = StudyText.read(small, {"runs": 100, "days": 100})
    found = summary(text, run_study(text, plan(text), Runner(scheduler=client, progress=kill_one)).cells)
    assert workers[0].wait(timeout=10) != 0
    assert found == slatelab.run(small, set={"runs": 100, "days": 100}).summary


def test_losing_every_worker_stops_with_a_message(cluster, small, monkeypatch):
    client, workers = cluster
    monkeypatch.setattr("slatelab.study.execution.cluster._PATIENCE", 2)
    text = StudyText.read(small, {"runs": 300, "days": 300})
    runner = Runner(scheduler=client, progress=lambda _, __, total: total and [w.kill() for w in workers])
    with pytest.raises(RunError, match="has had no worker for 2 seconds"):
        run_study(text, plan(text), runner)


PLUGIN = """
class Mine:
    def score(self, visit, rng):
        return [float(str(item)) for item in visit.candidates]
"""
