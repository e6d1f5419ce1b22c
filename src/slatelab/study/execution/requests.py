"""Requests for runs, and the ledgers that say which of them are done."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from slatelab.policies.deploy import NamedPolicy
from slatelab.settings import Settings, parts_of
from slatelab.study.execution.store import encoded, key_of
from slatelab.study.file.estimators import EstimatorStudy
from slatelab.worlds.contract import WorldSettings


class Setup(NamedTuple):
    """With a run's number, this decides its stage, and what is kept of it."""

    world: WorldSettings
    seed: int
    days: int
    scoring: EstimatorStudy | None = None  # its policies are then loggers, whose logs the estimators read


class Request(NamedTuple):
    setup: Setup
    policy: NamedPolicy
    runs: int


@dataclass
class Ledger:
    """The runs of one policy in one setup. Requests that differ only in name or in runs share it."""

    key: str
    setup: Setup
    policy: NamedPolicy
    done: np.ndarray  # by run
    records: np.ndarray | None = None

    def add(self, records: np.ndarray) -> None:
        if self.records is None:
            self.records = np.zeros(len(self.done), records.dtype)
        wanted = records[records["run"] < len(self.done)]
        runs = wanted["run"].astype(int)
        self.records[runs], self.done[runs] = wanted, True

    @property
    def runs_user_code(self) -> bool:
        return any(
            isinstance(part, Settings) and part.runs_user_code
            for part in parts_of(self.setup, self.policy.settings)
        )

    def without_ends(self) -> "Ledger":
        """One that lacks just the first and the last of these runs."""
        return replace(self, done=~np.isin(np.arange(len(self.done)), self._ends()), records=None)

    def agrees_with(self, replayed: "Ledger") -> bool:
        if self.records is None or replayed.records is None:
            return False
        return encoded(self.records[self._ends()]) == encoded(replayed.records[self._ends()])

    def _ends(self) -> np.ndarray:
        return np.append((runs := np.flatnonzero(self.done))[:1], runs[-1:])

    def lacks(self, run: int) -> bool:
        return run < len(self.done) and not self.done[run]


def groups(ledgers: list[Ledger], most: int) -> Iterator[list[Ledger]]:
    """Groups of policies that can share their stages."""
    by_setup = defaultdict(list)
    for ledger in ledgers:
        by_setup[key_of(ledger.setup)].append(ledger)
    for group in by_setup.values():
        yield from (group[first : first + most] for first in range(0, len(group), most))


def missing(group: list[Ledger]) -> list[tuple[list[Ledger], list[int]]]:
    """Stretches of runs, each with the ledgers that lack them."""
    runs = range(max(len(ledger.done) for ledger in group))
    stretches = groupby(runs, lambda run: [index for index, ledger in enumerate(group) if ledger.lacks(run)])
    return [([group[index] for index in indices], list(runs)) for indices, runs in stretches if indices]
