"""The disk cache, on a copy of the engine with three small modules added."""

import pytest

MODULES = {
    "constant": "BONUS = 1\n",
    "part": """
from typing import NamedTuple
from slatelab.constant import BONUS

class Part(NamedTuple):
    base: int
    def value(self):
        return self.base + BONUS
""",
    "entry": """
from slatelab.engine.kernels import compiled, hook

@hook
def value(state): ...

@compiled
def answer(state):
    return value(state)
""",
}
ASK = "from slatelab.entry import answer; from slatelab.part import Part; {}; print(answer(Part(10)))"


@pytest.fixture(autouse=True)
def _modules(package):
    package.write(**MODULES)


def ask(package, between="pass"):
    out = package.python(ASK.format(between))
    return int(out.split()[-1]), "data loaded" in out


def test_an_edit_to_any_compiled_file_is_seen(package):
    assert ask(package) == (11, False)
    assert ask(package) == (11, True)
    package.write(constant="BONUS = 2\n")
    assert ask(package) == (12, False)
    assert not list(package.root.rglob("*.nbi")), "the package's folder may be read-only"


def test_a_file_edited_after_it_was_imported_does_not_poison_the_cache(package):
    assert ask(package, "open('slatelab/constant.py', 'w').write('BONUS = 5')") == (11, False)
    package.write()
    assert ask(package) == (15, False)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_heals_itself(package, tmp_path, suffix):
    ask(package)
    for file in (found := list(tmp_path.rglob(f"*answer*.{suffix}"))):
        file.write_bytes(file.read_bytes()[:40])
    assert (len(found), ask(package), ask(package)) == (1, (11, False), (11, True))


def test_unlike_processors_have_entries_of_their_own(package, tmp_path, monkeypatch):
    ask(package)
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    assert (ask(package), len(list(tmp_path.rglob("*answer*.nbi")))) == ((11, False), 2)
