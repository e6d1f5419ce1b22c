"""Compiles an ordinary class. Its attributes become a struct's fields, and every index is checked."""

import ctypes
import inspect
import keyword
import warnings
from itertools import count
from typing import NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import Signature as Typing
from numba.experimental import structref
from numba.extending import intrinsic, lower_getattr, overload, overload_method

from slatelab.engine.callback import Callback, view
from slatelab.engine.compiler import register_kernels
from slatelab.engine.marks import Function
from slatelab.plugins.contract import Signature
from slatelab.plugins.frames import READERS, Frame
from slatelab.plugins.subset import OPTIONS, NotCompilable, Subset, field_type

_FRAME = types.NamedUniTuple(types.int64, len(Frame._fields), Frame)
_ENTRY = types.int64(types.int64, _FRAME)
_RNG = numba.typeof(np.random.default_rng(0))
_SFC64 = np.random.SFC64(0)  # whose functions every keyed generator uses

_serials = count()
_programs: dict[object, "_Program | str"] = {}


class _Program(NamedTuple):
    create: Function  # from the attributes: what owns the struct, and its address
    entries: dict[str, CompileResult]  # by method
    subset: Subset
    constants: str


@global_compiler_lock
def compile_methods(
    instance: object, forms: dict[str, Signature], stamp: str, frozen: bool
) -> dict[str, Callback]:
    """These methods of this instance, as machine code. Raises NotCompilable."""
    subset = Subset(instance)
    kinds = {name: field_type(value) for name, value in subset.attributes.items()}
    fields = {
        name: kind
        for name, kind in kinds.items()
        if kind and name.isidentifier() and not keyword.iskeyword(name)
    }
    key = stamp, tuple(forms), tuple(fields.items())
    if key not in _programs:
        try:
            with warnings.catch_warnings(action="ignore"):
                _programs[key] = _compile(subset, fields, forms)
            subset.audit(frozen)
        except Exception as error:
            _programs[key] = subset.explain(error)
    if isinstance(program := _programs[key], str):
        raise NotCompilable(program)
    if program.subset.constants() != program.constants:
        raise NotCompilable("its methods read a global that changes; keep that value in an attribute")
    owner, subject = program.create(*(subset.attributes[name] for name in fields))
    return {
        name: Callback.to_machine_code(
            entry.library.get_pointer_to_function(entry.fndesc.llvm_func_name), subject, owner
        )
        for name, entry in program.entries.items()
    }


def _compile(subset: Subset, fields: dict[str, types.Type], forms: dict[str, Signature]) -> _Program:
    register_kernels()
    # A type of its own keeps Numba from mistaking this class for another of the same name.
    family = structref.register(type(f"Plugin{next(_serials)}", (types.StructRef,), {}))
    kind = family(list(fields.items()))
    for name, function in subset.methods.items():
        _add_method(family, name, function, subset)
    for name, field in fields.items():
        if isinstance(field, types.Array) and name not in subset.assigned:
            _lend(family, name, field)

    scope = {"kind": kind, "new": structref.new, "hand_over": _hand_over, "at": _struct_at, "answer": _answer}
    scope |= READERS | {"rng": _keyed_generator}
    entries = {}
    for name, form in forms.items():
        result = (
            f"at(kind, subject).{name}({', '.join(f'{parameter}(frame)' for parameter in form.parameters)})"
        )
        body = f"return answer(frame, {result})" if form.answer else f"{result}; return 0"
        exec(f"def entry(subject, frame): {body}", scope)
        entries[name] = numba.njit(_ENTRY, **OPTIONS)(scope["entry"]).overloads[_ENTRY.args]
    values, stores = (
        ", ".join(f"_{name}" for name in fields),
        "".join(f"self.{name} = _{name}; " for name in fields),
    )
    exec(f"def create({values}): self = new(kind); {stores}return hand_over(self)", scope)
    return _Program(
        numba.njit([tuple(fields.values())])(scope["create"]), entries, subset, subset.constants()
    )


