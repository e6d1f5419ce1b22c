"""No command loses a file, leaves one cut short, or trusts one that has changed."""

import gzip
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

import slatelab
from slatelab.study.export import Simulation

FEED = """
runs = 2
days = 2
[world]
kind = "feed"
users = 200
items = 6
slate = 3
[policies.random]
kind = "random"
"""
OF_LOG = '[world]\nkind = "log"\npath = "{}"\nvisits_per_day = 20\n[policies.random]\nkind = "random"\n'
WRITERS = {
    "export feed.toml --out": "out.csv.gz",
    "export feed.toml --run 1 --out": "out.parquet",
    "bias logs --out": "out.csv",
    "learn logs --caution 1 --out": "out.csv",
    "fit logs --save": "out.npz",
    "fit logs --out": "out.svg",
    "fit logs --model pbm --out": "out.pdf",
    "fit logs --holdout 0.2 --out": "out.png",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("feed.toml").write_text(FEED)
    for run in 1, 2:
        Simulation.of("feed.toml", run=run, set={"seed": 1, "days": run}).write(f"all{run}.csv")
    Path("all2.csv").rename(Path("logs").mkdir() or "logs/a.csv")
    return tmp_path


@pytest.mark.parametrize(("command", "name"), WRITERS.items())
def test_a_command_replaces_its_own_file_and_no_other(cli, command, name):
    assert [cli(*command.split(), name).code for _ in range(2)] == [0, 0]
    Path(name).write_bytes(mine := gzip.compress(b"mine") if name.endswith("gz") else b"item_id,score\n1,2\n")
    code, _, err = cli(*command.split(), name)
    assert (code, "did not write it" in err, Path(name).read_bytes()) == (2, True, mine)


@pytest.mark.parametrize("source", ["logs", "logs/*.csv", "logs/a.csv", "l*/**/*"])
@pytest.mark.parametrize("out", ["logs/a.csv", "link.csv", "logs/new.csv"])
def test_an_input_is_never_written_to(cli, source, out):
    """The log is itself an export, so only its being an input keeps it."""
    os.link("logs/a.csv", "link.csv")
    Path("study.toml").write_text(OF_LOG.format(source))
    before = Path("logs/a.csv").read_bytes()
    if (source, out) == ("logs/a.csv", "logs/new.csv"):
        assert cli("bias", source, "--out", out).code == 0
        return
    for command in ("bias", source), ("learn", source), ("export", "study.toml"):
        code, _, err = cli(*command, "--out", out)
        assert (code, "would be" in err) == (2, True)
    assert (Path("logs/a.csv").read_bytes(), len(os.listdir("logs"))) == (before, 1)


def test_nor_is_a_file_of_events(cli):
    assert "is an input" in cli("bias", "logs", "--events", "all1.csv", "--out", "all1.csv").err


@pytest.mark.parametrize("name", ["report.html", "result.json", "runs.parquet", "export/tidy/runs.csv"])
def test_a_run_keeps_the_files_that_it_finds(cli, name):
    (path := Path("out", name)).parent.mkdir(parents=True)
    path.write_text("mine")
    code, _, err = cli("run", "feed.toml", "--out", "out", "--export")
    assert (code, str(path) in err, path.read_text()) == (2, True, "mine")


def test_a_run_keeps_another_program_s_database(cli):
    Path("out").mkdir()
    (database := sqlite3.connect("out/runs.sqlite")).execute("create table mine (x)")
    database.close()
    assert "another program's database" in cli("run", "feed.toml", "--out", "out").err


@pytest.mark.parametrize("kept", [0.01, 0.6])
def test_a_damaged_store_is_set_aside(cli, kept):
    first = cli("run", "feed.toml", "--out", "out", "--json").out
    os.truncate("out/runs.sqlite", int(kept * os.path.getsize("out/runs.sqlite")))
    code, out, err = cli("run", "feed.toml", "--out", "out", "--json")
    assert (code, out, "runs.sqlite was damaged" in err) == (0, first, True)


def test_a_damaged_world_is_named(cli):
    slatelab.fit("logs", save="world.npz")
    os.truncate("world.npz", os.path.getsize("world.npz") // 2)
    Path("study.toml").write_text(OF_LOG.format("world.npz"))
    assert "world.npz: not a saved world" in cli("run", "study.toml").err


def test_fresh_reuses_nothing(cli):
    shown = [cli("run", "feed.toml", *flag).out for flag in ([], [], ["--fresh"], [])]
    assert ["Resumed" in text for text in shown] == [False, True, False, True]


def test_an_edit_that_leaves_size_and_times_alone_is_seen(monkeypatch):
    def clicks(item):
        Path("scores.csv").write_text(f"item_id,score\n{item},1\n")
        changes = {"policies.random": {"kind": "scores", "path": "scores.csv"}}
        return [slatelab.run("feed.toml", out=out, set=changes).summary["cells"] for out in ("out", None)]

    first, stat = clicks(1), Path.stat
    frozen = Path("scores.csv").stat()
    monkeypatch.setattr(
        Path, "stat", lambda path, **k: frozen if path.name == "scores.csv" else stat(path, **k)
    )
    stored, played = clicks(2)
    assert first[0] != stored == played


def test_ctrl_c_stops_an_export_that_estimates_propensities():
    slow = {"days": 500, "world.items": 2000, "policies.random.kind": "thompson"}
    Simulation.of("feed.toml", set=slow | {"days": 1}, draws=1).log()  # compiles
    simulation, handler = Simulation.of("feed.toml", set=slow, draws=5000), signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):  # one step of the whole run would take hours
        simulation.write("log.csv")
    signal.signal(signal.SIGINT, handler)
    assert not list(Path().glob("*log.csv"))


# Plays each command once, and then again in forks that are killed at a random call after writing has begun.
KILLER = """
import os, random, shutil, signal, sys
from contextlib import suppress
from pathlib import Path
from slatelab.cli import main

def play(command, fatal=None):
    calls = 0
    def count(frame, event, argument):
        nonlocal calls
        calls += calls > 0 or frame.f_code.co_name == "replacing"
        if calls == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.setprofile(count)
    with suppress(SystemExit):
        main(command.split())
    sys.setprofile(None)
    return calls

def files():
    found = (path for path in Path("out").rglob("*") if path.is_file() and "/." not in str(path))
    return {p: p.read_bytes() for p in found if p.suffix != ".sqlite" and "earlier" not in p.parts}

for old, new in zip(sys.argv[1::2], sys.argv[2::2]):
    shutil.rmtree("out", ignore_errors=True), shutil.rmtree("old", ignore_errors=True)
    Path("out").mkdir()
    play(old)
    shutil.copytree("out", "old")
    before, calls, after = files(), play(new), files()
    assert before != after, new
    for trial in range(3):
        shutil.rmtree("out"), shutil.copytree("old", "out")
        if not os.fork():
            play(new, random.Random(f"{new}{trial}").randrange(1, calls) if trial else calls - 1)
            os._exit(0)
        os.wait()
        found = files()
        for path in before.keys() | found.keys():
            moved = before.get(path) in map(Path.read_bytes, Path("out").glob(f"earlier/*/{path.name}"))
            assert found.get(path) in (before.get(path), after.get(path)) or moved, (new, path)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_command_that_is_killed_leaves_the_old_file_or_the_new():
    commands = [
        *(
            f"export feed.toml --out out/log.{kind} --run {run}"
            for kind in ("csv", "parquet")
            for run in (1, 2)
        ),
        *(f"bias logs --out out/items.csv --clip {clip}" for clip in (1, 9)),
        *(f"learn logs --out out/policy.csv --caution {caution}" for caution in (0, 9)),
        *(f"fit logs --save out/world.npz --out out/curve.svg --holdout {share}" for share in (0.2, 0.3)),
        *(f"run feed.toml --out out --workers 1 --set seed={seed}" for seed in (1, 2)),
        *("studies", "sample out --pages 1000"),
        *("studies", "init logs --out out/study.toml"),
    ]
    done = subprocess.run(
        [sys.executable, "-c", KILLER, *commands], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr[-2000:]


@pytest.mark.parametrize("change", [lambda table: table.assign(note="mine"), lambda table: table[:1]])
def test_an_edited_copy_of_an_output_is_kept(cli, change):
    assert [cli("bias", "logs", "--out", "bias.csv").code for _ in range(2)] == [0, 0]
    change(pd.read_csv("bias.csv")).to_csv("mine.csv", index=False)
    assert "did not write it" in cli("bias", "logs", "--out", "mine.csv").err


@pytest.mark.parametrize(("rename", "message"), [("{}_", "spelled otherwise"), ("new{}", "Check the ids")])
def test_scores_of_which_a_part_was_renamed_are_refused(cli, rename, message):
    items = slatelab.read_log("logs").item_ids
    scores = pd.DataFrame({"item_id": [rename.format(items[0]), *items[1:]], "score": 1})
    study = {"world": {"kind": "log", "path": "logs"}, "policies": {"p": {"kind": "scores", "path": scores}}}
    with pytest.raises(slatelab.InputError, match=message):
        slatelab.run(study)
