"""Require that PyMC's logp of a model is the density that the collapsed kernels sample."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from scipy.special import gammaln

from stretto.models.factorials import log_rising
from stretto.models.motifs import MotifData, distributions, restaurants
from stretto.models.motifs.distributions import draw_log_dirichlet
from stretto.models.motifs.restaurants import UNUSED

from ..core.logp_check import STATES, check_logp, dispersed
from ..core.motif_step import Transformed
from ..core.slice_sampler import Hyperparameters, Point
from .arrays import Stream
from .declaration import Declaration
from .density import Density
from .state import Assignment, State, compact

MOST_MOTIFS = 8  # in a scattered state


@dataclass(frozen=True, eq=False)
class LogpCheck:
    """It looks at all events, since an edit may concern a late stretch of time alone."""

    model: pm.Model
    declared: Declaration
    hyperparameters: Hyperparameters
    words: Transformed | None
    stream: Stream

    @property
    def in_doubt(self) -> bool:
        """Whether a distribution is the user's own, and may differ only where a chain goes."""
        variables = *self.declared.latent[:4], self.declared.events
        return any(
            type(rv.owner.op).__module__ not in (distributions.__name__, restaurants.__name__)
            for rv in variables
        )

    def require_everywhere(self, start: Point) -> None:
        rng, points = np.random.default_rng(0), []
        for turn in range(STATES):
            point = dispersed(start, self.hyperparameters.value_vars * bool(turn), rng)
            if self.words:
                words = rng.dirichlet(np.full(len(self.declared.data.words), 5.0))
                point[self.words.name] = self.words.forward(words)
            share = min(float(self.hyperparameters.inputs(point)["share"]), 0.5)
            seating = _scattered(self.declared.data, share, rng)
            points.append(point | dict(zip(self._names, seating, strict=False)))
        self.require_at(*points)

    def require_at(self, *points: Point) -> None:
        """φ is drawn here. Slots share one table, or large models would need gigabytes."""
        data, rng = self.declared.data, np.random.default_rng(0)
        tables = (draw_log_dirichlet(rng, np.ones(data.shape)) for _ in points)
        whole = (
            point | {self._names[3]: np.broadcast_to(table, (data.slots, *data.shape))}
            for point, table in zip(points, tables, strict=True)
        )
        check_logp(self.model, whole, self._terms)

    @property
    def _names(self) -> list[str]:
        return [self.model.rvs_to_values[rv].name for rv in self.declared.latent[:4]]

    def _terms(self, point: Point) -> dict[str, float]:
        declared, data = self.declared, self.declared.data
        inputs, (o, k, ost, log_phi) = (
            self.hyperparameters.inputs(point),
            (point[n] for n in self._names),
        )
        seat, slot, start, first = compact(o, k, ost)
        used, motif = np.unique(slot, return_inverse=True)
        state = State(self.stream, len(data.words), max(used.size, 1))
        state.assign(Assignment(seat, motif, start + (self.stream.time - data.time)[first]))
        density = Density(state)
        rest, eta, table = density.parameter_free, inputs["eta"], log_phi[0]
        words = (
            self.words.backward(point[self.words.name])
            if self.words
            else inputs["background_words"]
        )
        labels = log_rising(data.slots - used.size + 1, used.size)
        seated = density.cell_counts @ table.ravel()[density.cells]
        terms = {
            declared.o.name: rest["o"]
            + density.alpha(inputs["alpha"])
            + density.share(inputs["share"]),
            declared.k.name: rest["k"] + density.gamma(inputs["gamma"]) - labels,
            declared.ost.name: rest["ost"],
            declared.log_phi.name: data.slots * _dirichlet(table, eta),
            declared.events.name: rest["events"] + seated + density.background_words(words),
        }
        if declared.words is not None:
            terms[declared.words.name] = _dirichlet(np.log(words), inputs["background_prior"])
        return terms


def _dirichlet(logs: NDArray, concentration: NDArray) -> float:
    if not concentration.min() > 0:
        return -np.inf
    return ((concentration - 1) * logs - gammaln(concentration)).sum() + gammaln(
        concentration.sum()
    )


def _scattered(data: MotifData, share: float, rng: np.random.Generator) -> tuple[NDArray, ...]:
    """o, k and ost. Time is cut into blocks, and the seated events of each are an occurrence."""
    n, width = data.time.size, rng.integers(1, data.length + 1)
    seated = np.flatnonzero(rng.random(n) >= share)
    block = data.time[seated] // width
    opens = (np.diff(block, prepend=-1) != 0) | (np.diff(data.document[seated], prepend=-1) != 0)
    first, (o, k), ost = seated[opens], np.full((2, n), UNUSED), np.zeros(n, np.int64)
    o[seated] = first[np.cumsum(opens) - 1]
    k[first] = rng.choice(rng.integers(data.slots, size=MOST_MOTIFS), first.size)
    ost[first] = width * block[opens] - rng.integers(data.length - width + 1, size=first.size)
    return o, k, ost
