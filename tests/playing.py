"""Short ways to play a policy, for tests."""

import numpy as np

from slatelab.engine.contract import plain_visit
from slatelab.policies.deploy import NamedPolicy
from slatelab.study.execution.paired import play_together


def play_run(world, policies, *, seed, run, draw, days):
    """The measures of each policy in one paired run."""
    named = [NamedPolicy(name, policy) for name, policy in policies.items()]
    return dict(zip(policies, play_together(world.stage(seed, run, draw, days), named), strict=True))


def visit_of(candidates, slots, **fields):
    """A visit with no features. `fields` are its others, which are 0 where left out."""
    return plain_visit(0, 0, 0, slots, np.asarray(candidates, np.int32), np.zeros(0))._replace(**fields)


def arrays_of(state):
    """All the arrays of a state, in order."""
    if isinstance(state, tuple):
        return [array for part in state for array in arrays_of(part)]
    return [state] if isinstance(state, np.ndarray) else []


def assert_same(ours, theirs):
    """Two states hold exactly the same values."""
    for one, other in zip(arrays_of(ours), arrays_of(theirs), strict=True):
        np.testing.assert_array_equal(one, other)
