"""A stand-in for a card. It compiles each kernel for an H100, and then runs the same LLVM code on the CPU.

Numba's simulator never compiles for CUDA. This checks what it cannot: numba-cuda's own typing and
lowering, and the machine code that takes a state out of a stack.
"""

import ctypes
import re
from ctypes.util import find_library
from functools import cache
from types import SimpleNamespace

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import cuda

from slatelab.engine.cuda import card, threads

H100 = SimpleNamespace(compute_capability=(9, 0))
SIGNATURE = numba.uint8[::1], numba.int64[:, ::1], numba.int64, numba.int64

# What the card provides: a thread's position, and the functions of libdevice that C's library lacks.
_REGISTER = r"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x"
_RUNTIME = """
@tid = global i32 0
@ctaid = global i32 0
@ntid = global i32 0
""" + "".join(
    f"define i32 @read_{name}() {{ %value = load i32, ptr @{name}  ret i32 %value }}\n"
    for name in ("tid", "ctaid", "ntid")
)


class Memory(np.ndarray):
    def copy_to_device(self, image, stream):
        self[:] = image

    def copy_to_host(self, stream):
        return np.array(self)


class Kernel:
    def __init__(self, dispatcher):
        compiled = cuda.dispatcher._Kernel(dispatcher.py_func, SIGNATURE, **dispatcher.targetoptions)
        self.ptx, self.cubin = compiled.inspect_asm(None), bytes(compiled.library.get_cubin().code)
        self.engine = _for_this_cpu(compiled.library.llvm_strs)
        address = self.engine.get_function_address(compiled.entry_name)
        self.function = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 18)(address)

    def __getitem__(self, shape):
        blocks, size, _ = shape
        tid, ctaid, ntid = (
            ctypes.c_int32.from_address(self.engine.get_global_value_address(name))
            for name in ("tid", "ctaid", "ntid")
        )

        def launch(block, rows, lanes, until):
            for thread in reversed(range(blocks * size)):
                ntid.value, (ctaid.value, tid.value) = size, divmod(thread, size)
                self.function(*_fields(block), *_fields(rows), lanes, until)

        return launch


@cache
def kernel_for(work, form):
    return Kernel(threads.kernel_for(work, form))


def install(monkeypatch):
    """Returns the list to which every kernel that is asked for will be added."""
    kernels = []
    driver = SimpleNamespace(
        is_available=lambda: True,
        stream=lambda: SimpleNamespace(synchronize=lambda: None),
        to_device=lambda array, stream: array.copy(),
        device_array=lambda size, dtype, stream: np.full(size, 0xF7, dtype).view(Memory),  # never cleared
    )
    monkeypatch.setattr(card, "cuda", driver)
    monkeypatch.setattr(card, "free_bytes", lambda: 80e9)
    monkeypatch.setattr(card, "kernel_for", lambda *job: kernels.append(kernel_for(*job)) or kernels[-1])
    monkeypatch.setattr(cuda, "get_current_device", lambda: H100)
    monkeypatch.setattr(cuda.dispatcher, "get_current_device", lambda: H100)
    monkeypatch.setattr(cuda.cudadrv.devices, "get_context", lambda: SimpleNamespace(device=H100))
    return kernels


def _fields(array):
    return 0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides


def _for_this_cpu(sources):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine, whole = (
        llvm.Target.from_default_triple().create_target_machine(opt=0),
        llvm.parse_assembly(_RUNTIME),
    )
    for source in sources:
        source = re.sub(r"^(target |!nvvm|@\"?llvm\.used).*$", "", source, flags=re.MULTILINE)
        whole.link_in(
            llvm.parse_assembly(re.sub(_REGISTER, r"read_\1", source).replace("linkonce_odr", "weak_odr"))
        )
    mathematics = ctypes.CDLL(find_library("m"))
    for function in whole.functions:
        if function.is_declaration and not function.name.startswith("llvm."):
            address = getattr(mathematics, function.name.removeprefix("__nv_").replace("isnand", "isnan"))
            llvm.add_symbol(function.name, ctypes.cast(address, ctypes.c_void_p).value)
    engine = llvm.create_mcjit_compiler(whole, machine)
    engine.finalize_object()
    return engine
