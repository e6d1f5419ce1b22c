"""Every policy, through every driver, in every kind of world: it agrees with a study, or is refused."""

import re
from contextlib import chdir, contextmanager
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest

import slatelab
from docs.make_combinations import PAGE, combinations
from slatelab import InputError
from slatelab.engine.driver import Driver
from slatelab.estimate.off_policy import frozen
from slatelab.policies.contract import AnyPolicySettings, PolicySettings
from slatelab.policies.deploy import NamedPolicy
from slatelab.policies.wrappers.settings import RankerSettings
from slatelab.settings import validated
from slatelab.study.execution import trial
from slatelab.study.execution.paired import play_together
from slatelab.study.export import Simulation, export_log
from slatelab.worlds.contract import AnyWorldSettings, Need
from slatelab.worlds.log.source import LogSource
from tests.combinations import ITEMS, PLUGINS, POLICIES, WORLDS, WRAPPERS, sized, write_files

SEED, VISITS = 1, 2000
ERRORS = 4.5  # standard errors: together, the 300 or so comparisons would fail by chance once in 500 seeds
NIGHTLY = {"delay": {"nightly": True}}
WITH_FIXED_ITEMS = [world for world in WORLDS if world != "marketplace"]  # a log lists no stock

every_policy = pytest.mark.parametrize("policy", POLICIES)


@pytest.fixture(scope="module", autouse=True)
def files(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("contract"))
    with chdir(folder), patch.object(frozen, "_DRAWS", 1), patch.object(trial, "DRAWS", 1):
        yield


@cache
def settings(policy):
    return validated(AnyPolicySettings, POLICIES[policy])


def lack(policy, provided):
    """A pattern for the refusal that the declarations predict, if any."""
    for need, key in settings(policy).needs().items():
        if need not in provided:
            return re.escape(f"{key} needs {need.value}")
    return None


def misfit(policy, world):
    """Before it loads a world, a study file refuses a policy that chooses the wrong kind of thing."""
    actions = settings(policy).actions
    return (
        actions not in ("any", "templates" if world == "storefront" else "items")
        and f"chooses {actions}, but"
    )


@contextmanager
def refused(reason):
    with (
        patch.object(Driver, "step", side_effect=AssertionError("work began")),
        pytest.raises(InputError, match=reason),
    ):
        yield


def test_every_wrapper_is_tried():
    by_name = {
        "at_most",
        "diversity",
        "diversity_by",
        "new_item_days",
    }  # they name features: see test_rules.py
    tried = by_name.union(*WRAPPERS.values())
    assert set(RankerSettings.model_fields) - set(PolicySettings.model_fields) < tried


def test_the_manuals_table_is_current():
    assert PAGE.read_text(encoding="utf-8") == combinations(), "run python -m docs.make_combinations"


# A study, its export and Gymnasium play the very same run.


def short(world, *policies):
    table = {"seed": SEED, "runs": 1, "days": 3, "world": sized(world, 40)}
    return table | {"policies": {policy: POLICIES[policy] for policy in policies}}


@cache
def provided(world):
    return validated(AnyWorldSettings, sized(world, 40)).load().stage_of(SEED, 0, 3).provides()


def whole(world):
    """With every policy that the world accepts. A log world is fitted with the `scores` among them."""
    return short(world, *(policy for policy in POLICIES if not lack(policy, provided(world))))


@cache
def studied(world):
    return slatelab.run(whole(world), workers=1).summary["cells"][0]["policies"]


def metrics(world, policy):
    return {name: value["mean"] for name, value in studied(world)[policy].items()}


@cache
def exported(world, policy):
    return export_log(whole(world), policy, draws=2)


def assert_is_the_studys_run(log, world, policy):
    if log.reward is not None:
        assert log.reward.mean() == pytest.approx(metrics(world, policy)["reward"], rel=1e-12)
        return
    expected, last_day = metrics(world, policy), log.time[log.page_of_row] // 86_400 == log.time[-1] // 86_400
    assert log.click.sum() == round(expected.get("total_clicks", expected["clicks"] * log.pages))
    assert len(set(log.item[last_day])) == expected["items_last_day"]


