"""PyMC step methods and, below them, Numba kernels on plain arrays."""

from .guard import UnsupportedEdit
from .influence.step import InfluenceStep
from .motifs import MotifStep

__all__ = ["InfluenceStep", "MotifStep", "UnsupportedEdit"]
