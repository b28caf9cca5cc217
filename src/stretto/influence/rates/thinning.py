"""Draw a Hawkes process in order of time, thinned by inhibition and refractoriness.

The correlograms hold those two. The Hawkes process was fitted to the events that survived them, so
its rates are first raised by as much as thinning takes from them along the observed events.
A process's own repeats are put off instead: they are often near critical, where a small error in
that factor would change their number many times over.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stretto.inference.chains import Arrays
from stretto.models.compiled import compiled
from stretto.models.graph import Floats, Integers
from stretto.models.rates.intensity import draw_background, draw_children
from stretto.models.rates.streams import Streams

_SHRINKAGE = 5.0  # Surviving events' worth: a link with few takes the lift of its target's others.


class Thinning(NamedTuple):
    """What keeps an event from happening.

    Attributes:
        source, first: The sources of the lowering edges, and where those of each target begin.
        survival: By lowering edge and bin of delay, the chance of surviving one source event.
        bounds: Of those bins, in ticks.
        dead: By process, the ticks after each of its events in which it has no other.
    """

    source: Integers
    first: Integers
    survival: Floats
    bounds: Integers
    dead: Floats

    @classmethod
    def of(cls, step: Any, state: Arrays, spared: Sequence[int] = ()) -> Self:
        """That of one posterior draw. The `spared` processes are not thinned."""
        correlograms, n = step.data.correlograms, step.streams.processes
        half, lowering, dead = correlograms.lag.size // 2, np.zeros((n, n), bool), np.zeros(n)
        if step.peaks:
            library, dead = step.peaks.library, correlograms.refractory.copy()
            lowering = (state["peak"] > 0) & library.lowers[state["peak_shape"]]
        lowering[:, list(spared)], dead[list(spared)] = False, 0
        target, source = map(np.ascontiguousarray, np.nonzero(lowering.T))
        survival = np.ones((source.size, half))
        if source.size:
            dips = library.peaks(state["peak_shape"], state["height"] * lowering)
            common = step.peaks.common_input(state)
            for row, i, j in zip(survival, source, target, strict=True):
                p, way = correlograms.row_of(i, j), 1 if i < j else -1
                usual, left = (
                    correlograms.counts_of(r, p)[::way][half:]
                    for r in (common[p], common[p] + dips[p])
                )
                row[:] = np.divide(left, usual, out=np.ones(half), where=usual > 0)
        first = np.searchsorted(target, np.arange(n + 1))
        return cls(source, first, survival, correlograms.bounds, dead)


def lifts(step: Any, states: Sequence[Arrays], shape: Floats, rng: np.random.Generator) -> Floats:
    """By source and target, the factor on a link's rate. The last row is that of the background.

    Events are drawn with the observed ones as their causes, and are thinned by the observed ones.
    The factor is one over the share that survives. `shape` is that of each gain's prior.
    """
    streams, n = step.streams, step.streams.processes
    drawn, survived = np.zeros((2, n + 1, n))
    observed = np.array([streams.process, streams.document, streams.time, 0 * streams.time - 1])
    for state in states:
        thinning, parameters = Thinning.of(step, state), step.parameters(state)
        if thinning.source.size or thinning.dead.any():
            roots = draw_background(rng, step.background, parameters, shape)
            roots = np.vstack([roots, np.full(roots.shape[1], n)])
            every = np.hstack([roots, draw_children(rng, streams, parameters.weight), observed])
            every = every[:, np.lexsort(every[2:0:-1])]  # Stable: the observed come last in a tick.
            _tally(*np.ascontiguousarray(every), streams.spans.size, thinning, drawn, survived)
    of_target = (drawn.sum(axis=0) + 1) / (survived.sum(axis=0) + 1)
    lift = (drawn + _SHRINKAGE * of_target) / (survived + _SHRINKAGE)
    np.fill_diagonal(lift, 1.0)
    return lift


def draw_in_time(
    rng: np.random.Generator,
    streams: Streams,
    roots: Integers,
    weight: Floats,
    thinning: Thinning,
    most: int,
) -> Integers:
    """Rows of process, document and tick: at most so many of the roots and their descendants.

    Roots at negative ticks are the past, which did happen, and are not returned.
    """
    order = np.argsort(streams.origins[roots[1]] + roots[2], kind="stable")
    # A row for each source: of its repeats, of its other children, and of those on neighbours.
    own, across = np.eye(len(weight), dtype=bool)[:, :, None], streams.windows[:, 2] > 0
    by_reach = np.vstack([weight * kind for kind in (own & ~across, ~own & ~across, across)])
    row, target, window = np.nonzero(by_reach)
    offspring = _Offspring(
        np.searchsorted(row, np.arange(len(by_reach) + 1)),
        np.append(0, by_reach[row, target, window].cumsum()),
        np.ascontiguousarray(target),
        streams.windows[window],
    )
    marks = np.empty((3, most + np.count_nonzero(roots[2] < 0)), np.int64)
    documents = streams.origins, streams.spans, *streams.adjacency
    size = _draw(np.ascontiguousarray(roots[:, order]), offspring, *documents, thinning, marks, rng)
    return marks[:, :size][:, marks[2, :size] >= 0]


class _Offspring(NamedTuple):
    """Each weight's target and window, where each row's weights begin, and their running sum."""

    first: Integers
    before: Floats
    target: Integers
    window: Integers


@compiled()
def _chance(
    thinning: Thinning, j: int, t: int, latest: NDArray, previous: NDArray, time: NDArray
) -> float:
    """That an event of j at tick t happens. `latest` and `previous` list each process's events."""
    if latest[j] >= 0 and thinning.dead[j] and t - time[latest[j]] <= thinning.dead[j]:
        return 0.0
    chance = 1.0
    for edge in range(thinning.first[j], thinning.first[j + 1]):
        m, b = latest[thinning.source[edge]], 0
        while m >= 0 and t - time[m] <= thinning.bounds[-1]:
            while t - time[m] > thinning.bounds[b + 1]:
                b += 1
            chance *= thinning.survival[edge, b] if t > time[m] else 1.0
            m = previous[m]
    return chance


