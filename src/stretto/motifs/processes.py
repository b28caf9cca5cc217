"""Motifs as processes, so that an influence fit can ask which sets off which."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stretto.data.durations import as_fraction
from stretto.data.events import Events
from stretto.errors import StrettoError

# Whether a motif starts in a slice is known, not hidden. Repeating the word makes it the topic.
REPEATS = 5
MOST_ROWS = 20_000_000


def as_processes(events: Events, starts: Sequence[NDArray], bins: int) -> Events:
    """`starts` holds, for each motif, the documents and bins of its likely occurrences."""
    origins = events.origins // bins
    spans = (events.origins + events.spans - 1) // bins - origins + 1
    if spans.sum() * len(starts) > MOST_ROWS:
        raise StrettoError(
            f"{spans.sum():,} slices of {len(starts)} motifs pass the limit of {MOST_ROWS:,}: "
            "give to_processes a wider bin."
        )
    before = np.cumsum(spans) - spans
    on = np.zeros((spans.sum(), len(starts)), np.int64)
    for motif, (document, start) in enumerate(starts):
        inside = np.clip(start, 0, events.spans[document] - 1)
        on[
            before[document] + events.absolute_bin(document, inside) // bins - origins[document],
            motif,
        ] = 1
    row, process = np.divmod(np.arange(on.size), len(starts))
    document = np.repeat(np.arange(spans.size), spans)[row]
    return replace(
        events,
        document=document,
        bin=row - before[document],
        process=process,
        word=on.ravel(),
        count=np.full(on.size, REPEATS),
        processes=pd.Index([f"motif {m + 1}" for m in range(len(starts))]),
        words=pd.Index(["off", "on"]),
        spans=spans,
        origins=origins,
        width=float(as_fraction(events.width) * bins),
        notes=(),
    )
