"""Memory for state that outgrows the processor's caches."""

import numpy as np

from slatelab.engine.kernels import kernel
from slatelab.engine.marks import prefetch

_CACHE_LINE = 64
_MOST_LINES = 48
_HUGE_PAGE = 2 << 20


def aligned_zeros(count: int, dtype: np.dtype) -> np.ndarray:
    """Records that do not straddle cache lines, on huge pages where they are many."""
    size = count * dtype.itemsize
    boundary = _HUGE_PAGE if size > _HUGE_PAGE // 2 else _CACHE_LINE
    block = np.zeros(size + 2 * boundary, np.uint8)
    start = -block.ctypes.data % boundary
    return block[start : start + size].view(dtype)


@kernel
def prefetch_stretch(array: np.ndarray, first: int, end: int) -> None:
    """Starts loading `array[first:end]`, unless that is long."""
    stride = array.strides[0]
    if 0 < (end - first) * stride <= _MOST_LINES * _CACHE_LINE:
        index, step = first, max(int(_CACHE_LINE / stride), 1)
        while index < end:
            prefetch(array, index)
            index += step
        prefetch(array, end - 1)
