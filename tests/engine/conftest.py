import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import slatelab


class Package:
    """A copy of the engine, to which a test adds small modules. It has a cache of its own."""

    def __init__(self, folder):
        self.root, self.cache = folder / "slatelab", folder / "cache"
        shutil.copytree(Path(slatelab.__file__).parent / "engine", self.root / "engine")
        self.write(__init__="")

    def write(self, **modules):
        """With an old date that never changes, so that only the content can tell."""
        for name, text in modules.items():
            (self.root / f"{name}.py").write_text(text)
        for file in self.root.rglob("*.py"):
            os.utime(file, (1, 1))

    def python(self, code):
        """What a new process prints, with Numba's notes on its cache."""
        env = os.environ | {"SLATELAB_CACHE": str(self.cache), "NUMBA_DEBUG_CACHE": "1"}
        line = [sys.executable, "-B", "-c", code]
        done = subprocess.run(line, cwd=self.root.parent, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert not done.stderr
        return done.stdout


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)
