"""Plays policies side by side on one stage."""

from collections.abc import Callable, Sequence

from slatelab.engine.driver import Driver, link
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.worlds.contract import Measures, WorldStage


class Stopped(Exception):
    """The study was stopped while this run was under way."""


def measures_of(stage: WorldStage, driver: Driver) -> Measures:
    measures = stage.measure(driver.run)
    measures.details |= driver.details
    return measures


def play_together(
    stage: WorldStage, policies: Sequence[NamedPolicy], stopped: Callable[[], bool] = bool
) -> list[Measures]:
    """One paired run. The policy that is furthest behind goes next, so each block is prepared once."""
    drivers = [deploy(stage, policy) for policy in policies]
    link(drivers)
    while unfinished := [driver for driver in drivers if not driver.finished]:
        if stopped():
            raise Stopped
        min(unfinished, key=lambda driver: driver.visit).step()
    return [measures_of(stage, driver) for driver in drivers]
