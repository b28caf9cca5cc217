"""The distributions of Eqs. 1-8, each with its log density and its generator.

Shapes are fixed. There is an occurrence slot for each event, and an occurrence lives in the slot of
its first event: o[i] is that event, and k and ost are read at o[i].
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.tensor import TensorVariable as Tensor

from stretto.models.variables import KernelDistribution, KernelVariable

from . import generators
from .data import MotifData
from .generators import UNUSED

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
        return generators.draw_log_dirichlet(rng, np.broadcast_to(eta, shape))


class OccurrenceSeatingRV(MotifVariable):
    name, signature, dtype = "occurrence_seating", "(d),(),(n)->(n)", "int64"
    draw = staticmethod(generators.draw_occurrences)


class MotifSeatingRV(MotifVariable):
    name, signature, dtype = "motif_seating", "(),(n),()->(n)", "int64"
    draw = staticmethod(generators.draw_motifs)


class StartsRV(MotifVariable):
    name, signature, dtype = "starts", "(n),(n),(),(n)->(n)", "int64"

    @staticmethod
    def draw(rng: np.random.Generator, o: NDArray, span: NDArray, length: int, _: Any) -> NDArray:
        return generators.draw_starts(rng, o, span, length)


class TimedWordsRV(MotifVariable):
    name, signature, dtype = "timed_words", "(n),(n),(n),(s,w,l),(w),(n)->(n,2)", "int64"
    draw = staticmethod(generators.draw_timed_words)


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


class OccurrenceSeating(KernelDistribution):
    """Each event is background with probability `share`, or else joins its document's CRP(α).

    α is one number, or one for each document.
    """

    rv_op = OccurrenceSeatingRV()

    @classmethod
    def dist(cls, alpha: Any, share: Any, data: MotifData, **kwargs: Any) -> Tensor:
        alpha, documents = pt.atleast_1d(pt.as_tensor(alpha).astype("float64")), data.spans.size
        if alpha.ndim > 1 or alpha.type.shape[0] not in (None, 1, documents):
            raise ValueError(f"alpha must be one number, or one for each of {documents} documents.")
        if alpha.type.shape[0] is None:
            alpha = pt.specify_shape(alpha, documents)
        return super().dist([alpha, _scalar(share, "share"), data.document])

    def support_point(rv: Tensor, size: Tensor, _: Tensor, share: Tensor, doc: Tensor) -> Tensor:
        return pt.switch(share > 0, UNUSED, pt.arange(doc.size))

    def logp(o: Tensor, alpha: Tensor, share: Tensor, document: Tensor) -> Tensor:
        seated = pt.neq(o, UNUSED)
        first = pt.clip(o, 0, o.size - 1)
        consistent = (
            pt.eq(o[first], o) & (o <= pt.arange(o.size)) & pt.eq(document[first], document)
        )
        customers = _tally(document, seated, pt.maximum(document.max() + 1, alpha.size))
        own = alpha[document % alpha.size]
        density = (
            _log_partition(_tally(first, seated, o.size), own, customers, alpha)
            + pt.switch(seated.all(), 0.0, (~seated).sum() * pt.log(share))
            + seated.sum() * pt.log1p(-share)
        )
        density = pt.switch((consistent | ~seated).all(), density, -np.inf)
        in_range = alpha > 0, share >= 0, share < 1
        return check_parameters(density, *in_range, msg="alpha > 0, 0 <= share < 1")


class MotifSeating(KernelDistribution):
    """All occurrences share one CRP(γ), whose tables take distinct motif slots at random."""

    rv_op = MotifSeatingRV()

    @classmethod
    def dist(cls, gamma: Any, o: Tensor, data: MotifData, **kwargs: Any) -> Tensor:
        return super().dist([_scalar(gamma, "gamma"), o, np.int64(data.slots)])

    def support_point(rv: Tensor, size: Tensor, gamma: Tensor, o: Tensor, slots: Tensor) -> Tensor:
        return pt.switch(_used(o), 0, UNUSED)

    def logp(k: Tensor, gamma: Tensor, o: Tensor, slots: Tensor) -> Tensor:
        sizes = _tally(pt.clip(k, 0, slots - 1), _used(o), slots)
        labelling = pt.gammaln(slots - (sizes > 0).sum() + 1.0) - pt.gammaln(slots + 1.0)
        density = _log_partition(sizes, gamma, sizes.sum(), gamma) + labelling
        consistent = pt.switch(_used(o), (k >= 0) & (k < slots), pt.eq(k, UNUSED)).all()
        return check_parameters(pt.switch(consistent, density, -np.inf), gamma > 0, msg="gamma > 0")


class Starts(KernelDistribution):
    """An occurrence starts uniformly on -(L-1)..T_j-1. Unused slots hold 0."""

    rv_op = StartsRV()

    @classmethod
    def dist(cls, o: Tensor, data: MotifData, **kwargs: Any) -> Tensor:
        # The observed times serve only as a starting point at which the events are possible.
        return super().dist([o, data.spans[data.document], np.int64(data.length), data.time])

    def support_point(rv: Tensor, size: Tensor, o: Tensor, *parameters: Tensor) -> Tensor:
        return pt.switch(_used(o), parameters[-1], 0)

    def logp(ost: Tensor, o: Tensor, span: Tensor, length: Tensor, _: Tensor) -> Tensor:
        uniform = pt.switch((ost > -length) & (ost < span), -pt.log(span + length - 1), -np.inf)
        return pt.switch(_used(o), uniform, pt.switch(pt.eq(ost, 0), 0.0, -np.inf)).sum()


class TimedWords(KernelDistribution):
    """Rows of (word, time): from the occurrence's motif, or from the background at any time."""

    rv_op = TimedWordsRV()

    def __new__(cls, *args: Any, observed: Any = None, **kwargs: Any) -> Any:
        return super().__new__(cls, *args, observed=unwrapped(observed), **kwargs)

    @classmethod
    def dist(
        cls,
        o: Tensor,
        k: Tensor,
        ost: Tensor,
        log_phi: Tensor,
        background_words: Any,
        data: MotifData,
        **kwargs: Any,
    ) -> Tensor:
        if background_words is None:
            background_words = np.full(len(data.words), 1 / len(data.words))
        return super().dist([o, k, ost, log_phi, background_words, data.spans[data.document]])

    def logp(
        events: Tensor,
        o: Tensor,
        k: Tensor,
        ost: Tensor,
        log_phi: Tensor,
        background_words: Tensor,
        span: Tensor,
    ) -> Tensor:
        word, time = events[:, 0], events[:, 1]
        lag = time - ost[o]
        nearest_lag = pt.clip(lag, 0, log_phi.shape[-1] - 1)
        in_motif = pt.switch(pt.eq(lag, nearest_lag), log_phi[k[o], word, nearest_lag], -np.inf)
        in_document = (time >= 0) & (time < span)
        background = pt.switch(in_document, pt.log(background_words)[word] - pt.log(span), -np.inf)
        return pt.switch(pt.eq(o, UNUSED), background, in_motif).sum()


