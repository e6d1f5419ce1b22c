"""Nothing stale is reused, in the same process and the same output folder."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from slatelab.engine.briefing import Briefing
from slatelab.study.execution.store import key_of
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
    ],
)
def test_so_does_an_edit_of_a_module_or_data_beside_it(write, metrics, imports, width, file, text):
    write("p.py", WINDOW.format(imports=imports, width=width))
    keys = set()
    for value in (2, 3):
        write(file, text.format(value))
        assert metrics("p.py:Window", compiled=False)["items_last_day"]["mean"] == 4 + value
        keys |= {key_of(settings("p.py:Window")), key_of(settings("p.py:Window"))}
    assert len(keys) == 2


def test_a_file_that_an_argument_names_counts_too(write):
    write(
        "p.py", WINDOW.format(imports="from pathlib import Path", width=1).replace("extra=0", "extra: Path")
    )
    write("width.txt", "2")
    before = key_of(settings("p.py:Window", extra="width.txt"))
    write("width.txt", "33")
    assert key_of(settings("p.py:Window", extra="width.txt")) != before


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
