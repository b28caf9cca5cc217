"""Occurrences as a pynapple `IntervalSet`."""

from typing import Any

import numpy as np
import pandas as pd

from stretto.data.extras import import_extra
from stretto.errors import StrettoError

_APART = 1e-6  # pynapple joins intervals that touch, and drops those with no duration.


def to_interval_set(occurrences: pd.DataFrame) -> Any:
    """An interval for each row's `start` and `end`, with the other columns as metadata.

    An `IntervalSet` cannot hold overlaps, so an occurrence ends where the next one starts.
    Timestamps become seconds since 1970.
    """
    pynapple = import_extra("pynapple", "pynapple", "An IntervalSet")
    table = occurrences.sort_values(["start", "end"], ignore_index=True)
    start, end = (_seconds(table.pop(name)) for name in ("start", "end"))
    if "document" in table:
        extent = pd.DataFrame({"start": start, "end": end}).groupby(table["document"], sort=False)
        if (extent["start"].min().to_numpy()[1:] < extent["end"].max().to_numpy()[:-1]).any():
            raise StrettoError(
                "The documents overlap in time, and an IntervalSet has one clock: "
                "take the occurrences of one document."
            )
    steps = 2 * _APART * np.arange(len(start))
    start = np.maximum.accumulate(start - steps) + steps  # Equal starts move apart.
    end = np.minimum(np.maximum(end, start + _APART), np.append(start[1:] - _APART, np.inf))
    return pynapple.IntervalSet(start, end, metadata=table if table.size else None)


def _seconds(times: pd.Series) -> np.ndarray:
    if times.dtype.kind == "M":
        return pd.DatetimeIndex(times).as_unit("us").asi8 / 1e6
    return times.to_numpy(float)
