"""Log priors in the form that suits power-scaling (Kallioinen et al. 2024), as ArviZ does it.

Each is less the value that its prior expects. An entry that is not in use then counts 0, as it does
on average, and scaling favours neither more nor fewer of them. A positive variable is taken on the
log scale, where scaling keeps its mean.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma


def centred_log_normal(value: NDArray, mu: Any, sigma: Any) -> NDArray:
    """For each entry of a Normal variable."""
    return (1 - ((value - mu) / sigma) ** 2) / 2


def centred_log_gamma(value: NDArray, shape: Any, scale: Any) -> NDArray:
    """For each entry of a Gamma variable."""
    logs = np.log(np.maximum(value, 1e-300)) - np.log(scale)  # A draw of small shape may underflow.
    return shape * (logs - digamma(shape) + 1) - value / scale
