"""Containers, fonts and other programs' calls."""

import os
import warnings

import pytest

from slatelab.engine.machine import usable_cores
from slatelab.report.blocks import Plot
from slatelab.report.style import _other_scripts, render


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="quotas are Linux's")
@pytest.mark.parametrize(("quota", "cores"), [("300000 100000", 3), ("50000 100000", 1), ("max 100000", 64)])
def test_a_container_s_quota_limits_the_workers(monkeypatch, tmp_path, quota, cores):
    (tmp_path / "cpu.max").write_text(quota)
    opened, exists, file = open, os.path.exists, "/sys/fs/cgroup/cpu.max"
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os.path, "exists", lambda path: path == file or exists(path))
    monkeypatch.setattr(
        "builtins.open", lambda path, *a, **k: opened(tmp_path / "cpu.max" if path == file else path, *a, **k)
    )
    assert usable_cores() == cores


@pytest.mark.parametrize("kind", ["svg", "pdf", "png"])
def test_names_in_other_scripts_are_drawn(kind):
    if kind != "svg" and not _other_scripts():
        pytest.skip("this machine has no font for them")
    with warnings.catch_warnings(action="error"):
        drawn = render(Plot("name", "", lambda figure: figure.suptitle("人気順")), kind)
    assert kind != "svg" or "人気順" in drawn.decode()


def test_gymnasium_may_pass_its_render_mode():
    gymnasium = pytest.importorskip("gymnasium")
    from slatelab.gym import ID

    study = {"days": 1, "world": {"kind": "feed", "users": 5, "items": 8, "slate": 2}}
    assert gymnasium.make(ID, study=study, render_mode=None).render_mode is None
