"""Memory for state that outgrows the processor's caches."""

import numpy as np

_CACHE_LINE = 64
_HUGE_PAGE = 2 << 20


def aligned_zeros(count: int, dtype: np.dtype) -> np.ndarray:
    """Records that do not straddle cache lines, on huge pages where they are many."""
    size = count * dtype.itemsize
    boundary = _HUGE_PAGE if size > _HUGE_PAGE // 2 else _CACHE_LINE
    block = np.zeros(size + 2 * boundary, np.uint8)
    start = -block.ctypes.data % boundary
    return block[start : start + size].view(dtype)
