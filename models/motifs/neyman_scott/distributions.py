"""The distributions of the Neyman-Scott process, each with its log density and its generator.

Occurrences and bursts are rows of document, start, kind, form and size, as in `Clusters`. Their
density is that of the set, whatever its order, and rows of size 0 are unused.
"""

import warnings
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from numpy.typing import NDArray
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.tensor import TensorVariable as Tensor
from scipy import stats
from scipy.special import gammaln

from stretto.models.factorials import log_rising

from ..distributions import MotifVariable, draw_log_dirichlet
from .geometry import Geometry
from .process import Clusters, Process, Timed, draw_columns, draw_times, time_density
from .starts import StartStatistics

NEGLIGIBLE = 1e-4  # the expected occurrences of all motifs that find no slot
LEAST_WEIGHT = 1e-200  # of a spline
warnings.filterwarnings("ignore", "Numba will use object mode to run (DensityOp|.*ClusterRV)")


class ProcessVariable(MotifVariable):
    """A subclass writes `draw`, `density` and `begin` on plain arrays."""

    __props__ = (*MotifVariable.__props__, "geometry")
    dtype: ClassVar[str] = "float64"

    def __init__(self, geometry: Geometry, **kwargs: Any) -> None:
        self.geometry = geometry
        super().__init__(**kwargs)

    def __str__(self) -> str:
        return f"{self.name}ClusterRV"

    @classmethod
    def declare(cls, name: str, geometry: Geometry, *parameters: Any, **options: Any) -> Tensor:
        """Add the variable to the model in context. `options` are `dims` and `observed`."""
        tensors = (pt.as_tensor(p, dtype="float64") if np.isscalar(p) else p for p in parameters)
        rng = pt.random.shared_rng(seed=None)
        variable = cls(geometry)(*tensors, rng=rng, return_next_rng=True)[1]
        return pm.modelcontext(None).register_rv(variable, name, **options)

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def _supp_shape_from_params(self, *_: Any, **__: Any) -> tuple[int, ...]:
        return self.shape

    def begin(self) -> NDArray:
        return np.zeros(self.shape)

    def density(self, value: NDArray, *parameters: NDArray) -> float:
        raise NotImplementedError

    def own(self, drift: NDArray, effect: NDArray) -> NDArray:
        """Each word's weights of the splines."""
        if self.geometry.drifts:
            return drift[1:]
        return np.tile(
            self.geometry.splines.steady(self.geometry.lift(effect)), (len(drift) - 1, 1)
        )


class OccurrencesRV(ProcessVariable):
    """Each motif's starts, as in `starts.py`, and each occurrence's stretch and size."""

    name, signature = "occurrences", "(d),(),(s),(s),(s),(s,x),(s,g)->(o,f)"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.geometry.data.time.size + 256, 5

    def draw(self, rng: Generator, *parameters: NDArray) -> NDArray:
        (alpha, gamma, mean, shape, spread, effect, hazard), data = parameters, self.geometry.data
        # Only a prior far from the data passes the storage.
        alpha = alpha * min(1, self.shape[0] / (alpha @ data.starts / data.starts.mean()))
        parts, rest = [np.zeros((3, 0))], 1.0
        for slot in rng.permutation(mean.size):  # Stick-breaking, until nothing is left to break.
            if rest * alpha.sum() < NEGLIGIBLE:
                break
            weight = rest * float(rng.beta(1, gamma))
            if weight:
                drawn = self.geometry.starts.draw(rng, weight * alpha, effect[slot], hazard[slot])
                parts.append(np.array([*drawn[1:], np.full(drawn[0].size, slot)]))
            rest -= weight
        if rng.poisson(rest * alpha.sum()):
            raise ValueError(f"The prior drew more motifs than its {mean.size} slots; add slots.")
        document, start, motif = np.hstack(parts)
        form = self._draw_stretches(rng, spread, motif := motif.astype(np.int64))
        size = np.maximum(rng.gamma(shape[motif], (mean / shape)[motif]), 1e-300)
        return Clusters(document, start, motif, form, size).rows(self.shape[0])

    def _draw_stretches(self, rng: Generator, spread: NDArray, motif: NDArray) -> NDArray:
        """Each motif's are drawn again until the sum of their logs is accepted."""
        geometry, form, left = self.geometry, np.zeros_like(motif), np.ones(spread.size, bool)
        while (again := left[motif]).any():
            form[again] = draw_columns(rng, geometry.stretch_probabilities(spread), motif[again])
            sums = np.bincount(motif, np.log(geometry.stretches[form]), spread.size)
            seats = np.bincount(motif, minlength=spread.size)
            left &= rng.random(spread.size) > np.exp(geometry.log_anchor_factor(sums, seats))
        return form

    def density(self, value: NDArray, *parameters: NDArray) -> float:
        alpha, gamma, mean, shape, spread, effect, hazard = parameters
        geometry, (document, _, motif, form, size) = self.geometry, Clusters.of(value)
        data, start, slots = geometry.data, value[value[:, 4] > 0, 1], np.unique(motif)
        if not np.all((start >= 1 - data.length) & (start < data.spans[document])):
            return -np.inf
        statistics = StartStatistics(geometry.starts, document, start, motif, effect)
        starts = statistics.log_density(alpha, float(gamma), hazard)
        labels = log_rising(mean.size - slots.size + 1, slots.size)  # the ways to take slots
        stretches = np.log(geometry.stretch_probabilities(spread)[motif, form]).sum()
        stretches += sum(geometry.log_anchor(form[motif == k], spread[k]) for k in slots)
        sizes = stats.gamma.logpdf(size, shape[motif], scale=(mean / shape)[motif]).sum()
        return starts - labels + stretches + sizes


