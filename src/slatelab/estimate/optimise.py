"""Smooth minimisation."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController


def minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
    **options: float,
) -> np.ndarray:
    """L-BFGS on a loss that also returns its gradient. Its matrices are tiny, and threads only slow it."""
    with _pools().limit(limits=1, user_api="blas"):
        return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


_pools = cache(ThreadpoolController)
