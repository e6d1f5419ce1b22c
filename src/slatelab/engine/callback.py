"""Calls from the compiled loop to code that was not compiled with it: Python, or separate machine code.

The loop knows a callee only by its address, so it compiles once for all of them. Exceptions come through.
Importing this module imports Numba, and its calls exist on the CPU only.
"""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, overload, type_callable

from slatelab.engine.kernels import compiled, kernel
from slatelab.engine.marks import Function
from slatelab.engine.words import call_by_address

_WIDENED: dict[type, tuple[int, type]] = {np.int32: (4, np.int64), np.float64: (8, np.float64)}


class _Addresses(ctypes.Structure):
    _fields_ = (("function", ctypes.c_int64), ("subject", ctypes.c_int64))


class Callback(NamedTuple):
    addresses: np.ndarray  # of the machine code, or 0, and of its subject; the array keeps both alive

    @staticmethod
    def to_python(function: Callable[..., int]) -> "Callback":
        """`function(*words)`, under the GIL."""
        return Callback.to_machine_code(0, id(function), function)

    @staticmethod
    def to_machine_code(function: int, subject: int, owner: object) -> "Callback":
        """A function compiled by Numba as `int64(subject, words)`. It is valid while `owner` lives."""
        addresses: Any = _Addresses(function, subject)
        addresses.owner = owner
        return Callback(np.frombuffer(addresses, np.int64))

    @staticmethod
    def to_nothing() -> "Callback":
        return Callback(np.zeros(2, np.int64))

    @property
    def owner(self) -> Any:
        return self.addresses.base.owner  # type: ignore[union-attr]

    def __reduce__(self) -> NoReturn:
        raise TypeError("a callback holds addresses of this process, so it cannot be copied")


@kernel
def is_set(callback: Callback) -> bool:
    return callback.addresses[1] != 0


@compiled
def call(callback: Callback, words: tuple[int, ...]) -> int:
    """Pass a tuple of int64 to the callee, and return its whole number."""
    function, subject = callback.addresses[0], callback.addresses[1]
    if function:
        return _call_machine_code(function, subject, words)
    return _call_python(subject, words)


def address_of(array: np.ndarray, dtype: type[np.generic]) -> int:
    """Where an array starts. Compiling fails unless it is contiguous and of this type."""
    return array.ctypes.data


@overload(address_of, jit_options={"forceinline": True}, strict=False)
def _address_if_fit(array: types.Array, dtype: types.NumberClass) -> Function | None:
    fits = array.layout == "C" and array.dtype == dtype.dtype
    return (lambda array, dtype: np.int64(array.ctypes.data)) if fits else None


def read(address: int, length: int, dtype: type[np.generic]) -> np.ndarray:
    """The int32 or float64 array at an address. Compiled code gets it in place, read-only.

    Python gets a copy that it may keep, in 64 bits: NumPy indexes faster so, and Numba does its sums so.
    """
    size, wide = _WIDENED[dtype]
    return (
        np.frombuffer(ctypes.string_at(address, length * size), dtype).astype(wide)
        if length
        else np.empty(0, wide)
    )


def view(address: int, length: int, dtype: type[np.generic]) -> np.ndarray:
    """The writable array at an address."""
    if not length:
        return np.empty(0, dtype)
    memory = (ctypes.c_char * (length * np.dtype(dtype).itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype)


def _compile_in_place(function: Function, readonly: bool) -> None:
    @type_callable(function)
    def result(context: object) -> Function:
        return lambda address, length, dtype: types.Array(dtype.dtype, 1, "C", readonly=readonly)

    @lower_builtin(function, types.int64, types.int64, types.NumberClass)
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        kind = signature.return_type
        array, size = context.make_array(kind)(context, builder), cgutils.intp_t(kind.dtype.bitwidth // 8)
        data = builder.inttoptr(args[0], array.data.type)
        context.populate_array(array, data=data, shape=[args[1]], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()


_compile_in_place(read, readonly=True)
_compile_in_place(view, readonly=False)


@intrinsic
def _call_machine_code(
    typing_context: object, function: types.Type, subject: types.Type, words: types.UniTuple
) -> object:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        return call_by_address(context, builder, types.int64(*signature.args[1:]), args[0], args[1:])

    return (types.int64(function, subject, words), generate) if words.dtype == types.int64 else None


@intrinsic
def _call_python(typing_context: object, subject: types.Type, words: types.UniTuple) -> object:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        boxed = python.tuple_pack(
            numbers := list(map(python.long_from_longlong, cgutils.unpack_tuple(builder, args[1])))
        )
        answer = python.call(builder.inttoptr(args[0], python.pyobj), boxed)
        for value in (*numbers, boxed):
            python.decref(value)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, answer)):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)  # the exception stays set until the loop returns to Python
        result = python.long_as_longlong(answer)
        python.decref(answer)
        python.gil_release(gil)
        return result

    return types.int64(subject, words), generate
