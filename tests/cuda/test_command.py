"""`slatelab run --device cuda`: in Numba's simulator, and its refusals."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from slatelab.study.execution import cuda

FEED = """
runs = 4
days = 5
world = { kind = "feed", users = 50, items = 80, slate = 4 }
policies = { greedy.kind = "greedy", thompson.kind = "thompson" }
"""
STOREFRONT = """
runs = 2
days = 2
world = { kind = "storefront", products = 500, visits_per_day = 100 }
policies = { linucb.kind = "linucb" }
"""
PLUGIN = """
class Mine:
    def __init__(self, world):
        pass

    def score(self, visit, rng):
        return rng.random(len(visit.candidates))
"""
WITHOUT_LARGE_WHEELS = """
import sys
sys.modules.update(dict.fromkeys(["scipy", "pandas", "duckdb", "matplotlib", "sklearn"]))
from benchmarks.cuda import main
main()
"""


@pytest.fixture
def study(tmp_path):
    def write(text):
        (tmp_path / "study.toml").write_text(text)
        return "run", str(tmp_path / "study.toml"), "--out", str(tmp_path / "out"), "--json"

    return write


def python(*arguments, **variables):
    line, root = [sys.executable, *arguments], Path(__file__).parents[2]
    return subprocess.run(line, capture_output=True, text=True, cwd=root, env=os.environ | variables)


@pytest.mark.parametrize(
    "text", [FEED, pytest.param(STOREFRONT, marks=pytest.mark.slow)], ids=["feed", "storefront"]
)
def test_a_study_in_the_simulator_equals_the_cpus(extra, study, cli, text):
    simulated = python("-m", "slatelab", *study(text), "--device", "cuda", NUMBA_ENABLE_CUDASIM="1")
    assert simulated.returncode == 0, simulated.stderr
    ours, theirs = (json.loads(out)["cells"] for out in (simulated.stdout, cli(*study(text)).out))
    assert ours == theirs


@pytest.mark.slow
def test_the_benchmark_runs_without_large_wheels(extra):
    done = python("-c", WITHOUT_LARGE_WHEELS, "--runs=2", "--days=1", NUMBA_ENABLE_CUDASIM="1")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("agrees, 100.0% of runs equal") == 5


def test_no_card(extra, study, tmp_path):
    done = python("-m", "slatelab", *study(FEED), "--device", "cuda", CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no CUDA card" in done.stderr
    assert not (tmp_path / "out").exists()


def test_no_extra(study, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    code, _, message = cli(*study(FEED), "--device", "cuda")
    assert code == 2
    assert ".[cuda]" in message


def test_a_scheduler_too():
    with pytest.raises(cuda.InputError, match="--scheduler"):
        cuda.require_card(scheduler=object())


@pytest.mark.parametrize(
    ("text", "change", "reason"),
    [
        (FEED, "policies.greedy.kind=mine.py:Mine", "is a plug-in"),
        (FEED, 'vary={"policies.greedy.fairness"=[0,0.5]}', "plans fair slates in Python"),
        (STOREFRONT, "policies.linucb.kind=neural_linear", "trains in Python"),
    ],
    ids=["plug-in", "fairness", "network"],
)
def test_what_needs_python_is_refused_before_any_run(study, cli, tmp_path, monkeypatch, text, change, reason):
    monkeypatch.setattr(cuda, "require_card", lambda scheduler: None)
    (tmp_path / "mine.py").write_text(PLUGIN)
    code, _, message = cli(*study(text), "--device", "cuda", "--set", change)
    assert code == 2
    assert f"cannot run on a CUDA card, as it {reason}" in " ".join(message.split())
    assert not (tmp_path / "out").exists()
