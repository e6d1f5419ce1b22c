"""Keeps small matrices off BLAS's threads, which only slow them, and would fight the runs for cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


@contextmanager
def one_thread() -> Iterator[None]:
    with _pools().limit(limits=1, user_api="blas"):
        yield
