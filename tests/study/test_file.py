import json
import subprocess
import sys

import pytest

import slatelab
from slatelab.study.file.bundled import bundled_studies
from slatelab.study.file.plan import plan
from slatelab.study.file.text import StudyText


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (["world.itms=5"], ["world", "'itms'", "did you mean 'items'"]),
        (["policies.greedy.epsilonn=0.1"], ["policies.greedy", "did you mean 'epsilon'"]),
        (["policies.gredy.epsilon=0.1"], ["did you mean 'greedy'"]),
        (["policies.greedy.kind=thomson"], ["did you mean 'thompson'"]),
        (["policies.greedy.kind=scan"], ["unknown kind 'scan'"]),
        (["world.users=-5"], ["world.users", "-5"]),
        (["runs=0"], ["runs", "not 0"]),
        (["runs=many"], ["runs", "integer", "'many'"]),
        (["policies.greedy.epsilon=nan"], ["policies.greedy.epsilon"]),
        (["world.slate=81"], ["slate of 81", "80 items"]),
        (["world.items=20000000"], ["world.items", "10000000"]),
        (["world.items=10000000", "world.users=10000000", "world.dimensions=1024"], ["GB of memory"]),
        (["runs=1000000", "days=100000"], ["GB of memory", "reduce runs"]),
        (["baseline=gredy"], ["baseline", "did you mean 'greedy'"]),
        (["metric=click"], ["metric", "did you mean 'clicks'"]),
        (["guardrails.gin.max=1"], ["guardrails", "did you mean 'gini'"]),
        (["vary.world.slate=[2, 500]"], ["world.slate"]),
        (["vary.world.slate=3"], ["vary", "list"]),
        (["stress.world.slate=[2, 100]"], ["slate of 100"]),
        (["stress={}", "metric=regret"], ["stress", "no metric 'regret'"]),
        (["stress.senarios=3"], ["did you mean 'scenarios'"]),
        (["tune.policies.greedy.epsilon=[0.5, 0.1]"], ["low below high"]),
        (["policies.greedy.kind=hierarchical"], ["templates", "feed"]),
        (["format=2"], ["format"]),
        (["runs"], ["KEY=VALUE"]),
    ],
)
def test_a_bad_study_gets_one_screen_before_any_work(cli, small, changes, words):
    code, out, err = cli("run", small, *(word for change in changes for word in ("--set", change)))
    assert (code, out) == (2, "")
    assert all(word in err for word in words), err
    assert err.count("\n") < 10
    assert not (small.parent / "results").exists()


def test_a_missing_column_is_named(cli, small):
    (small.parent / "log.csv").write_text("request_id,item_id,position\n1,a,1\n1,b,2\n")
    small.write_text('[world]\nkind = "log"\npath = "log.csv"\n[policies.logged]\nkind = "logged"\n')
    code, _, err = cli("run", small)
    assert code == 2
    assert "log.csv" in err
    assert "click" in err


def test_broken_toml_and_unknown_studies_are_explained(cli, small):
    small.write_text("runs = \n")
    assert "line 1" in cli("run", small).err
    assert "did you mean 'feedback-loop'" in cli("run", "feedbak-loop").err


def test_a_file_saved_on_windows_is_the_same_study(small):
    clean = StudyText.read(small).hash
    small.write_bytes(b"\xef\xbb\xbf" + small.read_bytes().replace(b"\n", b"\r\n"))
    assert StudyText.read(small).hash == clean


def test_vary_is_a_grid_and_set_overrides_it(small):
    small.write_text(small.read_text() + '[vary]\n"world.slate" = [2, 3]\nworld.clicks.steepness = [0, 2]\n')
    cells = plan(StudyText.read(small))
    assert [(c.study.world.slate, c.study.world.clicks.steepness) for c in cells] == [
        (2, 0),
        (2, 2),
        (3, 0),
        (3, 2),
    ]
    assert [c.study.world.slate for c in plan(StudyText.read(small, ["world.slate=5"]))] == [5, 5]


def test_changing_a_kind_drops_only_the_keys_written_for_the_old_one(small):
    changes = {"world.clicks.model": "cascade"}
    assert plan(StudyText.read(small, changes))[0].study.world.clicks.model == "cascade"
    with pytest.raises(slatelab.InputError, match="stepness"):
        plan(StudyText.read(small, changes | {"world.clicks.stepness": 1}))


def test_the_command_to_run_again_gives_the_same_study(small):
    import shlex

    text = StudyText.read(
        small, {"title": "it's $HOME; `x`", "world.clicks": {"examination": [1, 0.5, 0.2, 0.1]}}
    )
    assert StudyText.read(small, shlex.split(text.command)[4::2]).hash == text.hash


def test_help_and_a_refusal_import_nothing_heavy(small):
    heavy = "numba", "scipy", "pandas", "duckdb", "matplotlib", "sklearn"
    code = (
        "import sys, json, contextlib\nfrom slatelab.cli import main\n"
        "with contextlib.suppress(SystemExit): main(['run', 'small.toml', '--set', 'world.slate=81'])\n"
        "print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert not set(heavy) & set(loaded)


def test_studies_lists_each_with_its_question(cli):
    out = cli("studies").out
    assert all(question and f"{name} " in out for name, question in bundled_studies().items())
    assert "[policies.greedy]" in cli("studies", "feedback-loop").out


def test_init_writes_any_name_so_that_it_reads_back(cli, small):
    name, log = 'my "sku" \\ \U0001f6d2', small.parent / "it's\x7f.csv"
    rows = [f"{n // 2},{(n + n // 2) % 5},{n % 2 + 1},{int(n % 7 == 0)}" for n in range(400)]
    quoted = name.replace('"', '""')
    log.write_text("\n".join([f'request_id,"{quoted}",position,click', *rows]), encoding="utf-8")
    code, _, err = cli("init", log, "--column", f"item_id={name}", "--first-position", 1)
    assert code == 0, err
    world = plan(StudyText.read("study.toml"))[0].study.world
    assert (world.path, world.columns, world.first_position) == (log, {"item_id": name}, 1)
    assert world.holdout == 0.2
    assert "already exists" in cli("init", log).err


@pytest.mark.slow
@pytest.mark.parametrize("name", bundled_studies())
def test_every_bundled_study_runs(name, cli, tmp_path):
    code, out, err = cli("run", name, "--set", "runs=2", "--export", "--out", tmp_path)
    assert code == 0, err
    assert "report.html" in out
