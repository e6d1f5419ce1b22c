"""Runs compiled code on a CUDA card, with a thread for each of many states."""

import numpy as np

vars(np).setdefault("row_stack", np.vstack)  # NumPy 2.5 removed it, and numba-cuda 0.30 fails without it
