"""Ready shapes for η over the lags of a motif."""

import numpy as np
from numpy.typing import NDArray


def early_lags(length: int, last: float = 0.1) -> NDArray[np.float64]:
    """Weights with mean 1 that favour activity right after the start.

    They decay geometrically, so that the last lag weighs `last` times the first.
    """
    weights = np.geomspace(1.0, last, length)
    return weights / weights.mean()
