"""Sampling the motif model."""

from .chain import OutOfSlots
from .moves import DEFAULT_MOVES, PRINTED_MOVES
from .step import MotifStep

__all__ = ["DEFAULT_MOVES", "PRINTED_MOVES", "MotifStep", "OutOfSlots"]
