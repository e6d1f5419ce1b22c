"""Workers on a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import cloudpickle
from distributed import Client

from slatelab.errors import InputError
from slatelab.study.execution.store import key_of
from slatelab.study.execution.workers import Workers

_PATIENCE = 15  # seconds


class Cluster(Workers):
    def __init__(self, client: Client) -> None:
        super().__init__(client.get_executor(pure=False), sum(client.nthreads().values()))
        self.client = client

    def send(self, value: object) -> object:
        """A task rather than a scatter, so that the scheduler can make it again if its worker is lost."""
        return self.client.submit(cloudpickle.loads, cloudpickle.dumps(value))


@contextmanager
def cluster_workers(scheduler: str | Client) -> Iterator[Workers]:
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
        yield Cluster(client)
