"""What the compiler is told of the code that `kernels` marks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

type Function = Callable[..., Any]


class Mark(NamedTuple):
    """A function that compiled code may call."""

    function: Function
    options: dict[str, object]  # Numba's
    is_hook: bool = False


def prefetch(array: np.ndarray, index: int) -> None:
    """A kernel that starts loading `array[index]`. Only the CPU's compiler acts on it."""


marks = [Mark(prefetch, {"forceinline": True})]
optional_hooks: set[Function] = set()
forwarders: set[Function] = set()
inlined_parts: set[type] = set()
roles: dict[object, tuple[Function, ...]] = {}  # each protocol's hooks


def method_of(state: type, default: Function) -> Function:
    return vars(state).get(default.__name__, default)