class DriftRV(ProcessVariable):
    """The splines' weights: in the first row those that all share, then each word's round them."""

    name, signature = "drift", "(),(x)->(w,j)"

    @property
    def shape(self) -> tuple[int, ...]:
        return 1 + len(self.geometry.data.words), self.geometry.splines.size

    def begin(self) -> NDArray:
        return np.tile(self.steady(None), (self.shape[0], 1))

    def steady(self, effect: NDArray | None) -> NDArray:
        return self.geometry.splines.steady(self.geometry.lift(effect))

    def draw(self, rng: Generator, steadiness: float, effect: NDArray) -> NDArray:
        rows, knots = self.shape
        shared = draw_weights(rng, knots * self.steady(effect)[None])
        return np.vstack(
            [shared, draw_weights(rng, steadiness * knots * shared.repeat(rows - 1, 0))]
        )

    def density(self, value: NDArray, *parameters: NDArray) -> float:
        own = parameters[0] * value[:1].repeat(len(value) - 1, axis=0)
        a = self.shape[1] * np.vstack([self.steady(parameters[1]), own])
        return ((a - 1) * np.log(value) - gammaln(a)).sum() + gammaln(a.sum(axis=1)).sum()


class BurstsRV(ProcessVariable):
    """For each word and width a Poisson process of centres, which drifts; exponential sizes."""

    name, signature = "bursts", "(w,b),(w),(v,j),(x)->(u,f)"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.geometry.data.time.size + 256, 5

    def draw(self, rng: Generator, *parameters: NDArray) -> NDArray:
        rate, size, drift, effect = parameters
        cell = np.repeat(np.arange(rate.size), rng.poisson(rate).ravel())
        word, width = np.divmod(rng.permutation(cell), rate.shape[1])
        document, centre = draw_times(rng, self.geometry, self.own(drift, effect), effect, word)
        return Clusters(document, centre, word, width, rng.exponential(size[word])).rows(
            self.shape[0]
        )

    def density(self, value: NDArray, *parameters: NDArray) -> float:
        rate, mean, drift, effect = parameters
        document, centre, word, width, size = Clusters.of(value)
        if not np.all((centre >= 0) & (centre < self.geometry.data.spans[document])):
            return -np.inf
        where = time_density(
            self.geometry, self.own(drift, effect), effect, Timed(document, centre, word)
        )
        return (
            np.log(rate[word, width] * where / mean[word]) - size / mean[word]
        ).sum() - rate.sum()


class RecordingRV(ProcessVariable):
    """Rows of (word, time, document), whose counts in each bin follow the rate of `Process`.

    A trace needs one shape, and the process gives any number of events. So there is room for twice
    the observed number, and rows of -1 are unused. Of a larger draw, the earliest events are kept.
    """

    name, signature = "recording", "(o,f),(s,w,b),(),(w),(v,j),(w,r),(u,f),(x)->(n,c)"
    dtype = "int64"

    @property
    def shape(self) -> tuple[int, ...]:
        return 2 * self.geometry.data.time.size + 256, 3

    def rows(self, events: Timed) -> NDArray:
        """The events as a value of this variable."""
        rows = np.full(self.shape, -1)
        rows[: events.time.size] = np.column_stack(events[::-1])[: len(rows)]
        return rows

    def process(self, *parameters: NDArray) -> Process:
        occurrences, log_phi, share, words, drift, echo, bursts, effect = parameters
        clusters = Clusters.of(occurrences)
        slots, motif = np.unique(clusters.kind, return_inverse=True)
        tables = self.geometry.tables(np.exp(log_phi[slots]))
        levels = share * self.geometry.data.time.size * words
        clusters = clusters._replace(kind=motif)
        return Process(
            self.geometry,
            clusters,
            tables,
            levels,
            self.own(drift, effect),
            echo,
            Clusters.of(bursts),
            effect,
        )

    def draw(self, rng: Generator, *parameters: NDArray) -> NDArray:
        return self.rows(self.process(*parameters).draw(rng, self.shape[0]))

    def density(self, value: NDArray, *parameters: NDArray) -> float:
        word, time, document = value[value[:, 0] >= 0].T.astype(np.int64)
        if not np.all((time >= 0) & (time < self.geometry.data.spans[document])):
            return -np.inf
        process = self.process(*parameters)
        if process.echo.sum(axis=1).max() >= self.geometry.most_echoes:
            return -np.inf
        return process.log_likelihood(Timed(document, time, word))


def draw_weights(rng: Generator, concentration: NDArray) -> NDArray:
    """A Dirichlet in each row."""
    logs = draw_log_dirichlet(rng, np.maximum(concentration, LEAST_WEIGHT)[:, None])[:, 0]
    return np.maximum(np.exp(logs), LEAST_WEIGHT)


class DensityOp(Op):
    """A variable's `density` as a node of PyMC's graph."""

    __props__ = ("variable",)

    def __init__(self, variable: ProcessVariable) -> None:
        self.variable = variable

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, [pt.as_tensor(x) for x in inputs], [pt.dscalar()])

    def perform(self, node: Apply, inputs: list[NDArray], outputs: list[list[Any]]) -> None:
        outputs[0][0] = np.asarray(self.variable.density(*inputs), np.float64)


@_logprob.register(ProcessVariable)
def _logp(
    op: ProcessVariable, values: Any, rng: Any, size: Any, *parameters: Any, **_: Any
) -> Tensor:
    return DensityOp(op)(*values, *parameters)


@_support_point.register(ProcessVariable)
def _begin(op: ProcessVariable, *_: Tensor) -> Tensor:
    return pt.as_tensor(op.begin())
