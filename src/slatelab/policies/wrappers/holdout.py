"""A randomised holdout: a share of the traffic that always gets uniform random slates."""

from typing import NamedTuple

from slatelab.engine.contract import Day, Ids, Policy, Reals, Visit, select, update, wake
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, uniform
from slatelab.policies.random import Uniform, mixed_propensities


class Holdout(NamedTuple):
    inner: Policy
    random: Uniform
    share: float
    by_user: bool
    learns_from_holdout: bool
    learns_from_rest: bool
    lots: Key  # each run holds out other users

    def wake(self, day: Day) -> None:
        wake(self.inner, day)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        if _is_held_out(self, visit):
            select(self.random, visit, slate, key)
        else:
            select(self.inner, visit, slate, key)

    def propensities(self, visit: Visit, slate: Ids, out: Reals) -> bool:
        """Over the lot that decides who is held out, too."""
        return mixed_propensities(self.inner, self.share, visit, slate, out)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        if self.learns_from_holdout if _is_held_out(self, visit) else self.learns_from_rest:
            update(self.inner, visit, slate, rewards)


@kernel
def _is_held_out(holdout: Holdout, visit: Visit) -> bool:
    return uniform(child(holdout.lots, visit.user if holdout.by_user else visit.number)) < holdout.share
