"""A list of the next visits holds exactly those that come, and changes no run."""

from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.click_logs import shuffled_log
from slatelab.engine.callback import Callback, call
from slatelab.engine.contract import Policy, select, update, wake
from slatelab.engine.driver import VISIT, note_visit
from slatelab.logs.write import write_log
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.study.file.settings import Study
from tests.playing import assert_same

FEED = {"kind": "feed", "users": 40, "items": 30, "slate": 4}
DYNAMICS = {
    "satiation": {},
    "churn": {"activity": 0.8, "leave": 0.2, "arrivals": 0.1},
    "turnover": {"rate": 0.1},
    "suppliers": {"count": 4, "patience_days": 1, "cost": 5, "entry": 0.5},
}
LOG = {"kind": "log", "visits_per_day": 40, "clicks": {"model": "pbm"}, "reorder_only": True}
WORLDS = {
    "feed": FEED,
    "feed with dynamics": FEED | {"dynamics": DYNAMICS},
    "log with dynamics": LOG | {"dynamics": DYNAMICS},  # a visit's candidates lie in the world's scratch
    "storefront": {"kind": "storefront", "products": 200, "visits_per_day": 700},  # two blocks
}


class Asking(NamedTuple):
    """Calls Python during each visit, and then notes the visit as the policy meets it."""

    inner: Policy
    ask: Callback
    visits: np.ndarray  # by number, like the next two
    candidates: np.ndarray
    features: np.ndarray

    def wake(self, day):
        wake(self.inner, day)

    def select(self, visit, slate, key):
        call(self.ask, (visit.number,))
        note_visit(self.visits[visit.number], visit)
        for index in range(len(visit.candidates)):
            self.candidates[visit.number, index] = visit.candidates[index]
        for index in range(len(visit.features)):
            self.features[visit.number, index] = visit.features[index]
        select(self.inner, visit, slate, key)

    def update(self, visit, slate, rewards):
        update(self.inner, visit, slate, rewards)


@pytest.mark.parametrize("share", [(0.0, 1.0), (0.3, 0.7)], ids=["all", "an arm"])
@pytest.mark.parametrize("name", WORLDS)
def test_the_lists_hold_the_visits_that_come_and_change_nothing(name, share, tmp_path):
    world = WORLDS[name]
    if world["kind"] == "log":
        world = world | {"path": write_log(shuffled_log(queries=3)[0], tmp_path / "log.parquet")}
    policy = {"kind": "linucb" if name == "storefront" else "greedy"}
    study = Study.model_validate({"world": world, "policies": {"ours": policy}})
    stage, named = study.world.load().stage(1, 0, 0, 6), NamedPolicy("ours", study.policies["ours"], share)
    briefing, lists, lookaheads = stage.briefing, [], []

    def ask(number):
        if not lists or number > lists[-1][0]["number"][-1]:
            lists.append([part.copy() for part in lookaheads[0](17, 4 * briefing.widest)])
        return 0

    def build(deployment):
        lookaheads.append(deployment.lookahead)
        notes = np.zeros(5000, VISIT), np.zeros((5000, 30), np.int32), np.zeros((5000, briefing.features))
        return Asking(named.settings.build(deployment), Callback.to_python(ask), *notes)

    plain, asking = deploy(stage, named), deploy(stage, named, build=build)
    plain.play()
    asking.play()
    assert_same((plain.run.tally, plain.run.policy), (asking.run.tally, asking.run.policy.inner))

    met = asking.run.policy
    came = met.visits[met.visits["slots"] > 0]
    assert len(came) == plain.run.tally.visits.sum() > 2 * len(lists)
    assert np.array_equal(np.concatenate([visits for visits, _, _ in lists]), came)
    for visits, features, candidates in lists:
        offered = np.concatenate([met.candidates[visit["number"], : visit["offered"]] for visit in visits])
        assert np.array_equal(candidates[: len(offered)], offered)
        assert np.array_equal(features, met.features[visits["number"]])
    assert not len(lookaheads[0](17, 4 * briefing.widest).visits), "the run is over"
