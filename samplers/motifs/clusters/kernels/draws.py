"""Random numbers and searches inside a kernel."""

from math import cos, log, log1p, pi, sqrt
from typing import Any

from numba import njit

from ...kernels.arrays import index, inner, uniform

# Compiled once and called, where inlining would multiply the time to compile.
called = njit(_nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@inner
def below(n: int, random: Any) -> int:
    return int(uniform(random) * n)


@inner
def log_uniform(random: Any) -> float:
    return log1p(-uniform(random))


@called
def normal(random: Any) -> float:
    return sqrt(-2 * log_uniform(random)) * cos(2 * pi * uniform(random))


@called
def gamma(shape: float, random: Any) -> float:
    """Marsaglia and Tsang (2000)."""
    d = shape + (shape < 1) - 1 / 3
    while True:
        x = normal(random)
        v = (1 + x / sqrt(9 * d)) ** 3
        if v > 0 and log_uniform(random) < x * x / 2 + d - d * v + d * log(v):
            return d * v if shape >= 1 else d * v * (1 - uniform(random)) ** (1 / shape)


@called
def first_at(values: Any, low: int, high: int, bound: Any) -> int:
    """The first place from `low` whose value is at least `bound`, or else `high`."""
    left = high - low
    while left > 1:  # It adds truth values, since a branch could not be predicted.
        half = left >> 1
        low += half * (values[index(low + half - 1)] < bound)
        left -= half
    return low + (left > 0 and values[index(low)] < bound)


@inner
def holding(before: Any, mass: float) -> int:
    """Which item holds this point of a running sum that begins with 0."""
    return first_at(before, 1, before.size - 1, mass) - 1


@inner
def draw_from(before: Any, random: Any) -> int:
    return holding(before, (1 - uniform(random)) * before[before.size - 1])
