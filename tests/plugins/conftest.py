import re
from pathlib import Path
from textwrap import dedent

import pytest

import slatelab

FEED = {"kind": "feed", "users": 50, "items": 30, "slate": 5}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def write():
    def call(name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(dedent(text))

    return call


@pytest.fixture
def examples(write):
    """The files of the manual's page."""
    page = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
    for name, text in re.findall(r"```\w+\n# (\S+\.(?:py|toml))\n(.*?)```", page, re.DOTALL):
        write(name, text)


@pytest.fixture
def study():
    """Runs one policy, named `mine`, and returns its result."""

    def call(kind, world=FEED, out=None, workers=1, runs=2, days=4, **keys):
        table = {"runs": runs, "days": days, "world": world, "policies": {"mine": {"kind": kind, **keys}}}
        return slatelab.run(table, out=out, workers=workers)

    return call


@pytest.fixture
def metrics(study):
    return lambda *args, **keys: study(*args, **keys).summary["cells"][0]["policies"]["mine"]


@pytest.fixture
def note():
    """What the user is told about a policy's path."""
    from slatelab.study.file.settings import Study
    from slatelab.study.file.text import StudyText

    def call(kind, **keys):
        table = {"world": FEED, "policies": {"mine": {"kind": kind, **keys}}}
        return StudyText.read(table).validate(Study).policies["mine"].notes()[0]

    return call
