"""The rising factorial, which integrating out a Gamma or a Dirichlet leaves behind."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

HUGE = 1e7  # Past it, Stirling's series is nearer than the rounded difference of two gammaln.


def log_rising(base: NDArray | float, n: NDArray | np.integer | int) -> NDArray:
    """log of base (base + 1) ... (base + n - 1)."""
    direct = gammaln(base + n) - gammaln(base)
    if not np.any(huge := np.greater(base, HUGE)):
        return direct
    base = np.maximum(base, HUGE)
    return np.where(huge, (base + n - 0.5) * np.log1p(n / base) + n * (np.log(base) - 1), direct)
