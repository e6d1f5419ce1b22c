"""Keeps the fit's small matrices off BLAS's threads, which would fight the runs for cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)
_lock = Lock()
_limits: list[
    Any
] = []  # the limit is the whole process's, so the last to leave restores what the first found


@contextmanager
def one_thread() -> Iterator[None]:
    with _lock:
        _limits.append(_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()
