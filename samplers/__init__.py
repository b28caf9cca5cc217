"""PyMC step methods and, below them, Numba kernels on plain arrays."""
