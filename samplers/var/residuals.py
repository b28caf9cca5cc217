"""The errors of the autoregression, as a function of one process's level.

A level is a score less its baseline and its glitch. Given the coefficients, every error is linear
in it. Given the weights behind Student's t too, its log density is quadratic with a banded matrix.
The moves on baselines, glitches and missing cells all work with that.
"""

from math import log, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from stretto.models.compiled import compiled
from stretto.models.graph import Floats


class Residuals(NamedTuple):
    """Arrays by process and row, which the moves keep current as they go.

    Args:
        level: The score less its baseline and its glitch.
        errors: Of the autoregression. They are 0 in the rows with no whole past.
        precision: Of each error, given its weight. It is 0 in those rows too.
        filter: By lag, source and target, what the source's x adds to the target's error.
        carried: For each process, the share of its last level that x leaves out, or 0.
        sd: For each process, that of its level in the rows with no whole past.
        age: For each row, how many of its stretch come before it.
    """

    level: NDArray
    errors: NDArray
    precision: NDArray
    filter: NDArray
    carried: NDArray
    sd: NDArray
    age: NDArray


def log_student(squares: Floats, nu: Any) -> Floats:
    """The log density of Student's t with a scale of 1, given the squares of its values."""
    constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * nu) / 2
    return constant - (nu + 1) / 2 * np.log1p(squares / nu)


@compiled(fastmath=True)
def add_scaled(out: NDArray, factor: float, values: NDArray) -> None:
    """out += factor · values, as far as the shorter of them goes."""
    for t in range(min(out.size, values.size)):
        out[t] += factor * values[t]


@compiled(fastmath=True)
def dot(one: NDArray, other: NDArray) -> float:
    """The inner product, as far as the shorter of them goes."""
    total = 0.0
    for t in range(min(one.size, other.size)):
        total += one[t] * other[t]
    return total


@compiled(fastmath=True)
def add_product(out: NDArray, factor: float, one: NDArray, other: NDArray) -> None:
    """out += factor · one · other, as far as the shortest of them goes."""
    for t in range(min(out.size, one.size, other.size)):
        out[t] += factor * one[t] * other[t]


@compiled(error_model="numpy")
def quadratic_form(residuals: Residuals, j: int) -> tuple[NDArray, NDArray]:
    """The Hessian and the gradient of minus the log density, in process j's level.

    The Hessian is a band: its entry for rows t and t + d is at [d, t].
    """
    level, errors, precision, filter, carried, sd, age = residuals
    lags, rows = len(filter), age.size
    band, gradient = np.zeros((lags + 2, rows + 1)), np.zeros(rows + 1)
    for k in range(len(level)):
        for lag in range(lags):
            weight = filter[lag, j, k]
            if weight != 0:
                add_product(gradient, weight, precision[k, lag:], errors[k, lag:])
                for nearer in range(lag + 1):
                    other = filter[nearer, j, k]
                    if other != 0:
                        add_scaled(band[lag - nearer], weight * other, precision[k, lag:])
    if carried[j]:  # So far they are in the steps, of which a stretch's first is fixed at 0.
        for t in range(rows):
            if age[t] == 0:
                band[:, t] = gradient[t] = 0.0
        steps = band.copy()
        for d in range(lags + 1):
            add_scaled(band[d], carried[j] ** 2, steps[d, 1:])
            add_scaled(band[d], -carried[j], steps[d + 1])
            add_scaled(band[d], -carried[j], steps[abs(d - 1), min(d, 1) :])
        add_scaled(gradient, -carried[j], gradient[1:].copy())
    for t in range(rows):
        if age[t] < lags - 1:
            band[0, t] += sd[j] ** -2
            gradient[t] += level[j, t] * sd[j] ** -2
    return band[: lags + (carried[j] != 0)], gradient[:rows]


@compiled()
def move_level(residuals: Residuals, j: int, change: NDArray) -> None:
    """Add `change` to process j's level, and bring the errors up to date."""
    level, errors, _, filter, carried, _, age = residuals
    add_scaled(level[j], 1.0, change)
    x, whole = change.copy(), np.empty(age.size)
    for t in range(age.size):
        whole[t] = age[t] >= len(filter) - 1
        if carried[j]:
            x[t] = change[t] - carried[j] * change[t - 1] if age[t] else 0.0
    for k in range(len(level)):
        for lag in range(len(filter)):
            if filter[lag, j, k] != 0:
                add_product(errors[k, lag:], filter[lag, j, k], x, whole[lag:])


@compiled(error_model="numpy", fastmath=True)
def energy(residuals: Residuals) -> float:
    """Minus the log density given the weights, but for a constant."""
    level, errors, precision, filter, _, sd, age = residuals
    total = 0.0
    for j in range(len(level)):
        for t in range(age.size):
            first = (age[t] < len(filter) - 1) * (level[j, t] / sd[j]) ** 2
            total += precision[j, t] * errors[j, t] ** 2 + first
    return total / 2


@compiled(error_model="numpy")
def solve_banded(band: NDArray, right: NDArray, normal: NDArray) -> tuple[NDArray, float]:
    """A draw from the Normal whose precision is `band` and whose mean is band⁻¹ · right.

    `normal` holds standard Normal draws, or zeros for the mean. The band is overwritten. It also
    returns half its log determinant.
    """
    width, size, x, half = len(band), right.size, right.copy(), 0.0
    for t in range(size):
        band[0, t] = pivot = sqrt(max(band[0, t], 1e-12))
        half, x[t], reach = half + log(pivot), x[t] / pivot, min(width, size - t)
        for d in range(1, reach):
            band[d, t] /= pivot
            x[t + d] -= band[d, t] * x[t]
            for nearer in range(1, d + 1):
                band[d - nearer, t + nearer] -= band[d, t] * band[nearer, t]
    for t in range(size - 1, -1, -1):
        x[t] += normal[t]
        for d in range(1, min(width, size - t)):
            x[t] -= band[d, t] * x[t + d]
        x[t] /= band[0, t]
    return x, half
