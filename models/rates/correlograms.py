"""The cross-correlogram of every pair of processes, and what chance alone would put in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space
from scipy.special import gammaincc, ndtri, xlogy
from scipy.stats import poisson

from ..compiled import compiled
from ..graph import Floats, Integers
from .streams import WINDOWS, Streams, grid_of
from .surrogates import likest_documents, moved_to, period_of, random_documents

REACH = 2  # A correlogram runs to this many times the longest delay, on either side.
MOST_COINCIDENCES = 4_000_000_000
MISFIT = 0.05  # The share of a correlogram's sharp structure that counts as noise in each bin.
_FEWEST_FLANK_BINS = 4
_TURNS = (-4, -3, -2, -1, 1, 2, 3, 4)  # The periods by which a shift predictor moves a process.
_FURTHER = 3  # Matching is taken to reach at least a quarter of the way to perfect matches.
_LEAST_VARIANCE = 0.25  # A sparse correlogram varies less than this, but is far from normal.
_QUICK = 1 / 8  # of the longest delay: a repeat this soon falls in the same peak.
_CLOCKED = 2.5  # The norm from which a shift predictor is more than its own noise.
_CLEAR = 4.0  # The z-score from which a lack of repeats counts as a refractory period.


class TooDense(ValueError):
    """Too many events lie within the longest delay of one another, by the factor `excess`."""

    def __init__(self, count: int, limit: int, what: str) -> None:
        super().__init__(f"about {count:,} {what}; the limit is {limit:,}")
        self.excess = count / limit


class ShiftPredictor(NamedTuple):
    """The counts that a clock adds to each pair's level, and their variance over a count's own."""

    excess: Floats
    noise: Floats


@dataclass(frozen=True, eq=False)
class CrossCorrelograms:
    """For each pair of processes, how often the second fires at each lag from the first.

    The bins are an edge's windows, continued beyond the longest delay and mirrored for negative
    lags. Events in the same tick are left out, since they cannot show a direction.
    """

    streams: Streams

    @cached_property
    def pairs(self) -> tuple[Integers, Integers]:
        """The `first` and the `second` process of each row."""
        first, second = np.triu_indices(self.streams.processes, 1)
        return first, second

    @cached_property
    def bounds(self) -> Integers:
        """Of the bins at positive lags, in ticks: each holds those above one, up to the next."""
        longest = self.streams.max_delay
        fractions = (np.arange(np.ceil(WINDOWS * REACH**0.5) + 1) / WINDOWS) ** 2
        bounds = np.unique(np.ceil(longest * fractions).astype(np.int64))
        lacking = _FEWEST_FLANK_BINS - np.sum(bounds > longest)
        return np.append(bounds, bounds[-1] + np.arange(1, lacking + 1))

    @cached_property
    def lag(self) -> Floats:
        """The middle of each bin, in longest delays."""
        middle = (self.bounds[:-1] + 1 + self.bounds[1:]) / 2 / self.streams.max_delay
        return np.append(-middle[::-1], middle)

    @cached_property
    def width(self) -> Floats:
        """The ticks in each bin, less the share of them that falls outside a document."""
        spans, ticks = self.streams.spans, np.diff(self.bounds)
        lags = np.abs(self.lag) * self.streams.max_delay
        inside = np.array([np.maximum(spans - lag, 1).sum() for lag in lags]) / spans.sum()
        return np.append(ticks[::-1], ticks) * inside

    @cached_property
    def counts(self) -> Floats:
        """By pair and bin."""
        return self._two_sided(self._counted)

    @cached_property
    def level(self) -> Floats:
        """Each pair's count in one tick of lag, beyond the longest delay."""
        return self._flank_level(self.counts, 0.5)

    @cached_property
    def expected(self) -> Floats:
        """The counts by chance: the level, the shift predictor, and the shadow of refractoriness.

        The events in a peak keep others of both processes away for a refractory period, which
        would otherwise read as inhibition.
        """
        expected = np.outer(self.level, self.width) + self._shift_predictor.excess
        excess = np.maximum(self.counts - expected, 0) * (np.abs(self.lag) <= 1)
        edges = np.append(-self.bounds[::-1], self.bounds[1:]) + 0.0
        centre = (edges[:-1] + edges[1:])[:, None] / 2
        for k, (dead, rate) in enumerate(zip(self.refractory, self._own_rate, strict=True)):
            if dead:
                own = (self.pairs[0] == k) | (self.pairs[1] == k)
                expected[own] -= rate * excess[own] @ np.diff(np.clip(edges - centre, -dead, dead))
        return np.maximum(expected, 0)

    @cached_property
    def standard_error(self) -> Floats:
        """Of each pair's residuals: Poisson's, widened for bursts and for misfit.

        The misfit is a share of any sharp structure. No library of shapes is exact, so with enough
        events its errors would otherwise decide everything.
        """
        weights = self.expected + 1e-12
        variance = np.average(_poisson_moments(self.expected)[1], axis=1, weights=weights)
        variance *= 1 + self._shift_predictor.noise
        centres = np.arange(-np.ceil(self.lag[-1]), self.lag[-1] + 1)
        slow = (
            np.exp(-0.5 * np.subtract.outer(self.lag, centres) ** 2) * np.sqrt(self.width)[:, None]
        )
        sharp = (
            np.sum((self._residuals @ null_space(slow.T)) ** 2, axis=1) - self.lag.size * variance
        )
        bursts = self._burstiness[self.pairs[0]] * self._burstiness[self.pairs[1]]
        return np.sqrt(
            np.maximum(variance, _LEAST_VARIANCE) * bursts + MISFIT**2 * np.maximum(sharp, 0)
        )

    @cached_property
    def observed(self) -> Floats:
        """The counts' residuals, in standard errors."""
        return self._residuals / self.standard_error[:, None]

    @cached_property
    def _residuals(self) -> Floats:
        return _residual(self.counts, self.expected) - _poisson_moments(self.expected)[0]

    @cached_property
    def periods(self) -> Integers:
        """For each process, the ticks after which its events repeat like clockwork, or 0."""
        events, longest = self._events, self.streams.max_delay
        moments = np.split(self._laid_apart(events.document, events.time), events.first[1:-1])
        return np.array([period_of(np.sort(own), longest) for own in moments])

    @cached_property
    def refractory(self) -> Floats:
        """For each process, the dead time in ticks that would explain its lack of quick repeats."""
        own, by_tick = self._repeats, self._own_rate * np.diff(self.streams.first)
        chance = np.outer(by_tick, self.width[own.shape[1] :].cumsum())
        clear = chance - own - _CLEAR * np.sqrt(chance)
        lacking = (chance - own)[np.arange(len(own)), clear.argmax(axis=1)]
        return lacking * (clear.max(axis=1) > 0) / np.maximum(by_tick, 1e-300)

    @cached_property
    def clocked(self) -> np.ndarray:
        """For each pair, whether trials or a period shape its correlogram beyond the noise."""
        flat = np.outer(self.level, self.width)
        expected = np.maximum(flat + self._shift_predictor.excess, 0)
        shaped = 2 * (np.sqrt(expected + 1) - np.sqrt(flat + 1))
        return self.relief(shaped) > _CLOCKED

    def counts_of(self, residuals: Floats, row: Any = ...) -> Floats:
        """The mean counts that would give these residuals, in all rows or in one."""
        expected = self.expected[row] + 1e-12
        z = residuals * self.standard_error[row, None] / np.sqrt(expected)
        # Below the mean, a normal score is close to the signed root of the deviance.
        share = np.linspace(0, 1, 200)
        below = np.interp(z, -np.sqrt(2 * (1 - share + xlogy(share, share))), share)
        above = z * np.sqrt(expected) * (2 * np.sqrt(4 * expected + 1) + z * np.sqrt(expected)) / 4
        return np.where(z < 0, expected * below, expected + above)

    def row_of(self, source: int, target: int) -> int:
        """The row of a pair, in either order."""
        first, second = sorted((source, target))
        return first * self.streams.processes - first * (first + 3) // 2 + second - 1

    def by_source_and_target(self, by_row: NDArray) -> NDArray:
        """A symmetric matrix of one value for each pair."""
        matrix = np.zeros((self.streams.processes,) * 2, by_row.dtype)
        matrix[self.pairs] = matrix.T[self.pairs] = by_row
        return matrix

    def events_for(self, source: int, target: int) -> float:
        """The divisor that turns the pair's counts into target events for one source event."""
        first = self.streams.first
        causes, effects = (self._weight[first[k] : first[k + 1]] for k in (source, target))
        return float(causes.sum() * effects.mean())

    def relief(self, curves: Floats) -> Floats:
        """How far each row is from flat: its norm about its own level."""
        flat = np.sqrt(self.width / self.width.sum())
        return np.linalg.norm(curves - np.outer(curves @ flat, flat), axis=1)

    def by_block(self, source: int, target: int, block: Integers, blocks: int) -> Floats:
        """One pair's correlogram in each block of time, by the target's events."""
        events, whole = self._events, np.zeros((blocks, self.lag.size))
        times = self._laid_apart(events.document, events.time)
        causes = np.sort(times[events.first[source] : events.first[source + 1]])
        own = slice(*events.first[target : target + 2])
        half, begin = self.bounds.size - 1, np.append(-self.bounds[:0:-1], self.bounds[:-1] + 1)
        for b, ticks in enumerate(np.diff(self.bounds)[np.r_[half - 1 : -1 : -1, :half]]):
            latest = times[own] - begin[b]
            count = np.searchsorted(causes, latest, "right")
            count -= np.searchsorted(causes, latest - ticks, "right")
            whole[:, b] = np.bincount(block[own], count, blocks)
        return whole

    @cached_property
    def _events(self) -> Streams:
        """Those of a process with a coarser clock are spread evenly over each of its steps."""
        streams, rng = self.streams, np.random.default_rng(0)
        clock = streams.time + streams.origins[streams.document]
        steps = [grid_of(own)[0] for own in np.split(clock, streams.first[1:-1])]
        # A step beyond the longest delay is a period, and is left to the shift predictor.
        step = np.where(np.array(steps) <= streams.max_delay, steps, 1)[streams.process]
        time = np.minimum(streams.time + rng.integers(step), streams.spans[streams.document] - 1)
        return replace(streams, time=time)

    @cached_property
    def _weight(self) -> Floats:
        """Of each event. A crowd of one process's events weighs as two of its usual groups.

        Otherwise the flush of a backlog would outweigh all else, with the square of its size.
        """
        streams, weights = self.streams, []
        longest = streams.max_delay
        for own in np.split(self._laid_apart(streams.document, streams.time), streams.first[1:-1]):
            if own.size:
                crowd = np.searchsorted(own, own + longest, "right")
                crowd -= np.searchsorted(own, own - longest)
                usual = np.quantile(crowd, 0.5, weights=1 / crowd, method="inverted_cdf")
                weight = np.minimum(1, 2 * usual / crowd)
                weights.append(weight * weight.sum() / (weight @ weight))  # Poisson variance.
        return np.concatenate([np.zeros(0), *weights])

    @cached_property
    def _counted(self) -> Floats:
        """By source, target and positive bin, on the source's own document and its neighbours."""
        return self._count(self._in_order(*self._reached), self._targets)

    @cached_property
    def _reached(self) -> list[Integers]:
        """Each event, document and time at which it acts: its own, and its neighbours'."""
        reaches = map(self._events.reach, (False, True))
        return list(map(np.concatenate, zip(*reaches, strict=True)))

    @cached_property
    def _burstiness(self) -> Floats:
        """For each process, how much its quick repeats multiply the variance of a count."""
        own = np.diagonal(self._counted).T
        both = np.hstack([own[:, ::-1], own])
        excess = (both - np.outer(self._flank_level(both, 0), self.width))[
            :, np.abs(self.lag) <= _QUICK
        ]
        events = np.bincount(self.streams.process, self._weight, len(own))
        return 1 + np.maximum(excess.sum(axis=1), 0) / np.maximum(events, 1)

    @cached_property
    def _repeats(self) -> Floats:
        """By process and positive bin, the autocorrelogram summed up to that bin."""
        events, rows = self._events, []
        for own in np.split(self._laid_apart(events.document, events.time), events.first[1:-1]):
            own.sort()
            rows.append([np.searchsorted(own, own + ticks, "right").sum() for ticks in self.bounds])
        return np.diff(rows).cumsum(axis=1).astype(float)

    @cached_property
    def _own_rate(self) -> Floats:
        """Each process's rate by tick, near one of its events but beyond the longest delay."""
        events, own = np.diff(self.streams.first), np.diff(self._repeats, prepend=0)
        nearby = self._flank_level(np.hstack([own[:, ::-1], own]), 0) / np.maximum(events, 1)
        return np.maximum(nearby, events / self.streams.spans.sum())

    @cached_property
    def _shift_predictor(self) -> ShiftPredictor:
        """What the pairs share when one is moved to a like trial, or by whole periods."""
        events, rows = self._events, len(self.counts)
        predictor = ShiftPredictor(np.zeros_like(self.counts), np.zeros(rows))
        if (documents := events.spans.size) > 1:
            likest = likest_documents(events)
            predictor = self._among(likest)
            if likest.shape[1] < documents - 1:
                predictor = self._as_if_matched(predictor, self._among(random_documents(events)))
        if self.periods.any():
            event, document, time = self._reached
            own = np.flatnonzero(period := self.periods[events.process[event]])
            moves = [(document[own], time[own] + k * period[own]) for k in _TURNS]
            for process, counts in zip(self.pairs, self._moved(event[own], moves), strict=True):
                clocked = self.periods[process] > 0
                for whole, part in zip(predictor, self._shrunk(counts, len(moves)), strict=True):
                    whole[clocked] = part[clocked]
        return predictor

    def _among(self, partners: Integers) -> ShiftPredictor:
        """With each document's events moved to those in its row of `partners`."""
        events, (event, document, time), moves = self._events, self._reached, []
        for other in (column[document] for column in partners.T):
            # Where an event still reaches, its true effects would be subtracted.
            near = events.linked(events.document[event], other)
            moves.append((other, np.where(near, -1, moved_to(events, document, time, other))))
        return self._shrunk(np.mean(self._moved(event, moves), axis=0), len(moves))

    def _shrunk(self, counts: Floats, moves: int) -> ShiftPredictor:
        """By James and Stein's rule, so that a pair which keeps no clock gains no noise."""
        excess = counts - np.outer(self._flank_level(counts, 0), self.width)
        flat = np.outer(counts.sum(axis=1), self.width / self.width.sum())
        share = 1 - 1 / np.maximum(moves * np.mean(excess**2 / (flat + 1e-12), axis=1), 1)
        return ShiftPredictor(share[:, None] * excess, share**2 / moves)

    def _as_if_matched(self, matched: ShiftPredictor, unmatched: ShiftPredictor) -> ShiftPredictor:
        """Trials are matched on noisy counts, so perfect matches would go further from chance ones.

        The pair's own counts say how far: by a median over the bins, which a narrow peak leaves be.
        """
        shape = np.where(matched.excess, matched.excess, 1e-12)
        weight = shape**2 / self.width
        gained = 1 - np.average(unmatched.excess / shape, axis=1, weights=weight)
        ratios = (self.counts - np.outer(self.level, self.width)) / shape
        scale = np.quantile(ratios, 0.5, axis=1, weights=weight, method="inverted_cdf")
        furthest = np.maximum(1 + _FURTHER * gained, 0)
        scale = np.clip(scale, np.minimum(furthest, 1), np.maximum(furthest, 1))
        return ShiftPredictor(scale[:, None] * matched.excess, scale**2 * matched.noise)

    def _moved(self, event: Integers, moves: list[tuple[Integers, Integers]]) -> list[Floats]:
        """The mean counts with each pair's first process moved, and with its second.

        A move gives these events' documents and times. Each event's weight is shared among the
        moves that keep it inside a document.
        """
        first, second = self.pairs
        share = 1 / np.maximum(sum(self.streams.holds(*move) for move in moves), 1)
        later = earlier = np.zeros_like(self._counted)
        for move in moves:
            moved = self._in_order(event, *move, share)
            later = later + self._count(moved, self._targets)
            earlier = earlier + self._count(self._targets, moved)
        return [
            np.hstack([earlier[second, first, ::-1], later[first, second]]),
            np.hstack([later[second, first, ::-1], earlier[first, second]]),
        ]

    def _flank_level(self, counts: Floats, prior: float) -> Floats:
        flank = np.abs(self.lag) > 1
        return (counts[:, flank].sum(axis=1) + prior) / self.width[flank].sum()

    def _two_sided(self, counted: Floats) -> Floats:
        first, second = self.pairs
        return np.hstack([counted[second, first, ::-1], counted[first, second]])

    def _laid_apart(self, document: Integers, time: Integers) -> Integers:
        """Time along the documents, with gaps that no bin reaches across."""
        return self.streams.moment(document, time) + document * (self.bounds[-1] + 1)

    @cached_property
    def _targets(self) -> tuple[NDArray, ...]:
        return self._in_order(*self._events.reach(False))

    def _in_order(
        self, event: Integers, document: Integers, time: Integers, share: Any = 1.0
    ) -> tuple[NDArray, ...]:
        """Times, processes and weights, with a process's events of one tick as one."""
        kept = self.streams.holds(document, time)
        weight, time = (share * self._weight[event])[kept], self._laid_apart(document, time)[kept]
        order = np.argsort(time, kind="stable")
        time, process = time[order], self.streams.process[event[kept][order]]
        new = np.flatnonzero(np.diff(time, prepend=-1) | np.diff(process, prepend=-1))
        return time[new], process[new], np.add.reduceat(weight[order], new)

    def _count(self, sources: tuple[NDArray, ...], targets: tuple[NDArray, ...]) -> Floats:
        begin, end = (
            np.searchsorted(targets[0], sources[0] + t, "right") for t in self.bounds[[0, -1]]
        )
        if (work := int((end - begin).sum())) > MOST_COINCIDENCES:
            raise TooDense(work, MOST_COINCIDENCES, "pairs of events near one another")
        counts = np.zeros((*(self.streams.processes,) * 2, self.bounds.size - 1))
        _tally(*sources, *targets, begin, end, self.bounds, counts)
        return counts


