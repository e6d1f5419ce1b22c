"""Marks for compilable code. Importing them does not import Numba.

State is a NamedTuple of arrays, numbers and other such tuples. Code that works on it allocates
nothing, so that one source serves the CPU, CUDA and plain Python.
"""

from collections.abc import Callable
from functools import wraps
from typing import cast

import numpy as np

from slatelab.engine.marks import (
    Function,
    Mark,
    forwarders,
    inlined_parts,
    marks,
    method_of,
    optional_hooks,
    roles,
)


def kernel[F: Function](function: F) -> F:
    """Callable from compiled code, where it is inlined."""
    marks.append(Mark(function, {"forceinline": True}))
    return function


def cold_kernel[F: Function](function: F) -> F:
    """A kernel for rare work. It is not inlined, which keeps the loop small and quick to compile."""
    marks.append(Mark(function, {"forceinline": False}))
    return function


def vector_kernel[F: Function](function: F) -> F:
    """A kernel whose floating-point sums may be reordered, so that they use vector instructions."""
    marks.append(Mark(function, {"forceinline": True, "fastmath": {"reassoc", "contract", "nsz"}}))
    return function


def hook[F: Function](default: F) -> F:
    """Call the first argument's method of the same name, or this function's body where it has none.

    Compiled code cannot call `state.select(...)`; it calls the hook, `select(state, ...)`.
    """

    @wraps(default)
    def call(state: object, *args: object) -> object:
        return method_of(type(state), default)(state, *args)

    marks.append(Mark(call, {"forceinline": True}, is_hook=True))
    return cast(F, call)


def optional_hook[F: Function](default: F) -> F:
    """A hook whose body does nothing, and returns None or False."""
    optional_hooks.add(marked := hook(default))
    return marked


def forwarding[F: Function](method: F) -> F:
    """A method that just calls the same hook of the state's one part. Linking then saves the detour."""
    forwarders.add(method)
    return method


def role[T](*hooks: Function) -> Callable[[T], T]:
    """A field with this protocol as its type is a part: the CPU compiles it apart, with these hooks."""

    def register(protocol: T) -> T:
        roles[protocol] = hooks
        return protocol

    return register


def inlined[T: type](state: T) -> T:
    """A part so small that calling it costs more than its work, so it is compiled into its caller."""
    inlined_parts.add(state)
    return state


def compiled[F: Function](function: F) -> F:
    """An entry point: a call from Python runs as machine code, without the GIL. Also a kernel."""
    entries: dict[object, Function] = {}

    @wraps(function)
    def call(*args: object) -> object:
        shape = _layout(args)
        if shape not in entries:
            from slatelab.engine.compiler import compile_for_cpu

            entries[shape] = compile_for_cpu(function, args)
        return entries[shape](*args)

    marks.append(Mark(call, {"forceinline": True}))
    return cast(F, call)


def _layout(value: object) -> object:
    """All about a value that its machine code depends on."""
    if isinstance(value, tuple):
        return type(value), *map(_layout, value)
    if isinstance(value, np.ndarray | np.void):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.fnc, flags.aligned, flags.writeable
    return type(value)
