"""Numba kernels for the collapsed motif model. They know only plain arrays."""
