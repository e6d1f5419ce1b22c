"""What each world tells a plug-in, and what a plug-in tells the workers."""

import pytest

from benchmarks.click_logs import shuffled_log
from slatelab.logs.write import to_frame
from slatelab.study.file.settings import Study
from slatelab.study.file.text import StudyText


class Idle:
    def score(self, visit, rng):
        return 0.0 * visit.candidates


class Even:
    def attract(self, visit, slate):
        return 0.5 + 0.0 * slate


class Attentive:
    def attend(self, slate, attraction):
        return 1.0 + 0.0 * attraction


WORLDS = {
    "feed": {"kind": "feed", "users": 5, "items": 12},
    "plug-in": {"kind": Even, "users": 5, "items": 12, "compiled": False},
    "storefront": {"kind": "storefront"},
    "log": {"kind": "log", "path": "log.csv", "clicks": {"model": "pbm"}},
    "living log": {
        "kind": "log",
        "path": "log.csv",
        "clicks": {"model": "pbm"},
        "dynamics": {"satiation": {}},
    },
}


def validated(world):
    return StudyText.read({"world": world, "policies": {"mine": {"kind": Idle}}}).validate(Study)


def facts(name, seed=1, run=0):
    study = validated(WORLDS[name])
    return study.policies["mine"].as_seen(study.world.load().stage(seed, run, 0, 2).briefing)


@pytest.fixture
def log(folder):
    rows = to_frame(shuffled_log(pages=300)[0])
    rows["item_id"] = "sku-" + rows["item_id"].astype(str)
    rows.to_csv(folder / "log.csv", index=False)
    return rows


@pytest.mark.parametrize("world", ["log", "living log"])
def test_a_logs_items_keep_their_ids(world, log):
    told = facts(world)
    assert set(told.names) == set(log["item_id"])
    assert len(told.names) == told.items


def test_other_worlds_name_their_numbers_or_templates():
    assert facts("feed").names == facts("plug-in").names == [str(item) for item in range(12)]
    assert "budget" in facts("storefront").names


@pytest.mark.parametrize("world", WORLDS)
def test_the_constructors_generator_follows_the_seed_and_the_run(world, log):
    first, again, *others = (
        facts(world, *stream).rng.random() for stream in [(1, 0), (1, 0), (1, 1), (2, 0)]
    )
    assert first == again
    assert len({first, *others}) == 3


@pytest.mark.parametrize("kind", [{"kind": "feed"}, {"kind": Even, "compiled": True}])
def test_a_click_model_in_python_asks_for_processes(kind):
    def holds_gil(clicks):
        return validated(kind | {"clicks": clicks}).world.holds_gil

    assert holds_gil({"model": Attentive, "compiled": False})
    assert not holds_gil({"model": Attentive, "compiled": True})
    assert not holds_gil({"model": "pbm"})
