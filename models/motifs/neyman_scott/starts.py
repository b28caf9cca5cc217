"""When a motif's occurrences start: a renewal process, modulated by the covariates.

    rate of motif k's starts at t = alpha[document] · weight[k] · tilt[k](t) · hazard[k](gap)

The weights are GEM(γ) (Eq. 2). The tilt is exp(effect[k] · covariates), scaled to a mean of 1, with
the covariates read at the middle of the window. The gap is the time since the motif's last start in
the document. The hazard is constant between given gaps, and 1 beyond them and before a first start.
With no hazard, this is a Poisson process whose motifs follow a CRP(γ).

Starts are real numbers, so that two in one bin have a gap. The events see only the bin.
"""

from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.special import gammaln

from stretto.models.compiled import compiled
from stretto.models.factorials import log_rising

from ..covariates import Covariates
from ..data import MotifData

_MOST_TERMS = 2_000_000  # of a power series


@dataclass(frozen=True, eq=False)
class StartMeasure:
    """The times at which an occurrence may start, in pieces over which the covariates are constant.

    Attributes:
        data: The events, for their documents and the length.
        covariates: Those of the events, or `Covariates.none`.
        origins: Each document's bin 0, on the axis that runs through all of them.
        gaps: The gaps between which the hazard is constant, rising from 0.
    """

    data: MotifData
    covariates: Covariates
    origins: NDArray
    gaps: NDArray

    def row_at(self, document: NDArray, start: NDArray) -> NDArray:
        """The row of the covariates that an occurrence with this start reads."""
        middle = np.floor(start).astype(np.int64) + self.data.length // 2
        middle = np.clip(middle, 0, self.data.spans[document] - 1)
        return self.covariates.row_at(self.data.clock[document] + middle)

    def shares(self, alpha: NDArray) -> NDArray:
        """By row of the covariates: its share of all starts, if they had no effect."""
        return (shares := self._by_row @ alpha) / shares.sum()

    def log_tilts(self, shares: NDArray, effect: NDArray) -> NDArray:
        """Motif by row of the covariates: the log of their factor on the rate of its starts."""
        gains = self.covariates.gains(effect)
        return np.log(gains / (gains @ shares)[..., None])

    def cumulative(self, by_piece: NDArray) -> tuple[NDArray, NDArray]:
        """The knots and values of the integral, along the axis, of a rate given by piece."""
        _, first, count = self.pieces
        after = np.cumsum(by_piece * count)
        knots = np.column_stack([first, first + count]).ravel()
        return knots, np.column_stack([np.append(0, after[:-1]), after]).ravel()

    def draw(
        self,
        rng: Generator,
        alpha: NDArray,
        effect: NDArray,
        hazard: NDArray,
        replicates: int = 1,
        earlier: NDArray | None = None,
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Draw one motif's starts, by inverting the integral of their rate from each to the next.

        Args:
            rng: The generator.
            alpha: By document, alpha times the motif's weight.
            effect: Its effects of the covariates.
            hazard: Its hazard between each two of `gaps`.
            replicates: How many independent recordings to draw.
            earlier: To continue a recording from bin 0, each document's last start before that.

        Returns:
            The replicate, the document and the start of each occurrence.
        """
        data, home = self.data, self.pieces[0]
        tilt = np.exp(self.log_tilts(self.shares(alpha), effect))[self.covariates.rows]
        knots, integral = self.cumulative(alpha[home] / data.starts.mean() * tilt)
        lane = np.arange(replicates * data.spans.size)
        origin = np.tile(self.origins, replicates)
        end = np.interp(origin + np.tile(data.spans, replicates), knots, integral)
        first = origin + (1 - data.length) * (earlier is None)
        time = origin + (-np.inf if earlier is None else np.tile(earlier, replicates))
        factor, rows = np.append(hazard, 1.0), [np.zeros((2, 0))]
        while lane.size:
            bounds = np.maximum(time[:, None] + self.gaps, first[lane, None])
            at_gaps = np.interp(bounds, knots, integral)
            spent = np.pad(np.cumsum(np.diff(at_gaps) * hazard, axis=1), ((0, 0), (1, 0)))
            wait = rng.exponential(size=lane.size)
            place = np.arange(lane.size), (spent[:, 1:] <= wait[:, None]).sum(axis=1)
            reached = at_gaps[place] + (wait - spent[place]) / factor[place[1]]
            lane = lane[going := reached < end[lane]]
            time = np.interp(reached[going], integral, knots)
            rows.append(np.array([lane, time - origin[lane]]))
        lanes, start = np.hstack(rows)
        return *np.divmod(lanes.astype(np.int64), data.spans.size), start

    @cached_property
    def pieces(self) -> tuple[NDArray, NDArray, NDArray]:
        """Each piece's document, its first start on the axis, and its number of starts."""
        data, begins, half = self.data, self.covariates.begins, self.data.length // 2
        home = np.searchsorted(data.clock, begins, "right") - 1
        begin, end = (a - data.clock[home] for a in (begins, np.append(begins[1:], data.clock[-1])))
        first = np.where(begin == 0, 1 - data.length, begin - half)
        count = np.where(end == data.spans[home], end, end - half) - first
        return home, self.origins[home] + first, count

    @cached_property
    def _by_row(self) -> csr_array:
        home, _, count = self.pieces
        return csr_array((count, (self.covariates.rows, home)))


class StartStatistics:
    """What a set of starts says of alpha, the weights and the hazards, at given effects.

    Args:
        measure: Where starts may lie.
        document, start, motif: Of each occurrence, in any order. Motifs count from 0.
        effect: Motif by covariate.

    Attributes:
        occurrences: By motif.
        gaps: Motif by class of gaps: how many of its gaps end in that class.
    """

    def __init__(
        self,
        measure: StartMeasure,
        document: NDArray,
        start: NDArray,
        motif: NDArray,
        effect: NDArray,
    ) -> None:
        time, data, n_classes = (
            measure.origins[document] + start,
            measure.data,
            measure.gaps.size - 1,
        )
        order = np.lexsort((time, motif))
        document, start, motif, time = document[order], start[order], motif[order], time[order]
        self._measure, self._document = measure, document
        self._gains = measure.covariates.gains(effect)
        self._log_gains = np.log(self._gains[motif, measure.row_at(document, start)]).sum()
        self.occurrences = np.bincount(motif, minlength=len(effect))
        self._by_document = np.bincount(document, minlength=data.spans.size)

        until = (measure.origins + data.spans)[document].astype(float)
        followed = np.flatnonzero((np.diff(motif) == 0) & (np.diff(document) == 0))
        until[followed] = time[followed + 1]
        ending = np.searchsorted(measure.gaps, (until - time)[followed], "right") - 1
        counts = np.bincount(
            motif[followed] * (n_classes + 1) + ending, minlength=len(effect) * (n_classes + 1)
        )
        self.gaps = counts.reshape(-1, n_classes + 1)[:, :-1]

        reached = np.minimum(time[:, None] + measure.gaps, until[:, None])
        self._ends = np.cumsum(self.occurrences)
        for k in np.flatnonzero(self.occurrences) if effect.size else ():
            mine = slice(self._ends[k] - self.occurrences[k], self._ends[k])
            integral = measure.cumulative(self._gains[k, measure.covariates.rows])
            reached[mine] = np.interp(reached[mine], *integral)
        self._at_risk = np.diff(reached)

    def at(self, alpha: NDArray) -> tuple[float, NDArray, float]:
        """Return the terms that depend on alpha.

        Returns:
            The sum of the log rates at the starts, without weights and hazards; by motif and class
            of gaps, the starts that a weight and a hazard of 1 would lead to expect; and those
            that they would lead to expect in all.
        """
        starts, scale = self._measure.data.starts, np.ones(len(self._gains))
        alpha = np.broadcast_to(alpha, starts.shape)
        rate = alpha / starts.mean()
        if self._gains.shape[1] > 1:
            scale = self._gains @ self._measure.shares(alpha)
        logs = self._by_document @ np.log(rate) + self._log_gains - self.occurrences @ np.log(scale)
        exposure, used = np.zeros(self.gaps.shape), self.occurrences > 0
        if self._at_risk.size:
            first = (self._ends - self.occurrences)[used]
            exposure[used] = np.add.reduceat(rate[self._document, None] * self._at_risk, first)
        return logs, exposure / scale[:, None], rate @ starts

    def log_density(self, alpha: NDArray, gamma: float, hazard: NDArray) -> float:
        """The log density of the starts, with motifs unlabelled and the weights integrated out."""
        logs, exposure, whole = self.at(alpha)
        excess, used = ((hazard - 1) * exposure).sum(axis=1), self.occurrences > 0
        seats = log_partition(self.occurrences[used], gamma, excess[used])
        return logs + np.sum(self.gaps * np.log(hazard)) - whole + seats


def log_partition(occurrences: NDArray, gamma: float, excess: NDArray) -> float:
    """The log of E[Π weight^occurrences · exp(-Σ weight · excess)], summed over atoms of GEM(γ).

    With no `excess`, the exposure that each motif's hazard adds, this is Ewens's formula.
    """
    ewens = (np.log(gamma) + gammaln(occurrences)).sum() - log_rising(gamma, occurrences.sum())
    if not excess.any():
        return float(ewens)
    shape, cost = np.append(occurrences, gamma).astype(float), np.append(excess, 0.0)
    if np.ptp(cost) > _MOST_TERMS:
        return float(ewens) - cost.min() + _saddle_point(shape, cost - cost.min())
    return float(ewens) - cost.max() + _log_dirichlet_mgf(shape, cost.max() - cost, 0 * cost)


def _saddle_point(shape: NDArray, cost: NDArray) -> float:
    """About log E exp(-cost · x) for x ~ Dirichlet(shape), where the least cost is 0.

    It serves rates far beyond those of any posterior, as at the mean of a very wide prior.
    """
    s = brentq(lambda s: shape @ (1 / (s + cost)) - 1, shape[cost.argmin()] / 2, 2 * shape.sum())
    curvature = shape @ (s + cost) ** -2.0
    return gammaln(shape.sum()) + s - shape @ np.log(s + cost) - np.log(2 * np.pi * curvature) / 2


@compiled(_nrt=False, error_model="numpy")
def _log_dirichlet_mgf(shape: NDArray, by: NDArray, sums: NDArray) -> float:
    """log E exp(by · x) for x ~ Dirichlet(shape), by its power series. `by` is not negative."""
    whole = largest = 0.0
    for k in range(shape.size):
        whole, largest = whole + shape[k], max(largest, by[k])
    logged, total, term, m = 0.0, 1.0, 1.0, 0
    while m <= largest or term > 1e-17 * total:
        following = 0.0
        for k in range(shape.size):
            sums[k] = by[k] * (sums[k] + term) / (whole + m)
            following += shape[k] * sums[k]
        m += 1
        term = following / m
        total += term
        if total > 1e100:
            for k in range(shape.size):
                sums[k] /= total
            logged, term, total = logged + log(total), term / total, 1.0
    return logged + log(total)