def unwrapped(observed: Any) -> Any:
    """PyMC cuts signed observed integers to 32 bits, which a long recording passes."""
    long = isinstance(observed, np.ndarray) and observed.dtype == np.int64
    return observed.astype(np.uint64) if long and observed.max(initial=0) >= 2**31 else observed


def _scalar(value: Any, name: str) -> Tensor:
    tensor = pt.as_tensor(np.float64(value) if isinstance(value, int | float) else value)
    if tensor.ndim:
        raise ValueError(f"{name} must be one number, shared by all documents.")
    return tensor


def _used(o: Tensor) -> Tensor:
    return pt.eq(o, pt.arange(o.size))


def _tally(index: Tensor, included: Tensor, size: Tensor) -> Tensor:
    return pt.zeros(size, "float64")[index].inc(included)


def _log_partition(tables: Tensor, own: Tensor, customers: Tensor, concentration: Tensor) -> Tensor:
    """Ewens's formula, for tables of these sizes in restaurants with these numbers of customers.

    `own` is the concentration of each table's restaurant.
    """
    per_table = pt.switch(tables > 0, pt.log(own) + pt.gammaln(pt.maximum(tables, 1)), 0)
    per_restaurant = pt.gammaln(concentration) - pt.gammaln(concentration + customers)
    return per_table.sum() + per_restaurant.sum()
