"""A fit's timeline, bounded and packed for timeline.js."""

import zlib
from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from stretto.data.events import Events
from stretto.results.plotting import GREY, colour

MOST_MARKS = 1_200_000
MOST_DOCUMENTS = 2_000


def pack_timeline(timeline: pd.DataFrame, events: Events) -> dict[str, Any]:
    """Marks in order of document and time, with times in bins from the document's start.

    Past the bounds it keeps the first marks: a random sample would thin the patterns away.
    """
    documents = events.documents[:MOST_DOCUMENTS]
    starts = events.time_of(np.arange(len(documents)), 0)
    document = documents.get_indexer(timeline["document"])
    marks, document = timeline[document >= 0], document[document >= 0]

    def in_bins(times: pd.Series) -> np.ndarray:
        if events.timestamps:
            elapsed = (pd.DatetimeIndex(times) - starts[document]).total_seconds()
        else:
            elapsed = times - starts[document]
        # Eighths of a bin add up exactly in the browser, and compress well.
        return np.rint(elapsed.to_numpy(float, na_value=np.nan) / events.width * 8) / 8

    time = in_bins(marks["time"])
    has_spans = "end" in marks and marks["end"].notna().any()
    duration = np.nan_to_num(in_bins(marks["end"]) - time) if has_spans else np.zeros(len(time))
    kept = np.lexsort((time, document))[:MOST_MARKS]
    row, group = marks["row"].cat, marks["group"].cat
    columns = (
        np.diff(time[kept], prepend=0).astype("<f8"),
        duration[kept].astype("<f4"),
        row.codes.to_numpy()[kept].astype("<i4"),
        group.codes.to_numpy()[kept].astype("<i4") + 1,
    )
    sizes = np.bincount(document[kept], minlength=len(documents))
    spans = events.spans[: len(documents)].astype(float)
    if len(kept) < len(marks):  # What was left out must not look like silence.
        last = document[kept[-1]]
        spans = np.append(spans[:last], max(time[kept[-1]], 1))
    background = (columns[3] == 0).any()
    return {
        "total": len(timeline),
        "count": len(kept),
        "marks": b64encode(zlib.compress(b"".join(c.tobytes() for c in columns), 4)).decode(),
        "documents": [
            {"name": str(name), "marks": int(size), "span": span, **_clock(start)}
            for name, size, span, start in zip(documents, sizes, spans, starts, strict=False)
        ],
        "rows": [str(label) for label in row.categories],
        "groups": [
            {"name": "no motif" if background else None, "colour": GREY},
            *(
                {"name": str(label), "colour": to_hex(colour(index))}
                for index, label in enumerate(group.categories)
            ),
        ],
        "width": events.width,
        "timestamps": events.timestamps,
    }


def _clock(start: Any) -> dict[str, Any]:
    """Where a document's axis begins. A zone's offset stays what it was at that moment."""
    if not isinstance(start, pd.Timestamp):
        return {"start": float(start), "zone": ""}
    zone = start.strftime(" UTC%z") if start.tz else ""
    return {"start": start.tz_localize(None).timestamp(), "zone": zone}
