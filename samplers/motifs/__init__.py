"""Sampling the motif model."""

from .chain import OutOfSlots
from .collapsed import CollapsedStep

from .clusters.step import ClusterStep  # isort: skip
from .moves import DEFAULT_MOVES, PRINTED_MOVES
from .step import MotifStep

__all__ = [
    "DEFAULT_MOVES",
    "PRINTED_MOVES",
    "ClusterStep",
    "CollapsedStep",
    "MotifStep",
    "OutOfSlots",
]
