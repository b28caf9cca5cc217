"""Numba kernels for the cluster process. They know only plain arrays."""
