"""The result tables, and the trace's groups of aligned motifs and observed data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from stretto.data.events import Events
from stretto.models.motifs.shifts import shifted

from .draw import Draw
from .occurrences import Occurrences, spaced_origins
from .support import FoundMotif, from_onset

MOST_TABLE_VALUES = 20_000_000  # in the trace; past it, only the sums over words and over lags


def result_tables(
    events: Events, reported: Sequence[FoundMotif], length: int
) -> dict[str, pd.DataFrame]:
    numbers = np.arange(1, len(reported) + 1)
    tables = np.array([from_onset(one.phi, one.motif.onset) for one in reported])
    cells = pd.MultiIndex.from_product([numbers, events.words, range(length)])
    motifs = cells.to_frame(index=False, name=["motif", "word", "lag"])
    motifs["probability"] = tables.ravel()
    onsets = [one.motif.onset for one in reported]
    located = [by_document(events, length, one.occurrences) for one in reported]
    summary = pd.DataFrame(
        {
            "motif": numbers,
            "occurrences": np.array([one.occurrences.likely().start.size for one in reported], int),
            "events": np.array([round(one.events) for one in reported], int),
            "words_coupled": np.array([one.coupled for one in reported], bool),
            "coupling_p": np.array([float(f"{one.coupling_p:.2g}") for one in reported]),
            "chains": np.array([one.found_by.sum() for one in reported], int),
            "words": pd.array(
                [leading_words(table, events.words) for table in tables], dtype="str"
            ),
        }
    )
    return {
        "summary": summary,
        "motifs": motifs[motifs["probability"] > 0].reset_index(drop=True),
        "occurrences": occurrence_table(events, located, onsets),
    }


def occurrence_table(
    events: Events, found: Sequence[tuple[NDArray, Occurrences]], onsets: Sequence[int] | NDArray
) -> pd.DataFrame:
    """`found` holds, for each motif, the documents of its occurrences and those occurrences."""
    motif = np.repeat(np.arange(len(found)), [document.size for document, _ in found])
    none = *np.zeros((2, 0), np.int64), *np.zeros((2, 0))
    columns = zip(none, *((document, *one) for document, one in found), strict=True)
    document, start, size, probability = map(np.concatenate, columns)
    start = start + np.asarray(onsets, np.int64)[motif]
    table = {
        "document": events.documents[document],
        "motif": motif + 1,
        "start": events.time_of(document, start),
        "events": size.round(1),
        "probability": probability.round(3),
    }
    return pd.DataFrame(table).iloc[np.lexsort((motif, start, document))].reset_index(drop=True)


def by_document(events: Events, length: int, found: Occurrences) -> tuple[NDArray, Occurrences]:
    """From starts on the spaced axis to their documents, and starts in those."""
    origins = spaced_origins(events.spans, length)
    document = np.searchsorted(origins - 2 * length, found.start, "right") - 1
    return document, found._replace(start=found.start - origins[document])


def likely_starts(events: Events, reported: Sequence[FoundMotif], length: int) -> list[NDArray]:
    """For each motif, the documents and first bins of its likely occurrences."""
    located = (by_document(events, length, one.occurrences.likely()) for one in reported)
    return [
        np.array([document, likely.start + one.motif.onset])
        for one, (document, likely) in zip(reported, located, strict=True)
    ]


def words_in_order(table: NDArray, most: int) -> NDArray:
    """The words that carry a table's first 95%, at most so many, by the lag at which they peak."""
    share = table.sum(axis=1)
    heaviest = np.argsort(-share, kind="stable")
    words = heaviest[: min(most, np.searchsorted(np.cumsum(share[heaviest]), 0.95) + 1)]
    return words[np.argsort(peak_lags(table[words]), kind="stable")]


def peak_lags(table: NDArray) -> NDArray:
    weight = table**3 + np.finfo(float).tiny
    return weight @ np.arange(table.shape[-1]) / weight.sum(axis=-1)


def leading_words(table: NDArray, labels: pd.Index) -> str:
    return ", ".join(map(str, labels[words_in_order(table, 5)]))


def aligned_group(
    events: Events, reported: Sequence[FoundMotif], draws: Sequence[Sequence[Draw]], every: int
) -> xr.Dataset:
    """Each reported motif in each kept draw. A draw without the motif holds zeros."""
    n_words, length = draws[0][0].data.shape
    shape = len(draws), len(draws[0]), len(reported)
    whole = np.prod(shape) * n_words * length <= MOST_TABLE_VALUES
    size = np.zeros(shape, np.int64)
    by_word, by_lag = (
        np.zeros((*shape, n_words), np.float32),
        np.zeros((*shape, length), np.float32),
    )
    by_cell = np.zeros((*shape, n_words * whole, length), np.float32)
    sightings = sorted((s, m) for m, one in enumerate(reported) for s in one.motif.sightings)
    onsets, current = [one.motif.onset for one in reported], None
    for (c, d, k, shift, _), m in sightings:
        if current != (c, d):
            current, counts = (c, d), draws[c][d].counts()
        table = draws[c][d].phi(shifted(counts[k], shift - onsets[m]))
        size[c, d, m], by_word[c, d, m], by_lag[c, d, m] = (
            counts[k].sum(),
            table.sum(1),
            table.sum(0),
        )
        by_cell[c, d, m] = table[: n_words * whole]
    dims = "chain", "draw", "motif"
    background = np.array([[draw.inputs["background_words"] for draw in chain] for chain in draws])
    variables = {
        "events": (dims, size),
        "word_probability": ((*dims, "word"), by_word),
        "lag_probability": ((*dims, "lag"), by_lag),
        "background_words": (("chain", "draw", "word"), background),
    }
    if whole:
        variables["probability"] = (*dims, "word", "lag"), by_cell
    coords = {
        "chain": np.arange(shape[0]),
        "draw": np.arange(1, shape[1] + 1) * every - 1,
        "motif": np.arange(1, shape[2] + 1),
        "word": _labels(events.words),
        "lag": np.arange(length),
    }
    return xr.Dataset(variables, coords)


def data_groups(events: Events, draw: Draw, event_motif: NDArray) -> dict[str, xr.Dataset]:
    data = draw.data
    observed = xr.Dataset(
        {"events": (("event", "field"), data.observed)}, {"field": ["word", "time"]}
    )
    constant = xr.Dataset(
        {"event_document": ("event", data.document), "span": ("document", data.spans)},
        {"document": _labels(events.documents), "word": _labels(events.words)},
    )
    assignments = xr.Dataset(
        {"by_chain": (("chain", "event"), event_motif[:-1]), "motif": ("event", event_motif[-1])}
    )
    return {"observed_data": observed, "constant_data": constant, "assignments": assignments}


def _labels(labels: pd.Index) -> NDArray:
    """netCDF holds numbers and text."""
    return labels.to_numpy() if labels.dtype.kind in "iuf" else np.array(list(map(str, labels)))
