"""Known drivers of the processes: a clock, and measurements that the user supplies."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from stretto.data.durations import as_fraction, format_duration, parse_duration
from stretto.data.events import Events
from stretto.data.reading import read_events
from stretto.errors import StrettoError

from .slices import Slices

CLOCK_KNOTS = 24
LEVELS = 10
MOST_COVARIATES = 20
_SHARED_READING = ("time", "document", "date_format", "timezone", "encoding")


def read_covariates(source: Any, events: Events, reading: dict[str, Any]) -> Events:
    """A table with a time column and one column a driver, each cut into quantile levels."""
    if not isinstance(source, Events):
        options = {name: reading[name] for name in _SHARED_READING if name in reading}
        width = format_duration(as_fraction(events.width), events.timestamps)
        try:
            source = read_events(source, wide=True, levels=LEVELS, bin=width, **options)
        except StrettoError as error:
            raise StrettoError(f"In the covariates: {error}") from None
    for note in source.notes:
        if note.startswith("columns not used"):
            raise StrettoError(
                f"In the covariates, {note}. Give each category a column of 0 and 1."
            )
    if (source.width, source.timestamps) != (events.width, events.timestamps):
        raise StrettoError("The covariates need the same kind of time, and bin, as the events.")
    if source.processes is None or len(source.processes) > MOST_COVARIATES:
        raise StrettoError(f"The covariates need 1 to {MOST_COVARIATES} columns besides the time.")
    return source


def covariate_table(
    events: Events, slices: Slices, period: Any, drivers: Events | None
) -> pd.DataFrame:
    """One row a slice, one column a covariate of the model."""
    parts = [pd.DataFrame(index=range(len(slices.age)))]
    if period is not None:
        parts.append(_clock(events, slices, period))
    if drivers is not None:
        parts.append(_levels(events, slices, drivers))
    return pd.concat(parts, axis=1)


def _clock(events: Events, slices: Slices, period: Any) -> pd.DataFrame:
    """The phase, shared out between the two nearest of up to 24 knots around the period."""
    bins = float(parse_duration(period, "period", events.timestamps) / as_fraction(events.width))
    if bins < 2:
        raise StrettoError(f"--period {period} is under two bins: raise it or lower --bin.")
    knots = min(int(bins), CLOCK_KNOTS)
    position = np.round(events.absolute_bin(slices.document, slices.bin) % bins * knots / bins, 1)
    distance = np.abs((position[:, None] - np.arange(knots) + knots / 2) % knots - knots / 2)
    names = [f"clock {knot}/{knots}" for knot in range(knots)]
    return pd.DataFrame(np.maximum(1 - distance, 0).round(1), columns=names)


def _levels(events: Events, slices: Slices, drivers: Events) -> pd.DataFrame:
    """An indicator for each level of each driver. A driver with no value has no effect."""
    assert drivers.process is not None and drivers.processes is not None
    # Covariates with one document serve all.
    document = drivers.documents.astype(str).get_indexer(events.documents.astype(str))
    document *= len(drivers.documents) > 1
    wanted = [document[slices.document], events.absolute_bin(slices.document, slices.bin)]
    columns = {}
    for k, name in enumerate(drivers.processes):
        rows = np.flatnonzero(drivers.process == k)
        when = [drivers.document[rows], drivers.absolute_bin(drivers.document, drivers.bin)[rows]]
        by_bin = pd.Series(drivers.word[rows]).groupby(when).quantile(interpolation="lower")
        level = by_bin.reindex(pd.MultiIndex.from_arrays(wanted)).to_numpy(float)
        if (covered := np.isfinite(level).mean()) < 0.5:
            raise StrettoError(
                f"The covariate {name!r} has a value in only {covered:.0%} of the events' bins: "
                "give it one for each bin, with the same times and documents."
            )
        for word in np.unique(drivers.word[rows]):
            columns[f"{name}: {drivers.words[word]}"] = (level == word).astype(float)
    return pd.DataFrame(columns)


def to_arrays(drivers: Events) -> dict[str, np.ndarray]:
    return {"netcdf": np.frombuffer(drivers.to_dataset().to_netcdf(engine="h5netcdf"), np.uint8)}


def from_arrays(arrays: dict[str, np.ndarray]) -> Events:
    return Events.from_dataset(xr.load_dataset(arrays["netcdf"].tobytes(), engine="h5netcdf"))
