"""PyMC step methods and, below them, Numba kernels on plain arrays."""

from .guard import UnsupportedEdit
from .influence.step import InfluenceStep
from .motifs import MotifStep
from .rates.step import RateStep
from .values.step import ValueStep

__all__ = ["InfluenceStep", "MotifStep", "RateStep", "UnsupportedEdit", "ValueStep"]
