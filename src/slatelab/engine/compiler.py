"""Compiles kernels with Numba, through a disk cache that is never stale.

Numba's own cache watches one file. Here each entry is named after the source of everything that
was compiled into it, so an edit anywhere gives a new name.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from inspect import unwrap
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
import psutil
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.extending import overload

from slatelab.engine import words
from slatelab.engine.caching import cache_folder, enable_caching, processor
from slatelab.engine.forms import Form, signature_of
from slatelab.engine.inlining import ForInlining
from slatelab.engine.marks import Function, Mark, marks, method_of, prefetch
from slatelab.engine.sources import digest, source_files

# Without Numba's runtime nothing can allocate, and no time goes into counting references to arrays.
_OPTIONS: Any = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_registered = {"cpu": 0, "generic": 0}  # how many marks Numba knows, for the CPU and for a card


@global_compiler_lock
def register_kernels(target: str = "cpu") -> None:
    """Tell Numba about every function that has been marked since the last call."""
    for mark in marks[_registered[target] :]:
        is_plain = target == "cpu" and "fastmath" not in mark.options  # sums vectorise best on their own
        options = {"pipeline_class": ForInlining} if is_plain else {}
        overload(mark.function, target=target, jit_options=mark.options | options, strict=False)(
            _chooser(mark, target)
        )
        _registered[target] += 1


@global_compiler_lock
def compile_for_cpu(function: Function, args: tuple[object, ...]) -> Function:
    """Machine code for `function` on arguments of these types."""
    register_kernels()
    signature = tuple(numba.typeof(arg) for arg in args)
    name, cacheable = _cache_entry(function, _classes(signature), signature)
    return _dispatcher(function, function.__globals__, name, cacheable).compile(signature)


@dataclass(eq=False)
class Unit:
    """What compiles by itself: a hook or another kernel, on a state of one form."""

    function: Function
    form: Form
    address: int = 0  # of its machine code, which has the signature `words.ENTRY`

    def awaits_cache(self) -> bool:
        """Whether the cache lacks it, and would take it from another process."""
        name, cacheable = self._cache_entry()
        return cacheable and not any(cache_folder().glob(f"*/*{name}*.nbc"))

    @global_compiler_lock
    def compile(self) -> None:
        if self.address:
            return
        register_kernels()
        arguments, result = signature_of(self.function)
        scope = {
            "__name__": __name__,
            "function": self.function,
            "state_at": words.reader(self.form),
            "arguments_in": words.reader(arguments),
            "leave": words.result_writer(result),
        }
        dispatcher = _dispatcher(_entry, scope, *self._cache_entry(), no_cpython_wrapper=True)
        dispatcher.compile(words.ENTRY)
        self.code = code = dispatcher.overloads[words.ENTRY.args]  # keeps it alive
        self.address = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)

    def _cache_entry(self) -> tuple[str, bool]:
        kind = words.type_of(self.form)
        return _cache_entry(self.function, _classes([kind]), kind)


def _entry(row: int, frame: int) -> None:
    leave(frame, function(state_at(row), *arguments_in(frame)))  # type: ignore[name-defined]  # noqa: F821


def _cache_entry(function: Function, classes: Iterable[type], signature: object) -> tuple[str, bool]:
    """Its name, and whether it may be read and written."""
    owners = [function, *classes]
    files = source_files([__name__, *(owner.__module__ for owner in owners)])
    key = digest(
        numba.__version__, np.__version__, processor(), owners[1:], signature, function.__module__, *files
    )
    return f"{function.__name__}_{key}", _on_disk_as_loaded(files, [owner.__module__ for owner in owners])


def _dispatcher(
    function: Function, scope: dict[str, Any], name: str, cached: bool, **options: bool
) -> Dispatcher:
    entry = FunctionType(function.__code__, scope, closure=function.__closure__)
    entry.__qualname__ = name
    dispatcher = numba.njit(**_OPTIONS, **options)(entry)
    if cached:
        enable_caching(dispatcher)
    return dispatcher


def _chooser(mark: Mark, target: str) -> Function:
    body = _prefetch if mark.function is prefetch and target == "cpu" else unwrap(mark.function)

    def choose(*kinds: types.Type, **named: types.Type) -> Function:
        if mark.is_hook and isinstance(kinds[0], words.PartType):
            return words.caller(mark.function)
        is_state = mark.is_hook and isinstance(kinds[0], types.BaseNamedTuple)
        return method_of(kinds[0].instance_class, body) if is_state else body

    return choose


def _prefetch(array: np.ndarray, index: int) -> None:
    words.prefetch(array, index)


def _classes(kinds: Iterable[types.Type]) -> Iterator[type]:
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple):
            yield kind.instance_class
        if isinstance(kind, types.BaseTuple):
            yield from _classes(kind.types)


def _on_disk_as_loaded(files: list[Path], modules: list[str]) -> bool:
    """Whether the files alone decide the machine code.

    A file edited since this process began may differ from what was imported, and a user's module
    can compile in values that it read from anywhere.
    """
    started = psutil.Process().create_time()
    ours = all(module.startswith("slatelab.") for module in modules)
    return ours and all(file.stat().st_mtime < started for file in files)