@compiled()
def _tally(
    time: NDArray,
    process: NDArray,
    weight: NDArray,
    later_time: NDArray,
    later_process: NDArray,
    later_weight: NDArray,
    begin: NDArray,
    end: NDArray,
    bounds: NDArray,
    counts: NDArray,
) -> None:
    for n in range(time.size):
        b = 0
        for m in range(begin[n], end[n]):
            while later_time[m] - time[n] > bounds[b + 1]:
                b += 1
            counts[process[n], later_process[m], b] += weight[n] * later_weight[m]


def _residual(count: Floats, mean: Floats) -> Floats:
    """Freeman and Tukey's, whose variance stays near 1 on a peak of any height.

    Its lower tail is too long, and would make dips out of empty bins. So it is no lower than the
    normal score of the count's mid-p value.
    """
    root = np.sqrt(count) + np.sqrt(count + 1) - np.sqrt(4 * mean + 1)
    mid_p = (gammaincc(count + 1, mean) + gammaincc(count + 1e-300, mean + 1e-300)) / 2
    return np.where(count < mean, np.maximum(root, ndtri(mid_p)), root)


def _poisson_moments(mean: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of a Poisson count's residual."""
    grid, count = np.geomspace(1e-4, 100, 200)[:, None], np.arange(200.0)
    first, second = (
        np.sum(poisson.pmf(count, grid) * _residual(count, grid) ** k, 1) for k in (1, 2)
    )
    return np.interp(mean, grid[:, 0], first), np.interp(mean, grid[:, 0], second - first**2)
