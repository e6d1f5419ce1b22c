"""Workers on a Dask cluster."""

import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from socket import gethostname
from typing import Any

import cloudpickle
from distributed import Client

from slatelab.engine.sources import begin_command, content_of, current_command
from slatelab.errors import InputError, RunError
from slatelab.study.execution.store import key_of
from slatelab.study.execution.workers import Played, Workers, play_batch

_PATIENCE = 15  # seconds


class Cluster(Workers):
    def __init__(self, client: Client, files: list[Path]) -> None:
        """Workers read these `files` for themselves."""
        super().__init__(client.get_executor(pure=False), sum(client.nthreads().values()))
        self.client, self.heard = client, time.monotonic()
        self.command, self.contents = current_command(), {path: content_of(path) for path in files}

    def submit(self, *batch: Any) -> Future[Played]:
        return self.executor.submit(_play_on_same_files, self.command, self.contents, *batch)

    def check(self) -> None:
        if time.monotonic() - self.heard > 1:
            with suppress(OSError):
                self.heard = time.monotonic() if self.client.nthreads() else self.heard
        if time.monotonic() - self.heard > _PATIENCE:
            raise RunError(
                f"the Dask cluster has had no worker for {_PATIENCE} seconds. "
                "Finished runs are kept; start workers, and run the study again"
            )

    def send(self, value: object) -> object:
        """A task rather than a scatter, so that the scheduler can make it again if its worker is lost."""
        return self.client.submit(cloudpickle.loads, cloudpickle.dumps(value))


def _play_on_same_files(command: str, contents: dict[Path, str], *batch: Any) -> Played:
    begin_command(command)
    for path, content in contents.items():
        if not path.is_file() or content_of(path) != content:
            raise InputError(
                f"{path} is missing or differs on the Dask worker at {gethostname()}; copy it there"
            )
    return play_batch(*batch)


@contextmanager
def cluster_workers(scheduler: str | Client, files: list[Path]) -> Iterator[Workers]:
    """Given a scheduler's address, or a client."""
    with ExitStack() as stack:
        try:
            connect = partial(Client, timeout=_PATIENCE, set_as_default=False)
            client = stack.enter_context(connect(scheduler)) if isinstance(scheduler, str) else scheduler
            client.wait_for_workers(1, timeout=_PATIENCE)
            versions = client.run(key_of, on_error="return")
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler with workers answers at {scheduler}: {error}") from error
        if others := [worker for worker, version in versions.items() if version != key_of()]:
            raise InputError(
                f"worker {others[0]} lacks this version of slatelab and NumPy; install the same there"
            )
        yield Cluster(client, files)
