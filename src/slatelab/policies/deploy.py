"""Puts a policy on a stage, in the same way for every driver."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Page, Policy
from slatelab.engine.driver import END, Driver, Lookahead
from slatelab.engine.loop import Run, Share
from slatelab.engine.random import root_key
from slatelab.errors import InputError, unknown
from slatelab.policies.contract import Deployment, PolicySettings
from slatelab.policies.wrappers.delay import Delayed
from slatelab.policies.wrappers.frozen import Frozen
from slatelab.policies.wrappers.rewarded import Rewarded, rewarded_past, unit_for_counting
from slatelab.worlds.attraction import Truth
from slatelab.worlds.contract import Need, Stage

_PYTHON_STRIDE = 500  # visits that a slow policy serves before it looks for a stop


class NamedPolicy(NamedTuple):
    name: str
    settings: PolicySettings
    share: tuple[float, float] = (0.0, 1.0)  # of the traffic
    table: str = "policies."  # as messages put it before the name


def deploy(
    stage: Stage,
    policy: NamedPolicy,
    draws: int | None = None,
    *,
    off_policy: bool = False,
    build: Callable[[Deployment], Policy] | None = None,
) -> Driver:
    """A fresh run. Raises InputError, before any work, where the stage lacks what the policy needs.

    Args:
        draws: If it will be asked for propensities, how many further slates may estimate one.
        off_policy: It will learn from pages that another policy chose.
        build: What builds its state, in place of its settings.
    """
    settings, briefing, (world, observer, tally) = policy.settings, stage.briefing, stage.start()
    share = Share(*policy.share, briefing.users > 0, root_key(*briefing.stream, "share"))
    deployment = Deployment(
        briefing,
        share,
        Lookahead(stage, world, tally.clock, share, briefing.features),
        cast(Truth, world) if settings.oracle else None,
        static=stage.static,
        fixed_requests=briefing.past is not None and stage.static,
        late=stage.delay is not None and not settings.frozen,
        with_propensities=draws is not None,
        sampled=bool(draws) and not settings.has_exact_propensities,
    )
    try:
        settings.require(stage.provides() - ({Need.OWN_PAGES} if off_policy else set()))
        settings.check_features(briefing.tables)
        if (reward := settings.learns_from) != "clicks":
            unit, deployment.briefing = _rewarded(stage, reward, settings.counts_rewards)
        state = (build or settings.build)(deployment)
    except InputError as error:
        place = policy.table + policy.name
        raise InputError(f"{place}: {error}" if place else str(error)) from error
    if settings.frozen:
        state = Frozen(state)
    elif stage.delay:
        state = Delayed.around(state, stage.delay, briefing, deployment.memo, reward == "clicks")
    if reward != "clicks":
        state = Rewarded(
            state, stage.earned(world)[stage.money.index(reward)], unit, np.zeros(briefing.slots)
        )
    key = root_key(*briefing.stream, "policy", settings.seed)
    run = Run(
        world, state, observer, tally, share, key, Page.empty(briefing.slots), np.zeros(deployment.memo)
    )
    label = f" of run {int(briefing.stream[1]) + 1}" if stage.simulated else ""
    return Driver(
        stage, run, policy.name, label, _PYTHON_STRIDE if settings.holds_gil else END, deployment.details
    )


def _rewarded(stage: Stage, reward: str, counted: bool) -> tuple[float, Briefing]:
    """The unit in which a policy hears of these amounts, and its briefing on the log's."""
    if reward not in stage.money:
        raise InputError(f"reward: in this log {unknown('metric', reward, ['clicks', *stage.money])}")
    past = stage.briefing.past
    assert past
    assert past.money
    unit = unit_for_counting(past.money(reward)[1], reward) if counted else 1.0
    return unit, replace(stage.briefing, past=rewarded_past(past, reward, unit))
