"""Parts that are compiled apart: in real runs, and on a copy of the engine with three small parts added."""

import json
from typing import NamedTuple

import psutil
import pytest

from slatelab.engine.compiler import Unit
from slatelab.engine.driver import END
from slatelab.engine.kernels import compiled
from slatelab.engine.loop import play
from slatelab.errors import RunError
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.study.file.settings import Study
from tests.playing import assert_same

FEED = {"kind": "feed", "users": 40, "items": 30, "slate": 4}
LATE = {"delay": {"every_visits": 7, "lag_days": 0.5}}
CHANGING = FEED | {"dynamics": LATE | {"satiation": {}, "churn": {}, "turnover": {"rate": 0.1}}}
SHOP = {"kind": "storefront", "products": 200, "visits_per_day": 100, "dynamics": LATE}

MODULES = {
    "total": """
from typing import NamedTuple, Protocol
from slatelab.engine.kernels import hook, kernel, role

@hook
def value(term: object) -> int: ...

@role(value)
class Term(Protocol): ...

class Sum(NamedTuple):
    first: Term
    second: Term

@kernel
def total(terms: Sum) -> int:
    return value(terms.first) + value(terms.second)
""",
    "constant": "BONUS = 1\n",
    "first": """
from typing import NamedTuple
from slatelab.constant import BONUS

class First(NamedTuple):
    base: int
    def value(self):
        return self.base + BONUS
""",
    "second": """
from typing import NamedTuple

class Second(NamedTuple):
    base: int
    def value(self):
        return 100 * self.base
""",
}
ASK = """
import json, psutil
from slatelab.engine import linking
from slatelab.engine.compiler import Unit
from slatelab.first import First
from slatelab.second import Second
from slatelab.total import Sum, total

compile_unit, fresh, helpers = Unit.compile, [], set()

def spy(unit):
    helpers.update(psutil.Process().children())
    fresh.extend([unit.form.kind.__name__] * (not unit.address and unit.awaits_cache()))
    compile_unit(unit)

Unit.compile, linking.usable_cores = spy, lambda: {cores}
answer = linking.bind(total, [Sum(First(10), Second(2))])[0]()
print(json.dumps([answer, sorted(fresh), [helper.pid for helper in helpers]]))
"""


def driver_of(world, policy, **options):
    study = Study.model_validate({"world": world, "policies": {"ours": policy}})
    return deploy(
        study.world.load().stage(1, 0, 0, 6), NamedPolicy("ours", study.policies["ours"]), **options
    )


@pytest.mark.parametrize(
    ("world", "policy"),
    [
        (FEED, {"kind": "thompson", "epsilon": 0.1, "holdout": 0.2}),
        (CHANGING, {"kind": "greedy", "epsilon": 0.1}),
        (SHOP, {"kind": "linucb"}),
    ],
    ids=["wrapped", "dynamics", "storefront"],
)
def test_a_linked_run_equals_the_fused_one(world, policy):
    linked, fused = driver_of(world, policy), driver_of(world, policy)
    linked.play()
    fused.source.prepare(0)
    compiled(play)(fused.run, END)
    assert linked.run.tally.outcomes.any()
    assert_same(linked.run, fused.run)


def test_a_new_pairing_of_compiled_parts_compiles_nothing(monkeypatch):
    cascade = FEED | {"clicks": {"model": "cascade"}}
    driver_of(FEED, {"kind": "greedy", "epsilon": 0.1}).play()
    driver_of(cascade, {"kind": "thompson"}).play()
    monkeypatch.setattr(Unit, "compile", lambda unit: pytest.fail(f"{unit} was compiled"))
    driver_of(FEED, {"kind": "thompson", "epsilon": 0.1}).play()
    driver_of(cascade, {"kind": "greedy"}).play()


class Failing(NamedTuple):
    at: int

    def select(self, visit, slate, key):
        if visit.number == self.at:
            raise ValueError("out of ideas")
        for slot in range(len(slate)):
            slate[slot] = slot


def test_an_exception_inside_a_part_comes_through_its_wrapper_and_the_loop():
    driver = driver_of(FEED | {"dynamics": LATE}, {"kind": "random"}, build=lambda stage: Failing(56))
    with pytest.raises(RunError, match="'ours' failed at visit 57 of run 1: out of ideas") as raised:
        driver.play()
    assert isinstance(raised.value.__cause__, ValueError)
    assert driver.run.tally.visits.sum() == 56


def ask(package, cores=1):
    """The answer, the parts that the process itself had to compile, and the processes that it started."""
    lines = package.python(ASK.format(cores=cores)).splitlines()
    return tuple(json.loads(next(line for line in lines if not line.startswith("[cache]"))))


def test_an_edit_to_a_part_compiles_that_part_alone(package):
    package.write(**MODULES)
    assert ask(package) == (211, ["First", "Second", "Sum"], [])
    assert ask(package, cores=2) == (211, [], [])
    package.write(constant="BONUS = 2\n")
    assert ask(package) == (212, ["First"], [])
    package.write(second=MODULES["second"].replace("100", "300"))
    assert ask(package) == (612, ["Second"], [])


def test_what_a_helper_process_compiles_is_loaded_from_the_cache_and_the_helper_ends(package):
    package.write(**MODULES)
    answer, fresh, helpers = ask(package, cores=2)
    assert answer == 211
    assert len(fresh) < 3
    assert helpers
    left = [psutil.Process(pid) for pid in helpers if psutil.pid_exists(pid)]
    alive = psutil.wait_procs(left, timeout=5)[1]
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def test_a_cache_folder_that_cannot_be_written_to_does_no_harm(package):
    package.write(**MODULES)
    package.cache.write_text("a file, where the folder should be")
    assert ask(package, cores=2)[0] == 211
    package.write(constant="BONUS = 2\n")
    assert ask(package)[0] == 212