@every_policy
@pytest.mark.parametrize("world", WORLDS)
def test_an_export_is_the_studys_run(world, policy):
    if reason := misfit(policy, world) or lack(policy, provided(world)):
        with refused(reason):
            slatelab.run(short(world, policy), workers=1)
        with refused(reason):
            export_log(short(world, policy))
        return
    log = exported(world, policy)
    assert_is_the_studys_run(log, world, policy)
    assert ((log.propensity > 0) & (log.propensity <= 1)).all()
    assert log.truth["propensity_is_estimated"].any() != settings(policy).has_exact_propensities


@pytest.mark.parametrize("world", WORLDS)
def test_gymnasium_gives_the_studys_metrics_for_the_exports_slates(world):
    pytest.importorskip("gymnasium")
    from slatelab.gym import WorldEnv

    env = WorldEnv(whole(world))
    number = {
        key: index for index, key in enumerate(zip(env.briefing.query_of, env.briefing.names, strict=True))
    }
    for policy in studied(world):
        log, (seen, _), earned = exported(world, policy), env.reset(seed=SEED), 0.0
        for page in np.split(log.item_ids[log.item], log.starts[1:-1]):
            slate = [number[seen["query"], item.partition("#")[0]] for item in page]
            seen, reward, _, over, info = env.step(slate)
            earned += reward
        assert over
        assert info["metrics"] == pytest.approx(metrics(world, policy), rel=1e-12), policy
        assert earned == pytest.approx((log.click if log.reward is None else log.reward).sum())


def test_an_export_that_draws_from_the_policy_itself_is_caught():
    """The planted bug: no twin."""
    studied("feed")
    with patch.object(RankerSettings, "_twinned", lambda _, build, stage: build(stage)):
        log = export_log(short("feed", "Dueling"), draws=2)
    with pytest.raises(AssertionError):
        assert_is_the_studys_run(log, "feed", "Dueling")


# A policy that learns nightly is frozen on its second day, having learned from its first. So a study's second
# day is the truth for whatever freezes the policy after the pages of that first day.


def long(world, dynamics=NIGHTLY, **keys):
    table = sized(world, VISITS) | keys
    return table | {
        "dynamics": {k: v for k, v in table.get("dynamics", {}).items() if k != "delay"} | dynamics
    }


@cache
def stage_of(world, purpose):
    """`evaluate` and replay know nothing of a log that the world was fitted to. Replay has one slot."""
    one_slot = {} if world == "storefront" else {"slate": 1}
    table = long(world, {}, **one_slot) if purpose == "replay" else long(world)
    stage = validated(AnyWorldSettings, table).load().stage_of(SEED, 0, 2)
    if purpose != "estimators":
        stage.briefing = replace(stage.briefing, past=None, examination=np.zeros(0))
    return stage


@cache
def two_days(world, policy, purpose="evaluate"):
    return Simulation(stage_of(world, purpose), NamedPolicy(policy, settings(policy)), draws=0).log()


def second_day(log):
    """The mean true value of its pages, and the standard error of that."""
    log = log.take(slice(VISITS, None))
    value = np.bincount(log.page_of_row, log.truth.get("true_click_chance", log.reward))
    return value.mean(), value.std() / np.sqrt(log.pages)


def spliced(first, second):
    """The first day of one log, and the second of the other."""
    cut, rows = second.starts[VISITS], first.present("item", "click", "reward")
    rows["propensity"] = np.ones(cut)  # those of the second would contradict the first's pages
    return second.with_columns(
        {n: np.append(rows[n][:cut], v[cut:]) for n, v in second.present(*rows).items()}
    )


def provided_by_log(log):
    return LogSource(log, log.pairs(), None, log.click * 1.0).provides()


def assert_agrees(estimate, truth, error):
    mean, low, high = estimate
    assert abs(mean - truth) <= ERRORS * np.hypot((high - low) / 3.92, error)


