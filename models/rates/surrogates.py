"""Events moved in time, so that no edge survives but a common clock does.

Shifted by a whole trial or a whole period, two processes still coincide as their clock makes them.
That gives the shift predictor of a correlogram. Shifted each by its own amount, they give the
negative control.
"""

from typing import Any

import numpy as np

from ..graph import Integers
from .streams import Streams

FEWEST_TRIALS = 5  # With so many documents, they are shifted against one another.
_SEARCHED, _SUCCESSORS = 2000, 8  # The events in which a period is looked for, and after each.
_CLEAR, _KEEPING_TIME = 7.0, 0.5  # A period's z-score, and its intervals for each event.
_TRIED, _MULTIPLES = 12, 30
_SURROUNDINGS = 8  # The intervals near a period are compared with those this much further out.


def rotated(
    streams: Streams, document: Integers, time: Integers, steps: Integers | int
) -> tuple[Integers, Integers]:
    """These documents and times, when they are moved on by `steps` documents.

    Documents that run at the same time keep their clock. Others are aligned at their starts.
    """
    other = (document + steps) % streams.spans.size
    extent = (streams.origins + streams.spans).max() - streams.origins.min()
    origins = streams.origins * (streams.spans.sum() > 2 * extent)
    return other, time + origins[document] - origins[other]


def decoupled(streams: Streams, reach: int) -> tuple[Streams, np.ndarray, str]:
    """The events with every process moved apart from the others by more than `reach` ticks.

    Returns them, the pairs that could be moved apart, and what was done in words.
    """
    n, documents, process = streams.processes, streams.spans.size, streams.process
    apart = np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
    # Among neighbours, a cause and its effect could be moved to documents that are linked too.
    if documents >= FEWEST_TRIALS and not streams.neighbours.size:
        moved = streams.inside(process, *rotated(streams, streams.document, streams.time, process))
        return moved, apart % documents > 0, "each process moved to another document"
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
