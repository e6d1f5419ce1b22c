"""Machine code that reads values from rows of words, writes them there, and calls a part by its address."""

from itertools import count
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, register_model

from slatelab.engine.forms import ArrayForm, Form, PartForm, TupleForm, signature_of
from slatelab.engine.marks import Function

FRAME = 40  # words for a hook's arguments; as many follow for its result
ENTRY = types.none(types.int64, types.int64)  # a hook's machine code takes the addresses of a row and a frame
_WORD = ir.IntType(64)


class PartType(types.Type):
    def __init__(self, hooks: tuple[str, ...]) -> None:
        self.hooks = hooks
        super().__init__(f"Part({' '.join(hooks)})")


register_model(PartType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD))


def type_of(form: Form) -> Any:
    if isinstance(form, TupleForm):
        return types.BaseTuple.from_types([type_of(part) for part in form.parts], form.kind)
    if isinstance(form, ArrayForm):
        return types.Array(numba.from_dtype(_aligned(form.dtype)), form.ndim, "C" if form.contiguous else "A")
    if isinstance(form, PartForm):
        return PartType(tuple(hook.__name__ for hook in form.hooks))
    return types.none if form is None else numba.from_dtype(form)


def _aligned(dtype: np.dtype) -> np.dtype:
    """The same record, marked as aligned if it is. A card reads any other record byte by byte."""
    marked = np.dtype([(name, dtype[name]) for name in dtype.names], align=True) if dtype.names else dtype
    return marked if marked == dtype else dtype


class Row:
    """The words from a pointer on, one value after another. With a `block`, addresses count from there."""

    def __init__(
        self, context: BaseContext, builder: ir.IRBuilder, start: ir.Value, block: ir.Value = None
    ) -> None:
        self.context, self.builder, self.block = context, builder, block
        self.used = count()
        self.words = (builder.gep(start, [_WORD(index)]) for index in self.used)

    @staticmethod
    def at(context: BaseContext, builder: ir.IRBuilder, address: ir.Value, skipped: int = 0) -> "Row":
        return Row(
            context, builder, builder.gep(builder.inttoptr(address, _WORD.as_pointer()), [_WORD(skipped)])
        )

    def read(self, kind: Any) -> ir.Value:
        context, builder = self.context, self.builder
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [self.read(part) for part in kind.types])
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder)
            data = (
                self._load(cgutils.voidptr_t)
                if self.block is None
                else builder.gep(self.block, [self._load(_WORD)])
            )
            shape, strides = ([self._load(_WORD) for _ in range(kind.ndim)] for _ in range(2))
            itemsize = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
            if kind.layout == "C":
                strides[-1] = itemsize  # a constant takes no register
            data = builder.bitcast(data, array.data.type)
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
            )
            return array._getvalue()
        if kind == types.none:
            return context.get_dummy_value()
        return context.data_model_manager[kind].from_data(builder, self._load(context.get_data_type(kind)))

    def write(self, value: ir.Value, given: Any, kind: Any) -> None:
        """`given` is the value's type, and `kind` the one that it will be read as."""
        context, builder = self.context, self.builder
        if isinstance(kind, types.BaseTuple):
            for part in zip(cgutils.unpack_tuple(builder, value), given.types, kind.types, strict=True):
                self.write(*part)
        elif isinstance(kind, types.Array):
            if (given.dtype, given.ndim, given.layout) != (kind.dtype, 1, "C"):
                raise TypeError(f"a hook was given {given} in place of {kind}")
            array = context.make_array(given)(context, builder, value)
            self._store(array.data)
            self._store(array.nitems)
            next(self.words)
        elif kind != types.none:
            self._store(
                context.data_model_manager[kind].as_data(builder, context.cast(builder, value, given, kind))
            )

    def _load(self, kind: ir.Type) -> ir.Value:
        return self.builder.load(self.builder.bitcast(next(self.words), kind.as_pointer()))

    def _store(self, value: ir.Value) -> None:
        self.builder.store(value, self.builder.bitcast(next(self.words), value.type.as_pointer()))


def reader(form: Form) -> Function:
    """Compiled code's way to read a value of this form from an address."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        return Row.at(context, builder, args[0]).read(signature.return_type)

    return intrinsic(lambda typing_context, address: (type_of(form)(address), generate))


def result_writer(form: Form) -> Function:
    """Compiled code's way to leave a hook's result in its frame."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> None:
        Row.at(context, builder, args[0], FRAME).write(args[1], signature.args[1], type_of(form))

    return intrinsic(lambda typing_context, frame, result: (types.none(frame, result), generate))


def call_by_address(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: Signature,
    function: ir.Value,
    args: list[ir.Value],
) -> ir.Value:
    """Calls what Numba compiled with this signature. Its exceptions come through."""
    convention, result, kinds = context.call_conv, signature.return_type, signature.args
    callee = builder.inttoptr(function, convention.get_function_type(result, kinds).as_pointer())
    status, value = convention.call_function(builder, callee, result, kinds, args)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value


def caller(hook: Function) -> Function:
    """What stands in for a hook's body where its first argument is a part."""
    arguments, result = map(type_of, signature_of(hook))

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        with builder.goto_entry_block():  # unlike Numba's helper, this does not fill it with zeros
            frame = builder.ptrtoint(builder.alloca(_WORD, 2 * FRAME), _WORD)
        table = Row.at(context, builder, args[0], 2 * signature.args[0].hooks.index(hook.__name__))
        function, row = table.read(types.int64), table.read(types.int64)
        Row.at(context, builder, frame, FRAME).write(_WORD(0), types.int64, types.int64)
        with builder.if_then(builder.icmp_signed("!=", function, _WORD(0))):
            (given := Row.at(context, builder, frame)).write(args[1], signature.args[1], arguments)
            assert next(given.used) <= FRAME, f"the arguments of {hook.__name__} outgrow the frame"
            call_by_address(context, builder, ENTRY, function, [row, frame])
        return Row.at(context, builder, frame, FRAME).read(result)

    call = intrinsic(lambda typing_context, part, values: (result(part, values), generate))
    return lambda part, *values: call(part, values)


@intrinsic
def enter(typing_context: object, function: Any, row: Any, frame: Any) -> tuple[Signature, Function]:
    """Calls a hook's machine code on a frame that is already written."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> None:
        call_by_address(context, builder, ENTRY, args[0], args[1:])

    return types.none(function, row, frame), generate


@intrinsic
def prefetch(typing_context: object, array: types.Array, index: types.Type) -> tuple[Signature, Function]:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> None:
        parts = context.make_array(array)(context, builder, args[0])
        start, stride = (
            builder.bitcast(parts.data, cgutils.voidptr_t),
            builder.extract_value(parts.strides, 0),
        )
        address = builder.gep(start, [builder.mul(args[1], stride)])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, into every cache

    return types.none(array, types.intp), generate
