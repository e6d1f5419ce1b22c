"""The dynamics together, in the feed world and in a study."""

import numpy as np
import pytest

import slatelab
from slatelab.engine.kernels import _layout
from slatelab.engine.loop import play
from slatelab.policies.contract import AnyPolicySettings
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.policies.oracle import OracleSettings
from slatelab.settings import validated
from slatelab.study.file.plan import plan
from slatelab.study.file.text import StudyText
from slatelab.worlds.dynamics.state import NonStationary
from slatelab.worlds.feed import FeedSettings
from tests.playing import arrays_of, play_run


def size_of(run):
    return sum(array.nbytes for array in arrays_of(run))


def shown(run):
    return (run.world.static if isinstance(run.world, NonStationary) else run.world).exposure.items


@pytest.mark.parametrize("size", [{}, {"users": 700, "items": 3000}], ids=["tabled", "computed"])
def test_strength_zero_gives_the_very_results_of_the_static_world(feed, played, at_zero, size):
    static, expected = played(feed(**size), days=10, epsilon=0.1)
    for dynamics in [at_zero, *({name: table} for name, table in at_zero.items())]:
        run, measures = played(feed(dynamics, **size), days=10, epsilon=0.1)
        assert np.array_equal(run.tally.outcomes, static.tally.outcomes)
        assert np.array_equal(shown(run), shown(static))
        assert all(measures.overall.get(name, value) == value for name, value in expected.overall.items())


def test_every_combination_runs_the_same_machine_code(feed, played, everything):
    tables = [everything, *({name: table} for name, table in everything.items() if name != "delay")]
    assert len({_layout(played(feed(dynamics), days=2)[0].world) for dynamics in tables}) == 1
    late, static = (played(feed(dynamics), days=2)[0] for dynamics in ({"delay": everything["delay"]}, {}))
    assert _layout(late.world) == _layout(static.world)


def test_compiled_and_plain_python_agree(feed, played, everything):
    world = feed(everything, users=12, items=30, slate=4)
    with np.errstate(all="ignore"):
        plain = played(world, days=10, loop=play, epsilon=0.3)[1]
    assert plain.overall == pytest.approx(played(world, days=10, epsilon=0.3)[1].overall)
    assert plain.daily["suppliers_alive"].min() < 6


def test_users_keep_their_draws_whoever_else_has_left(feed, hand):
    """So the policies of a run stay paired."""
    dynamics = {"churn": {"leave": 0, "arrivals": 0.2, "activity": 0.7}, "drift": {}}
    pages = []
    for driven_away in ([], [0, 3, 4]):
        world, seen = hand(feed(dynamics, users=10, items=20)), {}
        for day in range(6):
            for turn in range(world.morning().visits):
                visit, page = world.visit(turn), world.page(range(10))
                world.world.respond(visit, page, np.zeros(4))
                seen[day, visit.user] = page.rewards.tolist(), page.attraction.tolist()
            world.world.churn.seats["user"][driven_away if day == 0 else []] = -1
        pages.append({key: page for key, page in seen.items() if key[1] not in (0, 3, 4)})
    assert pages[0] == pages[1]
    assert max(user for _, user in pages[0]) > 15


def test_under_churn_clicks_rank_policies_as_totals_do(feed, played):
    world = feed({"churn": {"leave": 0.9, "activity": 0.8}})
    assert next(iter(world.metrics)) == "total_clicks"
    good, bad = (played(world, days=30, epsilon=epsilon)[1].overall for epsilon in (0, 1))
    assert good["clicks"] / bad["clicks"] == pytest.approx(good["total_clicks"] / bad["total_clicks"])
    assert good["clicks"] / bad["clicks"] > good["clicks_while_active"] / bad["clicks_while_active"]


def test_an_arm_of_a_test_does_not_starve_the_suppliers(feed, played):
    world = feed({"suppliers": {"cost": 5}})
    assert played(world, days=20, share=(0.0, 0.3), epsilon=1)[1].overall["suppliers_alive"] == 60


def test_a_market_that_dies_keeps_one_item(feed, played):
    run, measures = played(feed({"suppliers": {"cost": 1e6, "entry": 0}}), days=12)
    assert (measures.overall["suppliers_alive"], measures.overall["items_last_day"]) == (0, 1)
    assert run.world.catalogue.on_sale.sum() == 1


