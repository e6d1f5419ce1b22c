"""Nothing stale is reused, in the same process and the same output folder."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from slatelab.engine.briefing import Briefing
from slatelab.study.file.settings import Study
from slatelab.study.file.text import StudyText

WINDOW = """
    import numpy as np
    {imports}

    class Window:
        def __init__(self, world, extra=0):
            self.width = {width}

        def select(self, visit, rng):
            start = visit.number % self.width
            return visit.candidates[start : start + visit.slots]
"""


@pytest.fixture
def shown(metrics):
    """The width of the window, as the result shows it."""
    return lambda kind="p.py:Window", **keys: metrics(kind, out="out", **keys)["items_last_day"]["mean"] - 4


def settings(kind, **keys):
    table = {"world": {"kind": "feed"}, "policies": {"mine": {"kind": kind, **keys}}}
    return StudyText.read(table).validate(Study).policies["mine"]


@pytest.mark.parametrize("compiled", [True, False])
def test_an_edit_of_the_same_length_changes_the_next_result(write, shown, compiled):
    for width in (2, 3):
        write("p.py", WINDOW.format(imports="", width=1).replace("self.width\n", f"{width}\n"))
        assert shown(compiled=compiled) == width


@pytest.mark.parametrize(
    ("imports", "width", "file", "text"),
    [
        ("import helper", "helper.WIDTH", "helper.py", "WIDTH = {}"),
        ("from tools.sizes import WIDTH", "WIDTH", "tools/sizes.py", "WIDTH = {}"),
        (
            "def late():\n        import helper\n        return helper.WIDTH",
            "late()",
            "helper.py",
            "WIDTH = {}",
        ),
        ("", "int(np.loadtxt('width.txt'))", "width.txt", "{}"),
        ("WIDTH = int(np.loadtxt('width.txt'))", "WIDTH", "width.txt", "{}"),
        ("", "int(np.loadtxt(f'width_{extra}.txt'))", "width_0.txt", "{}"),
        ("import pathlib", "int((pathlib.Path(__file__).parent / 'data' / 'w').read_text())", "data/w", "{}"),
        ("import os", "int(np.loadtxt(os.environ['WIDTH_FILE']))", "elsewhere/w", "{}"),
        ("WIDTH = int(np.fromfile('%s.%s' % ('mo' + 'del', 'bin'), sep=' ')[0])", "WIDTH", "model.bin", "{}"),
    ],
)
def test_so_does_an_edit_of_a_module_or_data_beside_it(write, shown, imports, width, file, text, monkeypatch):
    monkeypatch.setenv("WIDTH_FILE", "elsewhere/w")
    write("p.py", WINDOW.format(imports=imports, width=width))
    for value in (2, 3):
        write(file, text.format(value))
        assert shown(compiled=False) == value


def test_so_does_data_that_was_compiled_in(write, shown):
    plugin = WINDOW.format(imports="WIDTH = int(np.loadtxt(__file__[:-2] + 'txt'))", width=1)
    write("p.py", plugin.replace("self.width\n", "WIDTH\n"))
    for value in (2, 3):
        write("p.txt", str(value))
        assert shown(compiled=True) == value


def test_with_nothing_changed_only_two_runs_are_played_again(write, study):
    write("p.py", WINDOW.format(imports="BUILT = open('built', 'a', 1)", width="BUILT.write('run\\n')"))
    first = study("p.py:Window", out="out", runs=12, compiled=False)
    before = Path("built").read_text().count("run")
    again = study("p.py:Window", out="out", runs=12, compiled=False)
    assert (again.summary, again._reused) == (first.summary, 12)
    assert Path("built").read_text().count("run") == 2 * before - 10


def test_two_plug_ins_keep_their_own_helpers_and_need_no_file_once_read(write):
    pickles = []
    for folder, width in [("a", 2), ("b", 3)]:
        write(f"{folder}/p.py", WINDOW.format(imports="from . import helper", width="helper.WIDTH"))
        write(f"{folder}/helper.py", f"WIDTH = {width}")
        pickles.append(pickle.dumps(settings(f"{folder}/p.py:Window")))
        Path(folder).rename(f"{folder}-moved")
    assert [pickle.loads(one).plugin.instance(Briefing(1, 1, np.arange(2))).width for one in pickles] == [
        2,
        3,
    ]


def test_a_class_given_directly_is_told_from_another_of_its_name(shown):
    def window(width):
        class Window:
            def select(self, visit, rng):
                return visit.candidates[visit.number % width :][: visit.slots]

        return Window

    assert [shown(window(width), compiled=True) for width in (2, 3)] == [2, 3]
    assert shown(window(4), compiled=False, workers=2) == 4
