"""The prior of a motif's stretches: a Normal on the steps, with their mean log held near 0."""

from math import cos, exp, log, pi, sqrt

from ..core.kernels import Random, called, inner, kernel, log_uniform
from .arrays import Arrays, Floats, Motifs, Shapes

PERIOD = 8.0  # of the quadrature, in standard deviations of the sum
SIDE_LOBE = 0.25  # How far the characteristic function may rise again after a zero.
FREE = 1e9  # A greater slack holds nothing.


@inner
def step_log_weight(shapes: Shapes, s: int, spread: float) -> float:
    return -0.5 * (shapes.log_stretch[s] / spread) ** 2


@called
def accumulate_steps(shapes: Shapes, motifs: Motifs, k: int) -> float:
    """Fill `stretch_before`. Returns the sum of the weights."""
    before, n = motifs.stretch_before[k], shapes.stretch.size
    for s in range(n):
        before[s + 1] = before[s] + exp(step_log_weight(shapes, s, motifs.spread[k]))
    total = before[n]
    for s in range(n):
        before[s + 1] /= total
    return total


@called
def sum_logs(arrays: Arrays, sums: Floats) -> None:
    """By slot, of its occurrences' stretches."""
    occurrences = arrays.occurrences
    for k in range(arrays.motifs.occupancy.size):
        sums[k] = 0.0
    for o in range(occurrences.n[0]):
        sums[occurrences.kind[o]] += arrays.shapes.log_stretch[occurrences.form[o]]


@inner
def _leeway(shapes: Shapes, n: int) -> float:
    """Of the sum of n logs."""
    return shapes.log_stretch[1] - shapes.log_stretch[0] + n * shapes.slack


@called
def pull(shapes: Shapes, logs: float, n: int, change: float, more: int) -> float:
    """The gain in log prior if a motif of n occurrences gets `more`, and its sum changes."""
    if shapes.slack > FREE:
        return 0.0
    before, after = logs / _leeway(shapes, n), (logs + change) / _leeway(shapes, n + more)
    return (before**2 - after**2) / 2


@called
def log_normaliser(shapes: Shapes, motifs: Motifs, k: int, n: int) -> float:
    """log E exp(-(sum / leeway)² / 2) of n free stretches, from their characteristic function."""
    if n == 0 or shapes.slack > FREE:
        return 0.0
    before, leeway = motifs.stretch_before[k], _leeway(shapes, n)
    variance = leeway**2
    for s in range(shapes.stretch.size):
        variance += n * (before[s + 1] - before[s]) * shapes.log_stretch[s] ** 2
    spacing = 2 * pi / (PERIOD * sqrt(variance))
    t, total, envelope = 0.0, 0.5, 1.0
    while envelope > 1e-10:
        t, one = t + spacing, 0.0
        for s in range(shapes.stretch.size):
            one += (before[s + 1] - before[s]) * cos(t * shapes.log_stretch[s])
        damping = exp(-0.5 * (t * leeway) ** 2)
        total, envelope = total + one**n * damping, max(abs(one), SIDE_LOBE) ** n * damping
    return log(total * spacing * leeway * sqrt(2 / pi))


@called
def admits(shapes: Shapes, motifs: Motifs, k: int, n: int, new_n: int, random: Random) -> bool:
    """The normaliser's part of a Metropolis test. It is dear and near 1, so it is made last."""
    ratio = log_normaliser(shapes, motifs, k, n) - log_normaliser(shapes, motifs, k, new_n)
    return log_uniform(random) <= ratio


@kernel
def log_anchor(arrays: Arrays) -> float:
    """What holding the sums adds to the log density of free stretches."""
    shapes, motifs, sums, total = arrays.shapes, arrays.motifs, arrays.rates.scratch, 0.0
    sum_logs(arrays, sums)
    for k in range(motifs.occupancy.size):
        n = motifs.occupancy[k]
        total += pull(shapes, 0.0, n, sums[k], 0) - log_normaliser(shapes, motifs, k, n)
    return total
