"""Pieces of the collapsed density, on plain arrays."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln


def log_rising(base: NDArray | float, n: NDArray | np.integer | int) -> NDArray:
    """log of base (base + 1) ... (base + n - 1)."""
    return gammaln(base + n) - gammaln(base)
