"""Smooth minimisation."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from slatelab.stats.threads import one_thread


@one_thread()
def minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
    **options: float,
) -> np.ndarray:
    """L-BFGS on a loss that also returns its gradient."""
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