def assert_evaluate_agrees(world, policy):
    random = two_days(world, "random")
    own = None if lack(policy, provided(world)) else two_days(world, policy)
    learns = own and policy not in ("random", "scores")  # these two are scored on both days
    result = slatelab.evaluate(spliced(own, random) if learns else random, settings(policy))
    if (world == "log with lists" and policy != "random") or (world, policy) == ("storefront", "scores"):
        assert not result.supported  # it would show what was not on offer, which an export does not list
    elif own:
        assert_agrees(result.estimates["dr"], *second_day(own))


@every_policy
@pytest.mark.parametrize("world", WITH_FIXED_ITEMS)
def test_evaluate_gives_the_studys_second_day(world, policy):
    log = two_days(world, "random")
    if reason := lack(policy, provided_by_log(log) - {Need.OWN_PAGES}):
        with refused(reason):
            slatelab.evaluate(log, POLICIES[policy])
    else:
        assert_evaluate_agrees(world, policy)


def test_an_evaluate_that_drops_wrappers_is_caught():
    two_days("user model", "holdout")
    with patch.object(RankerSettings, "is_wrapped", False), pytest.raises(AssertionError):
        assert_evaluate_agrees("user model", "holdout")


@every_policy
@pytest.mark.parametrize("world", WITH_FIXED_ITEMS)
def test_replay_is_one_more_history_of_a_study_with_as_many_visits(world, policy):
    log, stage = two_days(world, "random", "replay"), stage_of(world, "replay")
    reason = lack(policy, provided_by_log(log))
    if reason := "replay is for a policy that learns" if policy in ("random", "scores") else reason:
        with refused(reason):
            slatelab.evaluate(log, POLICIES[policy], replay=True)
        return
    result = slatelab.evaluate(log, settings(policy), replay=True)
    if world == "log with lists":
        assert not result.supported
    elif not lack(policy, provided(world)):
        share, metric = log.propensity[0], "clicks" if log.reward is None else "reward"
        arms = [
            NamedPolicy("", settings(policy).model_copy(update={"seed": seed}), (low, low + share))
            for seed, low in enumerate(np.linspace(0, 1 - share, 2 * ITEMS))
        ]
        histories = [measures.overall[metric] for measures in play_together(stage, arms)]
        assert_agrees(result.estimates["replay"], np.mean(histories), np.std(histories, ddof=1))


def estimator_study(world, loggers, target):
    table = {"seed": SEED, "runs": 1, "days": 2, "estimators": ["dr"], "world": long(world)}
    return slatelab.run(table | {"loggers": loggers, "targets": {"target": target}}, workers=1).tables[
        "value"
    ]


@every_policy
@pytest.mark.parametrize("world", WORLDS)
def test_an_estimator_studys_truth_is_the_studys_second_day(world, policy):
    reasons = [
        world == "storefront" and "estimators are studied on slates of items",
        (misfit(policy, world) or settings(policy).oracle) and "cannot serve here",
        world == "marketplace" and "estimators are studied on a fixed catalogue",
        lack(policy, provided(world) - {Need.OWN_PAGES}),
    ]
    loggers = {"random": {"kind": "random"}}
    if reason := next(filter(None, reasons), None):
        with refused(reason):
            estimator_study(world, loggers, POLICIES[policy])
        return
    own = POLICIES[policy]
    found = estimator_study(world, loggers | {"own": own}, own).set_index("logger")
    truth, error = second_day(two_days(world, policy, "estimators"))
    assert found.truth["own"] == pytest.approx(truth, abs=ERRORS * error * np.sqrt(2) + 1e-9)
    assert_agrees(found.loc["random", ["estimate", "low", "high"]], found.truth["random"], 0)


@pytest.mark.parametrize("policy", PLUGINS)
@pytest.mark.parametrize("world", WORLDS)
def test_the_checker_flags_only_the_policy_that_changes_when_it_chooses(world, policy):
    result = slatelab.check(PLUGINS[policy]["kind"], study=short(world), set={"compiled": False})
    assert list(result.findings) == ["state in select"] * (policy == "Dueling")
