"""A few of a log's requests, each with the baseline's page and a rival's."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from slatelab.engine.tables import Columns
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.study.file.settings import Study

if TYPE_CHECKING:
    from slatelab.worlds.log.world import LogWorld

_TRIED, _SHOWN = 60, 3


class Example(NamedTuple):
    """Each page's rows, as `Tables.frame` takes them."""

    baseline: Columns
    rival: Columns


def example_pages(study: Study, world: "LogWorld", rival: str) -> list[Example]:
    """Of the log's last requests, some on which the two differ. Both are as they start, taught by the log."""
    traffic = world.traffic
    count = min(_TRIED, len(traffic.requests))
    first = len(traffic.requests) - count
    stage, pages = world.stage_in_turn(study.seed, first, count), []
    for name in study.incumbent, rival:
        if not study.policies[name].needs().keys() <= stage.provides():  # such as the suppliers of a dynamic
            return []
        driver, slates = deploy(stage, NamedPolicy(name, study.policies[name])), []
        for turn in range(count):
            driver.play(turn + 1)
            slates.append(driver.run.page.slate[: traffic.requests[first + turn]["slots"]].copy())
        pages.append(slates)

    def rows(request: int, slate: np.ndarray) -> Columns:
        codes = {name: traffic.requests[request][name] for name in ("user", "query", "group")}
        codes |= {"request": request, "number": request}
        return {name: np.full(len(slate), code) for name, code in codes.items()} | {"candidate": slate}

    return [
        Example(rows(request, ours), rows(request, theirs))
        for request, (ours, theirs) in enumerate(zip(*pages, strict=True), first)
        if request in traffic.served[-count:] and (ours != theirs).any()
    ][:_SHOWN]
