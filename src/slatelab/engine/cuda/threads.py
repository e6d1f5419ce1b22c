"""What a thread of the card does: it takes its own state out of a stack, and calls compiled code on it."""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import cuda
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from slatelab.engine.compiler import register_kernels
from slatelab.engine.cuda.stack import unstack
from slatelab.engine.forms import Form
from slatelab.engine.marks import Function
from slatelab.engine.words import Row, type_of

config: Any = cuda.config


@cache
def kernel_for(work: Function, form: Form) -> Any:
    """A kernel that calls `work(state, until, lane)` in so many lanes for each row of a stack.

    Its first launch compiles it.
    """
    register_kernels("generic")
    take = _take_in_simulator(form) if config.ENABLE_CUDASIM else _take_on_card(form)

    def each_thread(block: np.ndarray, rows: np.ndarray, lanes: int, until: int) -> None:
        thread = cuda.grid(1)
        if thread < len(rows) * lanes:
            work(take(block, rows[thread // lanes]), until, thread % lanes)

    return cuda.jit(each_thread)


def _take_in_simulator(form: Form) -> Function:
    return lambda block, row: unstack(form, np.asarray(block), iter(np.asarray(row)))


def _take_on_card(form: Form) -> Function:
    """`unstack`, as machine code."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        block, row = (context.make_array(signature.args[i])(context, builder, args[i]).data for i in (0, 1))
        return Row(context, builder, row, block).read(signature.return_type)

    return intrinsic(lambda typing_context, block, row: (type_of(form)(block, row), generate))
