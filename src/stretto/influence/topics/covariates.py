"""Known drivers as the topic model's columns: knots around a clock, and covariates' levels."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from stretto.data.covariates import (
    from_arrays,
    levels_at,
    levels_of,
    period_in_bins,
    phase_at,
    read_covariates,
    to_arrays,
)
from stretto.data.events import Events

from .slices import Slices

__all__ = ["covariate_table", "from_arrays", "read_covariates", "to_arrays"]

CLOCK_KNOTS = 24


def covariate_table(
    events: Events, slices: Slices, period: Any, drivers: Events | None, lags: int | None = None
) -> pd.DataFrame:
    """One row a slice, one column a covariate of the model. Drivers act at lags 0 to `lags`.

    Fits of format 1 have no `lags`: their drivers act at once, and their clock follows UTC.
    """
    parts = [pd.DataFrame(index=range(len(slices.age)))]
    if period is not None:
        parts.append(_clock(events, slices, period, local=lags is not None))
    if drivers is not None:
        parts += [_levels(events, slices, drivers, lag) for lag in range((lags or 0) + 1)]
    return pd.concat(parts, axis=1)


def _clock(events: Events, slices: Slices, period: Any, local: bool) -> pd.DataFrame:
    """The phase, shared out between the two nearest of up to 24 knots around the period."""
    bins = period_in_bins(events, period)
    knots = min(int(bins), CLOCK_KNOTS)
    if local:
        position = phase_at(events, slices.document, slices.bin, period) * knots
    else:
        position = events.absolute_bin(slices.document, slices.bin) % bins * knots / bins
    distance = (position.round(1)[:, None] - np.arange(knots) + knots / 2) % knots - knots / 2
    names = [f"clock {knot}/{knots}" for knot in range(knots)]
    return pd.DataFrame(np.maximum(1 - np.abs(distance), 0).round(1), columns=names)


def _levels(events: Events, slices: Slices, drivers: Events, lag: int) -> pd.DataFrame:
    """An indicator for each level of each driver. A driver with no value has no effect."""
    found, levels = levels_at(drivers, events, slices.document, slices.bin, lag), levels_of(drivers)
    columns = {}
    for k, name in enumerate(found):
        for level in np.unique(levels[drivers.process == k]):
            word = drivers.words[level] if drivers.value is None else f"q{level + 1}"
            label = f"{name}: {word}" + (f", lag {lag}" if lag else "")
            columns[label] = (found[name] == level).astype(float)
    return pd.DataFrame(columns)
