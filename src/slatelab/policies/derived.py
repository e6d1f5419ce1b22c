"""Work that all of a world's runs share."""

from collections.abc import Callable, Hashable
from threading import RLock
from typing import cast

from slatelab.engine.tables import Tables

_WORKING = RLock()


def once[T](tables: Tables, name: Hashable, work: Callable[[], T], source: object = None) -> T:
    """What `work` returns, kept until `source` is another object. Other threads wait for the first."""
    with _WORKING:
        if name not in tables.derived or tables.derived[name][0] is not source:
            tables.derived[name] = source, work()
        return cast(T, tables.derived[name][1])
