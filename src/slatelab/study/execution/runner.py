"""Turns requests for runs into samples: from the store where it has them, else from the workers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from slatelab.engine.machine import free_memory, usable_cores
from slatelab.errors import InputError
from slatelab.settings import files_in
from slatelab.study.execution.requests import Ledger, Request, groups, missing
from slatelab.study.execution.samples import Samples
from slatelab.study.execution.store import Store, key_of
from slatelab.study.execution.workers import Played, Workers, local_workers, result_of
from slatelab.worlds.contract import World, WorldSettings

if TYPE_CHECKING:
    from distributed import Client

Progress = Callable[[str, int, int], None]  # the task, runs done, runs in all

_MOST_POLICIES = 64  # on one stage
_SCORING_BYTES = 2**29  # that a process takes to run the estimators
_SCORED_RUNS_PER_PROCESS = 8  # fewer do not repay starting one


@dataclass
class Runner:
    workers: int | None = None
    scheduler: "str | Client | None" = None
    device: str = "cpu"
    store: Store | None = None
    progress: Progress = lambda task, done, total: None
    fresh: bool = False  # runs that earlier studies stored are not used
    played: int = 0  # runs of one policy that were not in the store
    _found: dict[str, int] = field(default_factory=dict)  # runs in the store, when a key was first asked for
    _worlds: dict[str, World] = field(default_factory=dict)

    @property
    def reused(self) -> int:
        """Runs of one policy that an earlier study had stored."""
        return sum(self._found.values())

    def world(self, settings: WorldSettings) -> World:
        """The loaded world, which is kept for later requests."""
        key = key_of(settings)
        if key not in self._worlds:
            self.progress("making the world", 0, 0)
            self._worlds[key] = settings.load()
        return self._worlds[key]

    def samples(self, requests: Sequence[Request], task: str) -> list[Samples]:
        return [Samples.of(records) for records in self.records(requests, task)]

    def records(self, requests: Sequence[Request], task: str) -> list[np.ndarray]:
        """For each request, a record of each run."""
        keys = [key_of(setup, policy.settings, policy.share, self.device) for setup, policy, _ in requests]
        ledgers: dict[str, Ledger] = {}
        for key, (setup, policy, runs) in zip(keys, requests, strict=True):
            if key not in ledgers or runs > len(ledgers[key].done):
                ledgers[key] = Ledger(key, setup, policy, np.zeros(runs, bool))
        earlier = [ledger for ledger in ledgers.values() if ledger.key not in self._found]
        for ledger in ledgers.values():
            if self.store and self.fresh and ledger.key not in self._found:
                self.store.forget(ledger.key)
            for records in self.store.load(ledger.key) if self.store else ():
                ledger.add(records)
        self._replay([ledger for ledger in earlier if ledger.runs_user_code])
        self._found |= {ledger.key: int(ledger.done.sum()) for ledger in earlier}
        self._finish(list(ledgers.values()), task)
        found = zip(keys, requests, strict=True)
        return [np.asarray(ledgers[key].records)[: request.runs] for key, request in found]

    def _replay(self, ledgers: list[Ledger]) -> None:
        """A user's code may read anything, so its stored runs stand only if two come out as before."""
        probes = [ledger.without_ends() for ledger in ledgers]
        replace(self, store=None)._finish(probes, "checking stored runs")
        for ledger, probe in zip(ledgers, probes, strict=True):
            if self.store and not ledger.agrees_with(probe):
                self.store.forget(ledger.key)
                ledger.done[:], ledger.records = False, None

    def _finish(self, ledgers: list[Ledger], task: str) -> None:
        if unfinished := [ledger for ledger in ledgers if not ledger.done.all()]:
            with self._open_workers(unfinished) as workers:
                self._play(unfinished, workers, task)

    def _open_workers(self, ledgers: list[Ledger]) -> AbstractContextManager[Workers]:
        if self.device == "cuda":
            from slatelab.study.execution.cuda import card_workers

            return card_workers(ledgers, self.workers or usable_cores())
        if self.scheduler is not None:
            try:
                from slatelab.study.execution.cluster import cluster_workers
            except ImportError as error:
                raise InputError('a scheduler needs Dask: pip install ".[cluster]"') from error
            return cluster_workers(self.scheduler, files_in(*(ledger.policy.settings for ledger in ledgers)))
        largest = max(group[0].setup.world.footprint(len(group)) for group in groups(ledgers, _MOST_POLICIES))
        holds_gil = any(one.policy.settings.holds_gil or one.setup.world.holds_gil for one in ledgers)
        cores = usable_cores()
        if ledgers[0].setup.scoring:
            largest, holds_gil = max(largest, _SCORING_BYTES), True
            cores = min(cores, _runs_left(ledgers) // _SCORED_RUNS_PER_PROCESS)
        return local_workers(max(1, min(self.workers or cores, free_memory() // max(largest, 1))), holds_gil)

    def _play(self, ledgers: list[Ledger], workers: Workers, task: str) -> None:
        """Keeps every worker supplied, and whatever happens, keeps every finished run."""
        total, before = _runs_left(ledgers), self.played
        pace: dict[str, float] = {}  # by the key of a group's first ledger
        pending: dict[Future[Played], list[Ledger]] = {}

        def collect() -> None:
            for future in wait(pending, timeout=1, return_when=FIRST_COMPLETED).done:
                played, group = result_of(future), pending[future]
                pace[group[0].key] = played.pace
                self._keep(group, played)
                del pending[future]
            workers.check()
            self.progress(task, self.played - before, total)

        try:
            for group, batch in self._batches(ledgers, workers, pace):
                pending[workers.submit(*batch)] = group
                while len(pending) >= 2 * workers.count:
                    collect()
            while pending:
                collect()
        finally:
            workers.stop()
            for future, group in pending.items():
                if not future.cancel() and future.done() and not future.exception():
                    self._keep(group, future.result())

    def _batches(
        self, ledgers: list[Ledger], workers: Workers, pace: dict[str, float]
    ) -> Iterator[tuple[list[Ledger], tuple[object, ...]]]:
        few_runs = max(len(ledger.done) for ledger in ledgers) < workers.count
        for group in groups(ledgers, 1 if few_runs else _MOST_POLICIES):
            settings, seed, days, scoring = group[0].setup
            world = workers.send(self._worlds.get(key_of(settings)) or settings.load())
            more = [] if scoring is None else [workers.send(scoring)]
            for lacking, runs in missing(group):
                policies, first = workers.send([ledger.policy for ledger in lacking]), 0
                while first < len(runs):
                    end = first + workers.batch_size(len(runs) - first, pace.get(lacking[0].key, np.inf))
                    yield lacking, (world, policies, seed, days, runs[first:end], *more)
                    first = end

    def _keep(self, group: list[Ledger], played: Played) -> None:
        batches = list(zip(group, played.records, strict=False))
        if self.store and batches:
            self.store.save([(ledger.key, records) for ledger, records in batches])
        for ledger, records in batches:
            ledger.add(records)
            self.played += len(records)


def _runs_left(ledgers: list[Ledger]) -> int:
    return sum(int((~ledger.done).sum()) for ledger in ledgers)
