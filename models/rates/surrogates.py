"""Events moved in time, so that no edge survives but a common clock does.

Shifted by a whole trial or a whole period, two processes still coincide as their clock makes them.
That gives the shift predictor of a correlogram. Shifted each by its own amount, they give the
negative control.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds
from scipy.spatial import KDTree

from ..graph import Floats, Integers
from .streams import Streams

_FEWEST_TRIALS = 10  # With so many documents, the control moves processes among them.
_OVERLAP = 1.25  # Documents share a clock if more than so many are under way, on average.
_PARTNERS, _COMPONENTS = 8, 8  # The documents that stand in for one, and what they are matched on.
_STRETCHES, _SHORTEST_STRETCH = 32, 2  # of a document; the second is in longest delays
_SEARCHED, _SUCCESSORS = 2000, 8  # The events in which a period is looked for, and after each.
_CLEAR, _KEEPING_TIME = 7.0, 0.5  # A period's z-score, and its intervals for each event.
_TRIED, _MULTIPLES = 12, 30
_SURROUNDINGS = 8  # The intervals near a period are compared with those this much further out.


def _aligned_starts(streams: Streams) -> Integers:
    """Where each document begins: on one clock if they run at the same time, or else all at 0."""
    order = np.argsort(streams.origins)
    begin, end = streams.origins[order], (streams.origins + streams.spans)[order]
    earlier = np.maximum.accumulate(np.append(begin[0], end[:-1]))
    covered = np.maximum(end - np.maximum(begin, earlier), 0).sum()
    return (streams.origins - begin[0]) * (streams.spans.sum() > _OVERLAP * covered)


def moved_to(streams: Streams, document: Integers, time: Integers, other: Integers) -> Integers:
    """These documents' times, as the `other` documents count them."""
    starts = _aligned_starts(streams)
    return time + starts[document] - starts[other]


def likest_documents(streams: Streams) -> Integers:
    """For each document, a row of the others that are most like it.

    Trials differ in their stimulus and in their gain, so only like trials show what a trial's own
    clock brings. They are compared by the principal components of counts in long stretches of
    time, which cannot show an edge's peak.
    """
    documents, starts = streams.spans.size, _aligned_starts(streams)
    if documents <= _PARTNERS + 1:
        return random_documents(streams)
    width = max(_SHORTEST_STRETCH * streams.max_delay, (starts + streams.spans).max() / _STRETCHES)
    stretch = ((streams.time + starts[streams.document]) / width).astype(np.int64)
    cells = streams.document, stretch * streams.processes + streams.process
    shape = documents, (_STRETCHES + 1) * streams.processes
    roots = csr_array((np.ones(stretch.size), cells), shape).sqrt()
    scores, sizes, _ = svds(roots, _COMPONENTS + 1, rng=0)
    scores *= np.sqrt(np.maximum(sizes**2 - sizes.min() ** 2, 0))  # The least is taken for noise.
    return _nearest(streams, np.column_stack([scores, 1e-6 * np.arange(documents)]))  # No ties.


def random_documents(streams: Streams) -> Integers:
    """For each document, a row of others that are chosen with no regard to their events."""
    return _nearest(streams, np.random.default_rng(0).random((streams.spans.size, 2)))


def _nearest(streams: Streams, points: Floats) -> Integers:
    """For each document, a row of the others whose points are nearest.

    In a control they are of the other pool. Its own may hold the effects of the document's events,
    and subtracting their peak would leave a dip.
    """
    if (pool := streams.pool) is None:
        return KDTree(points).query(points, range(2, min(_PARTNERS + 1, len(points)) + 1))[1]
    nearest = np.empty((len(points), min(_PARTNERS, *np.bincount(pool))), np.int64)
    for own in (pool == 0, pool == 1):
        found = KDTree(points[~own]).query(points[own], nearest.shape[1])[1]
        nearest[own] = np.flatnonzero(~own)[found]
    return nearest


