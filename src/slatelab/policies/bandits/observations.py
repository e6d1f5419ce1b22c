"""What a ranking bandit has observed of each candidate, and the settings that all of them take."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Day, Ids, Reals, Visit
from slatelab.engine.kernels import kernel
from slatelab.policies.wrappers.settings import WarmStartSettings

OBSERVED = np.dtype([(name, "f8") for name in ("clicks", "examined", "shown", "mean", "per_examined")])


class Observations(NamedTuple):
    items: np.ndarray  # OBSERVED records, by candidate
    rounds: np.ndarray  # by query: the number of the next one, from 1
    examination: np.ndarray  # as assumed, by position; empty under the cascade model

    def wake(self, day: Day) -> None:
        for candidate in day.arrived:
            item = self.items[candidate]
            item["clicks"] = item["examined"] = item["shown"] = item["mean"] = item["per_examined"] = 0.0


@kernel
def take_in(seen: Observations, visit: Visit, slate: Ids, rewards: Reals) -> int:
    """Returns how many slots were observed. Under the cascade model none below the last click is."""
    observed = len(slate)
    for slot in range(0 if len(seen.examination) else len(slate)):
        observed = slot + 1 if rewards[slot] > 0 else observed
    for slot in range(observed):
        item = seen.items[np.uint32(slate[slot])]
        item["clicks"] += rewards[slot]
        item["shown"] += 1
        item["examined"] += seen.examination[slot] if len(seen.examination) else 1.0
        item["per_examined"] = 1 / item["examined"]
        item["mean"] = item["clicks"] / item["examined"]
    seen.rounds[visit.query] += 1
    return observed


class BanditSettings(WarmStartSettings):
    """What the ranking bandits take."""

    impersonal = True

    def observations(self, briefing: Briefing, examination: np.ndarray | None = None) -> Observations:
        """With no curve, of the cascade model. A log's impressions then count as its fitted curve says."""
        items, rounds = np.zeros(briefing.candidates, OBSERVED), np.ones(len(briefing.starts) - 1)
        if briefing.past and self.start == "log":
            curve = briefing.examination if examination is None else examination
            items["clicks"], items["examined"] = briefing.past.counts(curve)
            items["shown"] = briefing.past.counts(np.ones(len(curve)))[1]
            known = items["examined"] > 0
            items["per_examined"][known] = 1 / items["examined"][known]
            items["mean"] = items["clicks"] * items["per_examined"]
            rounds += np.bincount(
                briefing.query_of, briefing.past.counts(np.eye(len(curve))[0])[1], len(rounds)
            )
        return Observations(items, rounds, np.zeros(0) if examination is None else examination)
