"""Ctrl-C ends a command whatever it is doing, and leaves no draft and no process."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")

# A command that is in the middle of a file, and has a child, when it gets stuck.
STUCK = """
import hashlib, subprocess, sys, threading, time
from contextlib import suppress
import duckdb
from slatelab.cli import app, main
from slatelab.files import replacing

def in_native_code():
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

def behind_a_thread():
    threading.Thread(target=time.sleep, args=[600]).start()
    print(flush=True)
    time.sleep(600)

def swallowing_it():
    with suppress(KeyboardInterrupt):
        print(flush=True)
        time.sleep(600)
    time.sleep(600)

def in_a_query():
    print(flush=True)
    duckdb.execute("select max(hash(range)) from range(1000000000000)")

@app.command()
def stuck(how: str):
    if how != "in_a_query":
        subprocess.Popen(["sleep", "600"])
    with replacing("out.csv") as draft:
        draft.write_text("half")
        globals()[how]()

main()
"""


def started(folder, *line, **environment):
    return subprocess.Popen(
        [sys.executable, *line],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def stop(process):
    """Its exit code and errors. Children share its pipes, so those close only when all have ended."""
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    process.send_signal(signal.SIGINT)
    try:
        errors = process.communicate(timeout=60)[1]
    finally:
        for member in family:
            with suppress(psutil.Error):
                member.kill()
    return process.returncode, errors.decode()


@pytest.mark.parametrize("how", ["in_native_code", "behind_a_thread", "swallowing_it", "in_a_query"])
def test_a_command_that_is_stuck_leaves_nothing(tmp_path, how):
    process = started(tmp_path, "-c", STUCK, "stuck", how)
    process.stdout.readline()
    time.sleep(0.2)
    assert stop(process) == (130, "")
    assert not os.listdir(tmp_path)


def test_an_export_that_is_compiling_leaves_nothing(tmp_path):
    (folder := tmp_path / "work").mkdir()
    line = "-m slatelab export feedback-loop --policy thompson --out log.csv"
    process = started(folder, *line.split(), SLATELAB_CACHE=str(tmp_path / "cache"))
    while process.poll() is None and not any(tmp_path.glob("cache/*/*.nbc")):
        time.sleep(0.02)
    assert stop(process)[0] == 130
    assert not os.listdir(folder)
