"""The dynamics in a world fitted to a log."""

import numpy as np
import pandas as pd
import pytest

from slatelab import InputError
from slatelab.worlds.log.settings import LogSettings


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Two queries over the same 12 items, in random pages of 4, where each click earns 2."""
    rng, pages = np.random.default_rng(0), 1500
    item = np.concatenate([rng.permutation(12)[:4] for _ in range(pages)])
    page, position = np.divmod(np.arange(4 * pages), 4)
    click = (rng.random(len(item)) < (0.1 + item / 20) / (1 + position)).astype(int)
    path = tmp_path_factory.mktemp("log") / "log.csv"
    columns = {
        "request_id": page,
        "query": page % 2,
        "item_id": item,
        "position": position + 1,
        "click": click,
        "randomised": True,
    }
    pd.DataFrame(columns | {"revenue": 2.0 * click}).to_csv(path, index=False)

    def load(dynamics, **world):
        table = {"kind": "log", "path": path, "visits_per_day": 200, "clicks": {"model": "pbm"}} | world
        return LogSettings.model_validate(table | {"dynamics": dynamics}).load()

    return load


def test_strength_zero_gives_the_very_results_of_the_fitted_world(fitted, played, at_zero):
    static, still = (played(fitted(dynamics), days=8, epsilon=0.1)[0] for dynamics in ({}, at_zero))
    assert np.array_equal(still.tally.outcomes, static.tally.outcomes)


def test_dynamics_are_assumed_and_money_follows_the_clicks(fitted, played, everything):
    static, world = fitted({}), fitted(everything)
    assert world.uncertain
    assert world.calibration == static.calibration
    assert not any(line.fitted for line in world.assumptions()[len(static.assumptions()) :])
    overall = played(world, days=20, epsilon=0.1)[1].overall
    assert set(overall) == set(world.metrics)
    assert overall["revenue"] == pytest.approx(2 * overall["clicks"], rel=0.02)
    assert overall["retention"] < 0.5


def test_satiation_acts_on_the_log_odds_and_across_queries(fitted, hand):
    """Attraction differs by request, so the reference is the same visit in a run without the click."""
    satiating = fitted({"satiation": {"strength": 1.5, "half_life_days": 1, "topic_share": 0}})
    world, fresh = hand(satiating), hand(satiating)
    same_item = np.flatnonzero(world.stage.parts.item_of == world.stage.parts.item_of[0])
    world.morning()
    world.click(0)
    for run in world, fresh, fresh:
        run.morning()
    assert fresh.utility(same_item) - world.utility(same_item) == pytest.approx([0.75, 0.75])


def test_drift_keeps_the_spread_of_the_fitted_log_odds(fitted, played):
    world = fitted({"drift": {"item_rate": 0.5}})
    drifts = [played(world, days=12, run=run)[0].world.drift for run in range(100)]
    variances = [
        [quality.reshape(2, 12).var(axis=1) for quality in (d.first.quality, d.quality)] for d in drifts
    ]
    first, last = np.mean(variances, axis=(0, 2))
    assert last / first == pytest.approx(1, abs=0.12)


def test_a_page_to_reorder_loses_its_withdrawn_items(fitted, hand):
    market = {"count": 2, "cost": 0.5, "patience_days": 1}
    world = hand(fitted({"suppliers": market}, reorder_only=True))
    world.morning()
    world.click(int(np.flatnonzero(world.stage.briefing.supplier_of == 0)[0]))
    world.morning()
    visits = (world.visit(turn) for turn in range(40))
    offers = [(visit.slots, world.stage.briefing.supplier_of[visit.candidates]) for visit in visits]
    assert all(slots == len(owners) and (slots == 1 or not owners.any()) for slots, owners in offers)
    assert {1, 2, 3} <= {slots for slots, _ in offers}


def test_pull_needs_vectors(fitted, played):
    with pytest.raises(InputError, match="pull moves user vectors"):
        played(fitted({"drift": {"pull": 0.1}}), days=2)
