"""Whether a Hawkes process is subcritical, so that every cascade of events dies out.

Entry [i, j] of the branching matrix is the number of j's events that one of i's sets off directly.
The process is subcritical if that matrix's spectral radius is under 1.
"""

import numpy as np

from ..graph import Floats
from .streams import Streams


def is_subcritical(streams: Streams, weight: Floats) -> bool:
    """For the weights by source, target and window. Only then are all cascades' sizes positive."""
    branching = weight @ streams.fan_out
    if not branching.diagonal().max() < 1:
        return False
    return bool(np.all(cascades(streams, weight).sum(axis=1) > 0))


def cascades(streams: Streams, weight: Floats) -> Floats:
    """By source and target, the events that one event leads to in all generations, itself too."""
    return np.linalg.inv(np.eye(len(weight)) - weight @ streams.fan_out)