def _add_method(family: type, name: str, function: Function, subset: Subset) -> None:
    def choose(self: types.Type, *args: types.Type) -> Function:
        compiled = subset.compiled(function)
        if inspect.isfunction(function):
            return lambda self, *args: compiled(self, *args)
        return lambda self, *args: compiled(*args)

    overload_method(family, name, jit_options={"forceinline": True}, strict=False)(choose)


def _lend(family: type, name: str, field: types.Array) -> None:
    """An array that is never replaced lives as long as the struct, so its references go uncounted."""

    @lower_getattr(family, name)
    def uncounted(
        context: BaseContext, builder: ir.IRBuilder, kind: types.Type, struct: ir.Value
    ) -> ir.Value:
        counted = context.get_getattr(kind, None)(context, builder, kind, struct, name)
        context.nrt.decref(builder, field, counted)
        array = context.make_array(field)(context, builder, counted)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()


def _answer(frame: Frame, result: np.ndarray) -> int:
    raise NotImplementedError


@overload(_answer, jit_options={"forceinline": True}, strict=False)
def _copy_answer(frame: types.Type, result: types.Type) -> Function:
    def copy(frame: Frame, result: np.ndarray) -> int:
        answer = view(frame.answer_at, frame.wanted, np.float64)
        for index in range(min(len(result), len(answer))):
            answer[index] = result[index]
        return len(result)

    is_flat = (
        result.ndim == 1
        if isinstance(result, types.Array)
        else isinstance(result, types.List | types.UniTuple)
    )
    if not (is_flat and isinstance(result.dtype, types.Integer | types.Float | types.Boolean)):
        raise NotCompilable(f"a method returns {result}, which is not a flat array of numbers")
    return copy


@intrinsic
def _hand_over(typing_context: object, struct: types.StructRef) -> tuple[Typing, Function]:
    result = types.Tuple([types.MemInfoPointer(types.voidptr), types.int64])

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Typing, args: list[ir.Value]
    ) -> ir.Value:
        context.nrt.incref(builder, struct, args[0])
        owner = context.make_helper(builder, struct, args[0]).meminfo
        return context.make_tuple(builder, result, [owner, builder.ptrtoint(owner, cgutils.intp_t)])

    return result(struct), generate


@intrinsic
def _struct_at(
    typing_context: object, kind: types.TypeRef, address: types.Integer
) -> tuple[Typing, Function]:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Typing, args: list[ir.Value]
    ) -> ir.Value:
        struct = context.make_helper(builder, signature.return_type)
        struct.meminfo = builder.inttoptr(args[1], struct.meminfo.type)
        context.nrt.incref(builder, signature.return_type, struct._getvalue())
        return struct._getvalue()

    return kind.instance_type(kind, address), generate


@intrinsic
def _keyed_generator(typing_context: object, frame: types.Type) -> tuple[Typing, Function]:
    """NumPy's SFC64 at the frame's seed. Its state is on the caller's stack, so threads share nothing."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Typing, args: list[ir.Value]
    ) -> ir.Value:
        seed = cgutils.unpack_tuple(builder, args[0])[Frame._fields.index("seed_0") :]
        counter, spare_bits = cgutils.intp_t(1), cgutils.intp_t(0)
        state = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, [*seed, counter, spare_bits]))
        generator = context.make_helper(builder, _RNG)
        bits = context.make_helper(builder, numba.typeof(_SFC64))
        bits.state = bits.state_address = builder.ptrtoint(state, cgutils.intp_t)
        for name in ("next_uint64", "next_uint32", "next_double"):
            address = ctypes.cast(getattr(_SFC64.ctypes, name), ctypes.c_void_p).value
            setattr(bits, f"fnptr_{name}", cgutils.intp_t(address))
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()

    return _RNG(frame), generate
