"""Moves on single cells of the table: those that are missing, and those that hold a glitch."""

from math import log, log1p, pi, sqrt

import numpy as np
from numpy.typing import NDArray

from stretto.models.compiled import compiled
from stretto.models.graph import Floats
from stretto.models.values import ValueData

from .residuals import Residuals, move_level, quadratic_form, solve_banded

_SUSPECT = 3.0  # A glitch is always proposed so many standard deviations from what is expected.
_RARELY = 0.01  # Elsewhere it is proposed with this probability.


@compiled()
def draw_missing(residuals: Residuals, j: int, gaps: NDArray, normal: NDArray) -> NDArray:
    """Sample all the missing cells of process j together, by a Gibbs update.

    Their conditional is Normal, with the rows `gaps` of the level's banded precision, so a long gap
    mixes at once. `normal` holds a standard Normal draw for each. Returns how far each moved.
    """
    band, gradient = quadratic_form(residuals, j)
    own, right = np.zeros((len(band), gaps.size)), np.empty(gaps.size)
    for a, t in enumerate(gaps):
        right[a] = -gradient[t]
        for b in range(a, min(a + len(band), gaps.size)):
            if gaps[b] - t < len(band):
                own[b - a, a] = band[gaps[b] - t, t]
    moved, change = solve_banded(own, right, normal)[0], np.zeros(gradient.size)
    for a, t in enumerate(gaps):
        change[t] = moved[a]
    move_level(residuals, j, change)
    return moved


def log_density_of_gaps(data: ValueData, errors: Floats, at_once: Floats, noise: Floats) -> Floats:
    """By row, that of its missing cells given its measured ones and the rows before.

    It holds for Normal errors, which are given by row and process, over their standard deviations.
    """
    missing, whole = np.isnan(data.scores), data.age >= data.own_lags
    result = -np.sum(missing * (np.log(2 * np.pi) + errors**2 * ~whole[:, None]), axis=1) / 2
    moves = (np.eye(noise.size) - at_once) / np.sqrt(noise)
    precision, sizes = moves @ moves.T, missing.sum(axis=1) * whole
    for size in np.unique(sizes[sizes > 0]):
        rows = np.flatnonzero(sizes == size)
        cells = np.nonzero(missing[rows])[1].reshape(-1, size)
        gradient = np.take_along_axis(errors[rows] @ moves.T, cells, axis=1)[:, :, None]
        own = precision[cells[:, :, None], cells[:, None]]
        squares = np.sum(gradient * np.linalg.solve(own, gradient), axis=(1, 2))
        result[rows] += (np.linalg.slogdet(own)[1] - squares) / 2
    return result


@compiled(error_model="numpy")
def update_glitches(
    residuals: Residuals,
    glitch: NDArray,
    allowed: NDArray,
    prior: NDArray,
    nu: NDArray,
    variance: NDArray,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """Sample the glitch of every `allowed` cell in place, with Student's weights summed out.

    A cell without one proposes a birth: surely if it is far from what its neighbours in time
    suggest, and otherwise seldom. Its size is Cauchy, about that distance. A cell with one proposes
    a death or a new size, each half the time. The acceptance ratio is that of the posteriors, times
    that of the reverse to the forward proposal, as in any reversible jump.

    `glitch` and the errors' `variance` are by process and row, and `prior` holds each process's
    probability and scale. Returns the numbers of tries and acceptances.
    """
    level, errors, _, filter, carried, sd, age = residuals
    lags, rows, tries, accepted = len(filter), age.size, 0, 0
    for j in range(len(level)):
        scale, log_odds = prior[1, j], log(prior[0, j]) - log1p(-prior[0, j])
        for t in range(rows):
            if not allowed[j, t]:
                continue
            # How this cell enters its own x and the next one, and its density as a first row.
            now = 1.0 if age[t] or not carried[j] else 0.0
            then = -carried[j] if t + 1 < rows and age[t + 1] else 0.0
            old, reach = glitch[j, t], min(lags + 1, rows - t)
            curvature = first = (age[t] < lags - 1) / sd[j] ** 2
            slope = first * (level[j, t] + old)
            for lag in range(reach):
                if age[t + lag] >= lags - 1:
                    h = _response(filter, j, j, lag, now, then)
                    slope += h * (errors[j, t + lag] + h * old) / variance[j, t + lag]
                    curvature += h * h / variance[j, t + lag]
            birth = 1.0 if slope**2 > _SUSPECT**2 * curvature else _RARELY
            if old == 0 and rng.random() >= birth:
                continue

            centre, width = slope / curvature, 1 / sqrt(curvature)
            dies = old != 0 and rng.random() < 0.5
            new = 0.0 if dies else centre + width * np.tan(pi * rng.random())
            ratio = 0.0
            for sign, size in ((1.0, new), (-1.0, old)):
                if size == 0:
                    ratio += sign * log(2 * birth)
                else:
                    odds = log_odds + _log_cauchy(size, scale) - _log_cauchy(size - centre, width)
                    ratio += sign * odds
            change = old - new
            ratio -= first * change * (level[j, t] + change / 2)
            for k in range(len(level)):
                for lag in range(reach):
                    h = _response(filter, j, k, lag, now, then)
                    if h != 0 and age[t + lag] >= lags - 1:
                        before, spread = errors[k, t + lag], nu[k] * variance[k, t + lag]
                        after = before + h * change
                        ratio -= (nu[k] + 1) / 2 * log((spread + after**2) / (spread + before**2))
            tries += 1
            if rng.standard_exponential() > -ratio:
                glitch[j, t], accepted = new, accepted + 1
                level[j, t] += change
                for k in range(len(level)):
                    for lag in range(reach):
                        if age[t + lag] >= lags - 1:
                            errors[k, t + lag] += _response(filter, j, k, lag, now, then) * change
    return tries, accepted


@compiled(inline="always")
def _response(filter: NDArray, j: int, k: int, lag: int, now: float, then: float) -> float:
    """How far a cell of process j moves the error of process k, `lag` rows later."""
    direct = now * filter[lag, j, k] if lag < len(filter) else 0.0
    return direct + then * filter[lag - 1, j, k] if lag else direct


@compiled(error_model="numpy")
def _log_cauchy(x: float, scale: float) -> float:
    return log(scale / (pi * (scale**2 + x**2)))
