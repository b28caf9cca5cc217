"""Covariates on their way into a motif model, and their effects on the way out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from stretto.data.covariates import values_at
from stretto.data.events import Events
from stretto.errors import StrettoError
from stretto.models.motifs.covariates import Covariates

MOST_VALUES = 50_000_000  # bins times covariates
MOST_LEVELS, STEP = 200, 0.05  # A covariate with more values is rounded to this many of its sd.


def as_covariates(table: Events, events: Events) -> Covariates:
    """Over the observed bins. Where a covariate has no value, it is taken to be at its mean."""
    document, first, end = events.observed().T
    spans, names = end - first, pd.Index(table.processes)
    if (bins := int(spans.sum())) * names.size > MOST_VALUES:
        raise StrettoError(
            f"{bins:,} bins of {names.size} covariates pass the limit of {MOST_VALUES:,} values: "
            "widen --bin, or keep less time with --epochs."
        )
    bin = np.arange(bins) + np.repeat(end - spans.cumsum(), spans)
    values = values_at(table, events, document.repeat(spans), bin)
    if constant := [str(name) for name in values if values[name].nunique() < 2]:
        raise StrettoError(f"The covariate {constant[0]!r} never changes: leave it out.")
    step = STEP * values.std()
    values = values.mask(
        np.broadcast_to(values.nunique() > MOST_LEVELS, values.shape),
        (values / step).round() * step,
    )
    return Covariates.of(list(map(str, names)), values.fillna(values.mean()).to_numpy(), spans)


def effects_table(
    names: Sequence[str], by_motif: xr.DataArray, background: np.ndarray
) -> pd.DataFrame:
    """The log of the factor on a rate, for one unit more of a covariate, with a 95% interval.

    `by_motif` is chain by draw by motif by covariate, and `background` draw by covariate.
    """
    series = (
        {int(m): by_motif.sel(motif=m).values for m in by_motif["motif"]} if by_motif.size else {}
    )
    rows = [
        (number, name, np.mean(draws), *np.quantile(draws, [0.025, 0.975]))
        for number, values in [*series.items(), (pd.NA, background)]
        if np.any(values)
        for name, draws in zip(names, np.reshape(values, (-1, len(names))).T, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["motif", "covariate", "effect", "low", "high"])
    table.insert(0, "rate_of", np.where(table["motif"].isna(), "background", "motif"))
    return table.astype({"motif": "Int64"}).assign(rate_ratio=np.exp(table["effect"].astype(float)))