def decoupled(streams: Streams, reach: int) -> tuple[Streams, np.ndarray, str]:
    """The events with every process moved apart from the others by more than `reach` ticks.

    Returns them, the pairs that could be moved apart, and what was done in words.
    """
    n, documents, process = streams.processes, streams.spans.size, streams.process
    apart = np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
    # Among neighbours, a cause and its effect could be moved to documents that are linked too.
    if documents >= _FEWEST_TRIALS and not streams.neighbours.size:
        # Thue and Morse's sequence halves conditions, whether they alternate or come in blocks.
        pool, other = np.bitwise_count(np.arange(documents)) % 2, streams.document.copy()
        separated = np.ones((n, n), bool)
        for members in (np.flatnonzero(pool == 0), np.flatnonzero(pool == 1)):
            own = np.isin(streams.document, members)
            place = np.searchsorted(members, streams.document[own]) + process[own]
            other[own] = members[place % members.size]
            separated &= apart % members.size > 0
        time = moved_to(streams, streams.document, streams.time, other)
        moved = replace(streams.inside(process, other, time), pool=pool.astype(np.int64))
        return moved, separated, "each process moved to another document"
    # No further than is needed, so that slow common input stays in the control.
    step = np.minimum(streams.spans // n, 3 * reach)
    time = (streams.time + process * step[streams.document]) % streams.spans[streams.document]
    separated = np.minimum(apart, n - apart) * step.max() > reach
    moved = streams.with_events(process, streams.document, time)
    return moved, separated, "each process shifted in time"


def period_of(times: Integers, max_delay: int) -> int:
    """The period of a clock that these sorted times keep to within an edge's delay, or 0.

    The intervals that recur most often are tried as periods. One counts if far more intervals lie
    near its multiples than just beside them, so a job may skip most of its turns.
    """
    onsets = times[np.diff(times, prepend=-max_delay - 1) > max_delay][:_SEARCHED]
    gaps = np.sort(np.concatenate([onsets[k:] - onsets[:-k] for k in range(1, _SUCCESSORS + 1)]))
    near, wide = max_delay // 4 + 0.5, _SURROUNDINGS * (max_delay // 4 + 0.5)
    gaps = gaps[gaps > 2 * wide]

    def excess(close: Any, around: Any) -> Any:
        return 2 * (np.sqrt(close) - np.sqrt((around - close) / (_SURROUNDINGS - 1) + 1))

    close, around = (
        np.searchsorted(gaps, gaps + d) - np.searchsorted(gaps, gaps - d) for d in (near, wide)
    )
    ranked = gaps[np.argsort(-excess(close, around), kind="stable")[: 100 * _TRIED]]
    best, found = _CLEAR, 0
    for guess in ranked[np.sort(np.unique(ranked // near, return_index=True)[1])[:_TRIED]]:
        period, some = float(guess), gaps[gaps < _MULTIPLES * guess]
        for most in (1, 3, _MULTIPLES):  # Each fit of the period reaches further multiples.
            turns = np.maximum(np.rint(some / period), 1)
            off = np.abs(some - turns * period)
            if (kept := (off <= near) & (turns <= most)).any():
                period = some[kept] @ turns[kept] / (turns[kept] @ turns[kept])
        z = excess(kept.sum(), np.sum(off <= wide))
        if z > best and kept.sum() >= _KEEPING_TIME * onsets.size:
            best, found = z, round(period)
    for parts in range(_MULTIPLES, 1, -1) if found > 4 * wide else ():
        # The interval that recurs most may be a multiple of the period.
        period, some = found / parts, gaps[gaps < 3 * found]
        turns = np.rint(some / period)
        off = np.abs(some - turns * period)[np.gcd(turns.astype(int), parts) == 1]
        if period > 2 * wide and excess(np.sum(off <= near), np.sum(off <= wide)) > _CLEAR:
            return round(period)
    return found
