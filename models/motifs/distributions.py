"""What both motif models share: the base of their variables, and the Dirichlet of the tables."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.random import Generator
from numpy.typing import NDArray
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.tensor import TensorVariable as Tensor

from stretto.models.variables import KernelDistribution, KernelVariable

# The generators are whole-array NumPy, which loses nothing by running outside Numba.
warnings.filterwarnings(
    "ignore",
    "Numba will use object mode to run "
    "(log_dirichlet|occurrence_seating|motif_seating|starts|timed_words)_rv",
)


class MotifVariable(KernelVariable):
    """A latent or observed variable of the motif model, drawn for one data set at a time."""

    draw: Callable[..., NDArray]

    def rng_fn(self, rng: np.random.Generator, *arguments: Any) -> NDArray:
        *parameters, size = arguments
        if size:
            raise NotImplementedError(f"{self.name} takes no batch dimensions.")
        return self.draw(rng, *parameters)


class LogDirichletRV(MotifVariable):
    name, signature, dtype = "log_dirichlet", "(w,l)->(w,l)", "float64"

    def rng_fn(self, rng: np.random.Generator, *arguments: Any) -> NDArray:
        eta, size = arguments
        shape = eta.shape if size is None else (*size, *eta.shape[-2:])
        return draw_log_dirichlet(rng, np.broadcast_to(eta, shape))


class LogDirichlet(KernelDistribution):
    """log φ, where φ ~ Dir(η) over (word, lag). The density is that of φ."""

    rv_op = LogDirichletRV()

    @classmethod
    def dist(cls, eta: Any, **kwargs: Any) -> Tensor:
        eta, shape = pt.as_tensor(eta).astype("float64"), kwargs.get("shape")
        if shape is not None and eta.ndim <= 2 and (eta.ndim < 2 or any(eta.broadcastable)):
            eta = eta * pt.ones(shape[-2:])
        if eta.ndim != 2:
            raise ValueError(f"eta must be word by lag, but has {eta.ndim} dimensions.")
        return super().dist([eta], **kwargs)

    def support_point(rv: Tensor, size: Tensor, eta: Tensor) -> Tensor:
        mean = pt.log(eta / eta.sum())
        return mean if rv_size_is_none(size) else pt.full((*size, *eta.shape[-2:]), mean)

    def logp(log_phi: Tensor, eta: Tensor) -> Tensor:
        cells = (-2, -1)
        log_beta = pt.gammaln(eta).sum(cells) - pt.gammaln(eta.sum(cells))
        density = ((eta - 1) * log_phi).sum(cells) - log_beta
        normalised = pt.abs(pt.exp(log_phi).sum(cells) - 1) < 1e-6
        return check_parameters(pt.switch(normalised, density, -np.inf), eta > 0, msg="eta > 0")


def unwrapped(observed: Any) -> Any:
    """PyMC cuts signed observed integers to 32 bits, which a long recording passes."""
    long = isinstance(observed, np.ndarray) and observed.dtype == np.int64
    return observed.astype(np.uint64) if long and observed.max(initial=0) >= 2**31 else observed


def draw_log_dirichlet(rng: Generator, eta: NDArray) -> NDArray:
    """Dirichlet over the last two axes, in log space, where small η would give exact zeros."""
    log_gamma = np.log(rng.standard_gamma(eta + 1.0)) - rng.standard_exponential(eta.shape) / eta
    log_gamma -= log_gamma.max(axis=(-2, -1), keepdims=True)
    return log_gamma - np.log(np.exp(log_gamma).sum(axis=(-2, -1), keepdims=True))
