"""Replay: scores a policy while it learns, by feeding it only the logged rows that it would have chosen."""

from typing import Any

import numpy as np

from slatelab.engine.contract import select, update
from slatelab.engine.kernels import compiled
from slatelab.engine.random import Key, child, root_key, uniform
from slatelab.estimate.off_policy.frozen import Visits, build, visit_at, wake_until
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.policies.contract import PolicySettings

_RARE = 0.05  # this share of rows, the least likely, is always kept when matched


def replay(settings: PolicySettings, logger: LoggingPolicy, reward: np.ndarray) -> tuple[np.ndarray, int]:
    """Whether the policy chose each row, and from how many it learned. It plays the first position only.

    A whole slate almost never matches. Under a uniform logger this is the replay of Li et al. (2011).
    Under any other, likely rows are thinned, so that the policy learns from a fair sample of its own choices.
    """
    first = logger.log.position == 0
    keep = np.quantile(logger.propensity[first], _RARE) / logger.propensity
    matched, slate = np.zeros(logger.log.rows), np.zeros(1, np.int32)
    visits, key = Visits.of(logger, reward, 1), root_key("replay", settings.seed)
    return matched, _replay(build(settings, logger, 1), visits, keep, key, matched, slate)


@compiled
def _replay(
    policy: Any, visits: Visits, keep: np.ndarray, key: Key, matched: np.ndarray, slate: np.ndarray
) -> int:
    today, steps = -1, 0
    for page in range(len(visits.day)):
        today, row = wake_until(policy, visits, today, visits.day[page]), visits.starts[page]
        if visits.position[row] == 0:
            visit = visit_at(visits, page, steps, today)
            select(policy, visit, slate, child(key, 2 * page))
            matched[row] = slate[0] == visits.shown[row]
            if matched[row] and uniform(child(key, 2 * page + 1)) < keep[row]:
                update(policy, visit, slate, visits.reward[row : row + 1])
                steps += 1
    return steps
