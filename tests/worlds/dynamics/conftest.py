import numpy as np
import pytest

from slatelab.engine.contract import Page, arrive, open_day, respond
from slatelab.engine.driver import END
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.policies.greedy import GreedySettings
from slatelab.worlds.attraction import attract
from slatelab.worlds.feed import FeedSettings


class Hand:
    """Steps a non-stationary world in plain Python, a visit at a time."""

    def __init__(self, world, days=30):
        self.stage = world.stage(1, 0, 0, days)
        self.run = deploy(self.stage, NamedPolicy("greedy", GreedySettings(kind="greedy"))).run
        self.world, self.day = self.run.world, -1

    def visit(self, turn=0):
        return arrive(self.world, self.world.now[0]["opening"] + turn, self.day, turn)

    def morning(self):
        self.day += 1
        return open_day(self.world, self.day)

    def page(self, slate):
        return Page(np.array(slate, np.int32), *np.zeros((3, len(slate))))

    def utility(self, slate, turn=0):
        page = self.page(slate)
        attract(self.world, self.visit(turn), page, np.zeros(0))
        return np.log(page.attraction / (1 - page.attraction))

    def click(self, item, turn=0):
        """For this one visit the item is irresistible."""
        self.world.drift.gain[item] += 500
        outcomes = np.zeros(self.run.tally.outcomes.shape[2])
        respond(self.world, self.visit(turn), self.page([item]), outcomes)
        self.world.drift.gain[item] -= 500
        assert outcomes[0] == 1


@pytest.fixture
def hand():
    with np.errstate(over="ignore"):
        yield Hand


@pytest.fixture
def feed():
    def load(dynamics=None, **world):
        return FeedSettings.model_validate(
            {"kind": "feed", "seed": 9, "dynamics": dynamics or {}} | world
        ).load()

    return load


@pytest.fixture
def played():
    """A finished run of greedy, and its measures. With epsilon = 1 it is the random policy."""

    def run_of(world, days, run=0, share=(0.0, 1.0), loop=None, **policy):
        stage = world.stage(1, run, run, days)
        driver = deploy(stage, NamedPolicy("greedy", GreedySettings(kind="greedy", **policy), share))
        loop(driver.run, END) if loop else driver.play()
        return driver.run, stage.measure(driver.run)

    return run_of


@pytest.fixture
def everything():
    return {
        "satiation": {},
        "drift": {},
        "churn": {"activity": 0.8, "leave": 0.2, "arrivals": 0.1},
        "social": {},
        "turnover": {"rate": 0.1},
        "suppliers": {"count": 6, "patience_days": 2, "cost": 3, "entry": 0.3},
        "delay": {"every_visits": 7, "lag_days": 0.5},
    }


@pytest.fixture
def at_zero():
    return {
        "satiation": {"strength": 0},
        "drift": {"user_rate": 0, "item_rate": 0},
        "churn": {"leave": 0, "arrivals": 0},
        "social": {"strength": 0},
        "turnover": {"rate": 0},
        "suppliers": {"cost": 0, "count": 6},
        "delay": {},
    }
