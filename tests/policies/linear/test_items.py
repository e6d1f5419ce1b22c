"""Linear bandits that rank items by their features."""

import numpy as np
import pandas as pd
import pytest

import slatelab

ITEMS, USERS = 300, 300


class Sizes:
    """Tall users like large items, and short users small ones, so every item is as good on average."""

    def __init__(self, world):
        self.size, self.height = (
            np.linspace(-1, 1, world.items),
            np.where(np.arange(world.users) % 2, 1.0, -1.0),
        )

    def tables(self):
        return {"item_features": {"size": self.size}, "user_features": {"height": self.height}}

    def attract(self, visit, slate):
        return 0.3 + 0.25 * self.size[slate] * self.height[visit.user]


@pytest.fixture(scope="module")
def last_day():
    kinds = ("linucb", "linear_thompson", "linear_greedy", "thompson")
    policies = {kind: {"kind": kind} for kind in kinds} | {"blind": {"kind": "linucb", "features": ["size"]}}
    world = {"kind": Sizes, "users": USERS, "items": ITEMS, "slate": 1}
    days = slatelab.run({"runs": 4, "days": 8, "world": world, "policies": policies}, workers=1).tables[
        "days"
    ]
    return days.query("metric == 'regret' and day == 8").set_index("policy")["mean"]


@pytest.mark.parametrize("kind", ["linucb", "linear_thompson", "linear_greedy"])
def test_it_learns_which_users_like_which_items(last_day, kind):
    assert last_day[kind] < 0.25 / 3 < 0.2 < min(last_day["thompson"], last_day["blind"])


def test_it_starts_from_the_log_and_knows_items_that_were_never_shown():
    rng = np.random.default_rng(0)
    stars, item = np.arange(40) / 39, rng.integers(30, size=6000)
    log = pd.DataFrame(
        {"item_id": item, "click": rng.random(6000) < 0.1 + 0.6 * stars[item], "randomised": True}
    )
    items = pd.DataFrame({"item_id": range(40), "stars": stars})
    world = {
        "kind": "log",
        "path": log,
        "item_features": items,
        "candidates": items[["item_id"]],
        "visits_per_day": 20,
    }
    study = {
        "days": 1,
        "world": world,
        "policies": {"bandit": {"kind": "linear_greedy", "epsilon": 0.0, "frozen": True}},
    }
    shown = slatelab.export_log(study, draws=1)
    assert set(shown.item_ids[shown.item]) == {"39"}
