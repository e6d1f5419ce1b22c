"""The card's memory, and launches on it."""

from collections.abc import Iterable
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from slatelab.engine.cuda.stack import Stack
from slatelab.engine.cuda.threads import config, kernel_for
from slatelab.engine.marks import Function

THREADS_PER_BLOCK = 32  # one warp, so that even a small batch spreads over the whole card

config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # many launches fill the card together

_launching = Lock()  # a first launch compiles


class Launch(NamedTuple):
    kernel: Any
    rows: Any  # on the card
    lanes: int
    stream: Any


def is_present() -> bool:
    return cuda.is_available()


def free_bytes() -> float:
    context = cuda.current_context()
    if not config.ENABLE_CUDASIM:
        context.deallocations.clear()  # Numba frees memory lazily
    return context.get_memory_info().free


class Block:
    """A layout's memory on the card. Blocks have their own streams, so threads can use several at once."""

    def __init__(self, scratch: int, image: np.ndarray) -> None:
        """So many bytes of scratch, and then the image."""
        self._stream = cuda.stream()
        self._memory = cuda.device_array(scratch + len(image), np.uint8, stream=self._stream)
        self._memory[scratch:].copy_to_device(image, stream=self._stream)
        self._stream.synchronize()

    def fetch(self, stretch: slice) -> np.ndarray:
        image = self._memory[stretch].copy_to_host(stream=self._stream)
        self._stream.synchronize()
        return image

    def prepare(self, work: Function, stack: Stack, lanes: int = 1) -> Launch:
        stream = cuda.stream()
        rows = cuda.to_device(stack.rows, stream=stream)
        stream.synchronize()
        with _launching:
            return Launch(kernel_for(work, stack.form), rows, lanes, stream)

    def run(self, launches: Iterable[Launch], until: int) -> None:
        """Run these side by side, and wait for them all."""
        streams = []
        with _launching:
            for kernel, rows, lanes, stream in launches:
                blocks = -(-len(rows) * lanes // THREADS_PER_BLOCK)
                kernel[blocks, THREADS_PER_BLOCK, stream](self._memory, rows, lanes, until)
                streams.append(stream)
        for stream in streams:
            stream.synchronize()