@compiled()
def _tally(
    process: NDArray,
    document: NDArray,
    time: NDArray,
    source: NDArray,
    documents: int,
    thinning: Thinning,
    drawn: NDArray,
    survived: NDArray,
) -> None:
    """Events with a source of -1 did happen. The others are only counted."""
    latest, previous = np.full((documents, thinning.dead.size), -1), np.full(time.size, -1)
    for n in range(time.size):
        j, own = process[n], latest[document[n]]
        if source[n] < 0:
            previous[n], own[j] = own[j], n
        elif source[n] != j:
            drawn[source[n], j] += 1
            survived[source[n], j] += _chance(thinning, j, time[n], own, previous, time)


@compiled()
def _draw(
    roots: NDArray,
    offspring: _Offspring,
    origins: NDArray,
    spans: NDArray,
    neighbour_first: NDArray,
    neighbour: NDArray,
    thinning: Thinning,
    marks: NDArray,
    rng: np.random.Generator,
) -> int:
    """Fill `marks`, and return how far. Only an event that happens has children."""
    n, room, size, root = thinning.dead.size, marks.shape[1], 0, 0
    latest, previous = np.full((spans.size, n), -1), np.empty(room, np.int64)
    due = [(2**62, 0, 0, False)]  # Those to come: moment, process, document, and whether a repeat.
    while size < room and (root < roots.shape[1] or len(due) > 1):
        if root < roots.shape[1] and origins[roots[1, root]] + roots[2, root] <= due[0][0]:
            j, d, t, repeat = roots[0, root], roots[1, root], roots[2, root], False
            root += 1
        else:
            t, j, d, repeat = heappop(due)
            t -= origins[d]
        happens = t < 0 or rng.random() < _chance(thinning, j, t, latest[d], previous, marks[2])
        if happens:
            marks[0, size], marks[1, size], marks[2, size] = j, d, t
            previous[size], latest[d, j], size = latest[d, j], size, size + 1
        first = neighbour_first[d]
        for link in range(first - 2, neighbour_first[d + 1] if happens else first - 2 + repeat):
            other, row = d if link < first else neighbour[link], j + n * min(link - first + 2, 2)
            low, high = offspring.first[row], offspring.first[row + 1]
            begin, end = offspring.before[low], offspring.before[high]
            for _ in range(rng.poisson(end - begin) if happens else 1):
                k, ticket = low, rng.uniform(begin, end)
                while k < high - 1 and offspring.before[k + 1] <= ticket:
                    k += 1
                after, until = offspring.window[k, 0], offspring.window[k, 1]
                moment = origins[d] + t + after + 1 + int(rng.random() * (until - after))
                if 0 <= moment - origins[other] < spans[other]:
                    heappush(due, (moment, offspring.target[k], other, row < n))
    return size
