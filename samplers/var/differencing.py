"""The proposal for a process's baseline, when a move changes whether the process is integrated.

What looks like a random walk may be a stationary series about a smooth drift. The two accounts need
different baselines, so a move between them must propose the baseline's sizes too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtrs
from scipy.special import gammaln

from stretto.models.graph import Floats

_ROUNDS = 2  # of least squares, for the coefficients and for the sizes in turn
_PERSISTENCE = 0.98  # They start from this, since the move matters only for slow series.
_NU = 6.0


class SizeProposal(NamedTuple):
    """A multivariate Student's t, by its centre and the upper Cholesky factor of its precision.

    Near a unit root the sizes vary far more than at any one estimate of the coefficients, so a
    Normal would make the way back impossible.
    """

    mean: Floats
    factor: Floats

    def draw(self, rng: np.random.Generator) -> Floats:
        """One vector of sizes."""
        normal = dtrtrs(self.factor, rng.normal(size=self.mean.size))[0]
        return self.mean + normal * np.sqrt(_NU / rng.chisquare(_NU))

    def log_density(self, sizes: Floats) -> float:
        """Of one vector of sizes."""
        squares, power = np.sum((self.factor @ (sizes - self.mean)) ** 2), (_NU + sizes.size) / 2
        volume = np.log(self.factor.diagonal() / np.sqrt(np.pi * _NU)).sum()
        return volume + gammaln(power) - gammaln(_NU / 2) - power * np.log1p(squares / _NU)


def size_proposal(
    scores: Floats,
    curves: Floats,
    prior: tuple[Floats, Floats],
    carried: float,
    others: Floats,
    weight: Floats,
    age: NDArray,
    own_lags: int,
    sd: float,
) -> SizeProposal:
    """The sizes' posterior at the Cochrane-Orcutt estimates of the process's coefficients.

    It reads neither the present sizes nor the present coefficients, so the reverse move finds the
    same proposal again.

    Args:
        scores: The process's level plus its baseline.
        curves: By curve and row, what its baseline is made of.
        prior: The mean and the precision of their sizes.
        carried: The share of the last level that the autoregression leaves out, or 0.
        others: By regressor and row, its parents and its drivers.
        weight: Of each row, which is 0 in those with no whole past.
        age: For each row, how many of its stretch come before it.
        own_lags: How far back its own past acts.
        sd: Of its level in the rows with no whole past.
    """
    (mean, precision), first = prior, age < own_lags
    known = curves[:, first] @ curves[:, first].T / sd**2 + np.diag(precision)
    pull = curves[:, first] @ scores[first] / sd**2 + precision * mean
    series, root = np.vstack([scores, curves]), np.sqrt(weight[own_lags:])
    if carried:
        series[:, 1:] = (series[:, 1:] - carried * series[:, :-1]) * (age[1:] > 0)
        series[:, 0] = 0
    lagged = [series[:, own_lags - lag : age.size - lag] * root for lag in range(own_lags + 1)]
    others, noise = others[:, own_lags:] * root, 1.0
    filtered = lagged[0] if carried else lagged[0] - _PERSISTENCE * lagged[1]
    for done in range(_ROUNDS + 1):
        factor = dpotrf(filtered[1:] @ filtered[1:].T / noise + known)[0]
        sizes = dpotrs(factor, filtered[1:] @ filtered[0] / noise + pull)[0]
        if done == _ROUNDS:
            break
        y, *past = (each[0] - sizes @ each[1:] for each in lagged)
        x = np.vstack([*past, others])
        coefficients = dpotrs(dpotrf(x @ x.T + np.eye(len(x)))[0], x @ y)[0]
        noise = (np.sum((y - coefficients @ x) ** 2) + 1) / (np.count_nonzero(root) + 1)
        filtered = lagged[0] - sum(
            c * each for c, each in zip(coefficients, lagged[1:], strict=False)
        )
        filtered[0] -= coefficients[own_lags:] @ others
    return SizeProposal(sizes, factor)
