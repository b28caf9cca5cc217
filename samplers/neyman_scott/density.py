"""What the state says of each input of the kernels, with tables, words and drift integrated out."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, gammaln, xlogy

from stretto.models.factorials import log_rising
from stretto.models.motifs.neyman_scott.starts import StartStatistics, log_partition

from .arrays import STEADY
from .moves.hazards import log_marginal
from .starts import all_start_terms
from .state import NeymanScottState
from .stretches import log_anchor


class CollapsedDensity:
    """The log likelihood of each input, up to a constant, for the slice sampler of hyperparameters.

    Args:
        state: One whose owners and bumps have just been drawn.
        starts: Its `start_statistics`.
        log_rest: The log of the weight that no motif in use holds.
    """

    def __init__(self, state: NeymanScottState, starts: StartStatistics, log_rest: float) -> None:
        self.state, self.slots, self.steady = state, state.slots, state.background.steady_counts
        self.starts, self.log_rest = starts, log_rest

    @property
    def terms(self) -> dict[str, Callable[[NDArray], float]]:
        names = (
            "alpha",
            "gamma",
            "eta",
            "share",
            "background_words",
            "background_prior",
            "steadiness",
            "background_effect",
        )
        motifs, background = self.state.motifs, self.state.background
        return (
            {name: getattr(self, name) for name in names}
            | {
                name: partial(_normal, np.log(getattr(motifs, name)[self.slots]))
                for name in ("size_mean", "size_shape", "spread")
            }
            | {name: partial(_gamma, getattr(background, name)) for name in ("echo", "burst_rate")}
            | {
                "effect": lambda prior: _normal(
                    motifs.effect[self.slots], prior[:, : motifs.effect.shape[1]]
                )
            }
            | {"hazard": partial(_gamma, motifs.hazard[self.slots])}
            | {"share_prior": partial(_beta, background.share[0])}
            | {"burst_size": partial(_gamma, 1 / background.burst_size)}
        )

    def alpha(self, alpha: NDArray) -> float:
        logs, exposure, whole = self.starts.at(alpha)
        motifs = self.state.motifs
        return logs - whole - motifs.weight @ ((motifs.hazard - 1) * exposure).sum(axis=1)

    def alpha_without_hazards(self, alpha: NDArray) -> float:
        """The same with the hazards integrated out, for as long as their prior is fixed."""
        logs, exposure, whole = self.starts.at(alpha)
        weighted = (self.state.motifs.weight[:, None] * exposure)[self.slots]
        hazards = log_marginal(self.state.prior.hazard, self.starts.gaps[self.slots], weighted)
        return logs - whole + hazards.sum()

    def gamma(self, gamma: NDArray) -> float:
        return self.slots.size * np.log(gamma) + gamma * self.log_rest

    def eta(self, eta: NDArray) -> float:
        if not eta.min() > 0:
            return -np.inf
        bumps, counts, totals = self._bumps
        return log_rising(eta.ravel()[bumps], counts).sum() - log_rising(eta.sum(), totals).sum()

    def share(self, share: NDArray) -> float:
        if not share >= 0:
            return -np.inf
        return xlogy(self.steady.sum(), share) - share * self.state.layout.axis.n_events

    def background_words(self, words: NDArray) -> float:
        return xlogy(self.steady, words).sum()

    def background_prior(self, concentration: NDArray) -> float:
        if not concentration.min() > 0:
            return -np.inf
        whole = log_rising(concentration.sum(), self.steady.sum())
        return log_rising(concentration, self.steady).sum() - whole

    def steadiness(self, steadiness: NDArray) -> float:
        if not steadiness > 0:
            return -np.inf
        (knot, count, words, totals), shared = self._knots, self.state.background.drift[0]
        own = steadiness * shared.size
        return words @ log_rising(own * shared[knot], count) - log_rising(own, totals).sum()

    def background_effect(self, effect: NDArray) -> float:
        geometry, background = self.state.layout.geometry, self.state.background
        if not geometry.covariates.names:  # as in a search on part of the events
            return 0.0
        lift, counts = geometry.lift(effect), background.knot_counts.sum(axis=0)
        areas = geometry.splines.areas(lift)
        within_splines = self._by_row @ np.log(lift) - counts @ np.log(areas)
        if geometry.drifts:
            return within_splines + log_dirichlet(background.drift[0], areas / areas.mean())
        return within_splines + counts @ np.log(areas / areas.sum())

    @cached_property
    def _by_row(self) -> NDArray:
        """Of the covariates: the steady events and the bursts."""
        state, cells, geometry = self.state, self.state.layout.cells, self.state.layout.geometry
        bursts, covariates = state.read(state.bursts), geometry.covariates
        steady = cells.row.repeat(cells.count)[state.rates.owner == STEADY]
        centres = covariates.row_at(geometry.clock[bursts.document] + bursts.start)
        return np.bincount(np.append(steady, centres), minlength=len(covariates.values))

    @cached_property
    def _bumps(self) -> tuple[NDArray, NDArray, NDArray]:
        counts = self.state.motifs.bump_counts[self.slots].reshape(-1, self.state.prior.eta.size)
        motif, bump = np.nonzero(counts)
        return bump, counts[motif, bump], counts.sum(axis=1)

    @cached_property
    def _knots(self) -> tuple[NDArray, ...]:
        """Each knot and count that occurs, with its number of words; and each word's total."""
        counts = self.state.background.knot_counts
        keys = (counts * np.int64(counts.shape[1]) + np.arange(counts.shape[1]))[counts > 0]
        keys, words = np.unique(keys, return_counts=True)
        count, knot = np.divmod(keys, counts.shape[1])
        return knot, count, words, counts.sum(axis=1)


def log_occurrences(state: NeymanScottState) -> float:
    """The log prior of the occurrences, with motifs unlabelled and their weights integrated out."""
    geometry, motifs, slots = state.layout.geometry, state.motifs, state.slots
    _, _, k, stretch, size = state.read(state.occurrences)
    logs, excess = np.empty((2, motifs.weight.size))
    all_start_terms(state.arrays, logs, excess)
    starts = logs.sum() - state.prior.rate @ geometry.data.starts
    starts += log_partition(motifs.occupancy[slots], state.prior.gamma, excess[slots])
    stretches = np.log(geometry.stretch_probabilities(motifs.spread)[k, stretch]).sum()
    sizes = _gamma(size, np.array([motifs.size_shape, motifs.size_shape / motifs.size_mean])[:, k])
    return float(starts + stretches + log_anchor(state.arrays) + sizes)


def log_dirichlet(rows: NDArray, a: NDArray) -> float:
    return np.sum(np.log(rows) @ (a - 1) + gammaln(a.sum()) - gammaln(a).sum())


def _normal(values: NDArray, parameters: NDArray) -> float:
    mu, sigma = parameters
    return np.sum(-0.5 * ((values - mu) / sigma) ** 2 - np.log(sigma))


def _beta(value: float, parameters: NDArray) -> float:
    a, b = parameters
    return (a - 1) * np.log(value) + (b - 1) * np.log1p(-value) - betaln(a, b)


def _gamma(values: NDArray, parameters: NDArray) -> float:
    shape, rate = parameters
    return np.sum(
        shape * np.log(rate) - gammaln(shape) + (shape - 1) * np.log(values) - rate * values
    )
