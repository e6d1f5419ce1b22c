"""Each dynamic against a formula."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013


def test_attraction_is_the_sigmoid_of_the_shifted_utility(feed, hand):
    world, slate = hand(feed({"social": {}}, users=1, items=200, slate=200)), range(200)
    world.morning()
    first, page, utility = world.stage.parts.traits(), world.page(slate), np.linspace(-60, 60, 200)
    world.world.drift.gain[:] = utility - first.items @ first.users[0] - first.quality
    world.world.attract(world.visit(), page, np.zeros(0))
    assert page.attraction == approx(1 / (1 + np.exp(-utility)), rel=1e-11, abs=1e-17)


def test_satiation_recovers_with_its_half_life(feed, hand):
    world = hand(feed({"satiation": {"strength": 2, "half_life_days": 3, "topic_share": 0.25}}, users=2))
    topics = world.world.catalogue.items["topic"]
    items = [0, np.flatnonzero(topics == topics[0])[1], np.flatnonzero(topics != topics[0])[0]]
    world.morning()
    fresh, other = world.utility(items), world.utility(items, turn=1)
    world.click(0)
    for day in range(1, 10):
        world.morning()
        assert fresh - world.utility(items) == approx(np.array([2, 0.5, 0]) * 0.5 ** (day / 3), abs=1e-8)
        assert world.utility(items, turn=1) == approx(other)


def test_satiation_remembers_only_the_latest_clicks(feed, hand):
    world = hand(feed({"satiation": {"memory": 3, "half_life_days": 1e15, "topic_share": 0}}, users=1))
    world.morning()
    fresh = world.utility([0, 1, 2])
    for item in (0, 1, 2, 2):
        world.click(item)
        world.morning()
    assert fresh - world.utility([0, 1, 2]) == approx([0, 1, 2], abs=1e-8)


def test_a_new_item_inherits_neither_boredom_nor_fame(feed, hand):
    alone = hand(feed({"turnover": {"rate": 1}}, users=2, items=20))
    world = hand(
        feed({"turnover": {"rate": 1}, "satiation": {"topic_share": 0}, "social": {}}, users=2, items=20)
    )
    for each in (alone, world):
        each.morning()
        each.click(3)
        each.morning()
    for turn in (0, 1):
        assert world.utility([3], turn) == approx(alone.utility([3], turn))


@pytest.mark.parametrize("fans", [1, 3, 80])
def test_social_influence_is_the_log_of_clicks_by_others(feed, hand, fans):
    world = hand(feed({"social": {"strength": 0.7, "half_life_days": 2}}, users=fans + 1, items=20))
    world.morning()
    fan, stranger = world.utility([5]), world.utility([5], turn=fans)
    for turn in range(fans):
        world.click(5, turn)
    world.click(6, turn=fans)
    for day in (1, 2, 3):
        world.morning()
        left = 0.5 ** (day / 2)
        assert world.utility([5], turn=fans) - stranger == approx(0.7 * np.log1p(fans * left), abs=1e-7)
        assert world.utility([5]) - fan == approx(0.7 * np.log1p((fans - 1) * left), abs=1e-7)


def test_drift_keeps_variance_and_forgets_at_its_rate(feed, played):
    world = feed({"drift": {"user_rate": 0.05, "item_rate": 0.1}}, users=3000, items=18_000)
    drift = played(world, days=11)[0].world.drift
    for first, last, spread, kept in [
        (drift.first.users.ravel(), drift.users.ravel(), 1.0, 0.95),
        (drift.first.quality, drift.quality, 0.6, 0.9),
    ]:
        assert last.std() / spread == approx(1, abs=4 / np.sqrt(2 * 18_000))
        assert np.corrcoef(first, last)[0, 1] == approx(kept**10, abs=4 / np.sqrt(18_000))


def test_clicks_pull_the_user_toward_the_item(feed, hand):
    world = hand(feed({"drift": {"user_rate": 0, "item_rate": 0, "pull": 0.2}}, users=1, items=20))
    first = world.stage.parts.traits()
    for _ in range(5):
        world.morning()
        world.click(4)
    user = first.items[4] + 0.8**5 * (first.users[0] - first.items[4])
    assert world.utility([7]) == approx(user @ first.items[7] + first.quality[7])


def test_the_population_settles_at_arrivals_over_leaving(feed, played):
    churn = {"leave": 0.1, "sensitivity": 0, "arrivals": 0.15, "activity": 0.4}
    run, measures = played(feed({"churn": churn}, users=4000), days=200)
    assert (run.world.churn.seats["user"] >= 0).sum() == approx(4000 * 0.15 / 0.1, abs=4 * np.sqrt(3000))
    assert measures.daily["active_users"][60:].mean() == approx(0.4 * 6000, rel=0.02)
    assert measures.daily["retention"][:20] == approx(0.9 ** np.arange(20), abs=4 * 0.5 / np.sqrt(4000))


def test_satisfied_users_leave_less(feed, played):
    """With one slot, first-day satisfaction is 1 with the chance of a click, and else 0."""
    world = feed({"churn": {"leave": 0.8, "sensitivity": 1.5, "arrivals": 0}}, users=40_000, slate=1)
    daily = played(world, days=2, epsilon=1)[1].daily
    clicked = daily["clicks"][0]
    assert 1 - daily["retention"][1] == approx(0.8 * (1 - clicked + clicked * np.exp(-1.5)), abs=0.01)


def test_arrivals_stop_at_the_room(feed, played):
    world = feed({"churn": {"leave": 0, "arrivals": 0.25, "room": 1.5}}, users=40)
    assert played(world, days=5)[1].daily["active_users"].tolist() == [40, 50, 60, 60, 60]


def test_items_live_a_geometric_life_and_keep_their_spread(feed, played):
    world = played(feed({"turnover": {"rate": 0.1}}, users=5, items=20_000), days=11)[0].world
    new = world.catalogue.items["born"] > 0
    assert 1 - new.mean() == approx(0.9**10, abs=0.014)
    assert world.drift.quality[new].std() == approx(0.6, rel=0.03)
    assert np.corrcoef(world.drift.quality[new], world.drift.first.quality[new])[0, 1] == approx(0, abs=0.035)
    assert not world.drift.gain[~new].any()


def test_the_time_to_find_a_new_item(feed, played):
    """Random slates give an item a click on a day with a chance of about 1 - exp(-clicks a day / items)."""
    measures = played(feed({"turnover": {"rate": 0.05}}, users=400, items=3000), days=600, epsilon=1)[1]
    missed = np.exp(-measures.overall["clicks"] * 400 / 3000)
    assert measures.overall["days_to_find"] == approx(missed / (1 - missed), rel=0.04)
    assert measures.overall["new_items_found"] == approx((1 - missed) / (1 - 0.95 * missed), rel=0.02)


def test_starved_suppliers_settle_at_patience_over_the_cycle(feed, played):
    """Nobody can cover this cost, so each place is filled for 4 days, and then empty for 1 / entry."""
    market = {"count": 2000, "cost": 1e9, "patience_days": 4, "entry": 0.25}
    alive = played(feed({"suppliers": market}, users=5, items=4000), days=200)[1].daily["suppliers_alive"]
    assert alive[:5].tolist() == [2000, 2000, 2000, 2000, 0]
    assert alive[50:].mean() == approx(2000 * 4 / (4 + 4), rel=0.01)


def test_a_supplier_leaves_with_its_items_and_the_paid_one_stays(feed, hand):
    market = {"count": 2, "cost": 0.25, "patience_days": 3, "entry": 0}
    world = hand(feed({"suppliers": market}, users=1, items=6, slate=4), days=5)
    for day in range(5):
        assert world.morning().gone.tolist() == ([1, 3, 5] if day == 3 else [])
        world.click(2)
    visit = world.visit()
    assert (visit.candidates.tolist(), visit.slots) == ([0, 2, 4], 3)
    overall = world.stage.measure(world.run).overall
    assert [overall[f"supplier{name}"] for name in ("s_alive", "_utility", "_gini")] == approx(
        [1, 0.75 / 2, 0.5]
    )
