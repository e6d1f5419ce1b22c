"""Numba's disk cache, in slatelab's folder. A damaged entry is compiled again."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target


def cache_folder() -> Path:
    return Path(os.environ.get("SLATELAB_CACHE") or platformdirs.user_cache_dir("slatelab"))


@cache
def processor() -> object:
    """Part of each entry's name, so that unlike machines can share a folder."""
    return cpu_target.target_context.codegen().magic_tuple()


class _Healing(FunctionCache):
    def load_overload(self, *key: object) -> object:
        try:
            return super().load_overload(*key)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: object) -> None:
        with suppress(Exception):  # as on a full disk: the next process compiles for itself
            super().save_overload(*entry)


def enable_caching(dispatcher: Dispatcher) -> None:
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder())
    try:
        dispatcher._cache = _Healing(dispatcher.py_func)
    except RuntimeError:  # no folder can be written to, so compile every time
        pass
    finally:
        config.CACHE_DIR = theirs