def test_a_world_that_empties_has_finite_results(feed, played, everything):
    world = feed(everything | {"churn": {"leave": 1, "sensitivity": 0, "arrivals": 0}})
    measures = played(world, days=5)[1]
    assert measures.daily["active_users"].tolist() == [400, 0, 0, 0, 0]
    assert set(measures.overall) == set(world.metrics)
    assert np.isfinite(list(measures.overall.values())).all()


def test_an_oracle_sees_its_own_runs_boredom(feed):
    stage = feed({"satiation": {"strength": 100, "topic_share": 0}}, users=1, items=30, slate=1).stage(
        1, 0, 0, 3
    )
    run = deploy(stage, NamedPolicy("oracle", OracleSettings(kind="oracle"))).run
    with np.errstate(over="ignore"):
        play(run, 3)
    assert run.tally.outcomes[:, 0, 0].tolist() == [1, 1, 1]
    assert shown(run)["impressions"].max() == 1


def test_memory_follows_the_footprint_and_not_the_days(feed, played, everything):
    settings = FeedSettings.model_validate(
        {"kind": "feed", "users": 5000, "items": 5000, "dynamics": everything}
    )
    short, long = (size_of(played(settings.load(), days=days)[0]) for days in (3, 30))
    assert long < 1.01 * short
    assert 0.5 * settings.footprint(1) < long < 1.1 * settings.footprint(1)
    assert settings.model_copy(update={"users": 10**6, "items": 10**6}).footprint(1) < 2e9


def test_a_study_reports_the_dynamics_as_assumed(everything):
    policies = {"greedy": {"kind": "greedy"}, "explorer": {"kind": "greedy", "epsilon": 0.2}}
    study = {"runs": 3, "days": 8, "world": {"kind": "feed", "dynamics": everything}, "policies": policies}
    result = slatelab.run(study, workers=1)
    cell = result.summary["cells"][0]
    assert result.figures["suppliers"].axes[0].get_xlabel() == "suppliers alive"
    assert cell["metric"] == "total_clicks"
    assert {"clicks", "retention", "supplier_gini", "days_to_find"} < set(cell["policies"]["greedy"])
    assert "regret" not in cell["policies"]["greedy"]
    lines = FeedSettings.model_validate(study["world"]).load().assumptions()
    assert len(lines) == 3 + len(everything)
    assert not any(line.fitted for line in lines)


@pytest.mark.parametrize("clicks", [{}, {"model": "dbn"}, {"examination": [0.5] * 10}])
def test_the_usual_stress_ranges_are_valid_together(clicks):
    world = {"kind": "feed", "clicks": clicks}
    cell = plan(StudyText.read({"world": world, "policies": {"a": {"kind": "greedy"}}, "stress": {}}))[0]
    for fraction in (0.0, 0.3, 0.6, 1.0):
        cell.changed({key: span.at(fraction, False) for key, span in cell.stress_ranges().items()})


@pytest.mark.parametrize(
    ("dynamics", "message"),
    [
        ({"chrun": {}}, "did you mean 'churn'"),
        ({"churn": {"leave": 2}}, "world.dynamics.churn.leave"),
        ({"delay": {"nightly": True, "every_visits": 5}}, "keep one of the two"),
        ({"suppliers": {"count": 601}}, "only 600 items"),
    ],
)
def test_bad_settings_are_named(dynamics, message):
    with pytest.raises(slatelab.InputError, match=message):
        slatelab.run({"world": {"kind": "feed", "dynamics": dynamics}, "policies": {"a": {"kind": "greedy"}}})


@pytest.mark.parametrize("name", ["marketplace", "churn", "drift", "personalisation", "click-models"])
def test_the_bundled_studies_build_their_policies(name):
    for cell in plan(StudyText.read(name)):
        stage = cell.study.world.load().stage(1, 0, 0, 2)
        assert all(deploy(stage, NamedPolicy(*entry)) for entry in cell.study.policies.items())


@pytest.mark.parametrize(
    "policy", [{"kind": "linucb"}, {"kind": "pdgd"}, {"kind": "greedy", "diversity": 0.5}], ids=str
)
def test_turnover_in_one_run_leaves_the_features_of_the_next_alone(feed, policy):
    policies = {"it": validated(AnyPolicySettings, policy)}
    used, fresh = (feed({"turnover": {"rate": 0.3}}, users=40, items=30, slate=3) for _ in range(2))
    play_run(used, policies, seed=1, run=0, draw=0, days=4)
    after, alone = (play_run(world, policies, seed=1, run=1, draw=1, days=4)["it"] for world in (used, fresh))
    assert after.overall == alone.overall
