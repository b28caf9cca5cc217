"""--neighbours: which documents are linked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stretto.data.events import Events
from stretto.data.reading.parts import is_path
from stretto.data.reading.sources import read_beside
from stretto.errors import StrettoError


def read_neighbours(
    source: Any, events: Events, reading: Mapping[str, Any]
) -> tuple[np.ndarray, str | None]:
    """The labels of linked documents, from a table of pairs, a list of them or a NetworkX graph,
    and a note on any links that are left out."""
    if len(events.documents) < 2:
        raise StrettoError("--neighbours links documents: name their column with --document.")
    if hasattr(source, "edges"):
        source = list(source.edges())
    if isinstance(source, list | tuple | np.ndarray):
        source = pd.DataFrame(source).rename(columns=str)
    frame = read_beside(source, reading, "The neighbours").frame
    if frame.shape[1] < 2:
        raise StrettoError("--neighbours needs two columns, with a pair of documents in each row.")
    # A file with no header has a link where the names should be.
    cells = np.vstack([frame.columns.to_numpy(object), frame.to_numpy(object)])
    found = _positions(events.documents, cells)
    headless = is_path(source) and (found[0] >= 0).sum() >= 2
    cells, found = cells[not headless :], found[not headless :]

    matches = (found >= 0).sum(axis=0)
    ranked = np.argsort(-matches, kind="stable")
    if len(ranked) > 2 and 2 * matches[ranked[2]] > matches[ranked[1]]:
        raise StrettoError(
            "More than two columns of --neighbours could name documents: keep just two, with a "
            "pair in each row."
        )
    cells, pairs = (table[:, np.sort(ranked[:2])] for table in (cells, found))
    known = (pairs >= 0).all(axis=1)
    links = pairs[known & (pairs[:, 0] != pairs[:, 1])]
    if not links.size:
        raise StrettoError(
            "--neighbours links no two of the documents, which are named like "
            f"'{events.documents[0]}' and '{events.documents[1]}'."
        )
    note = None
    if not known.all():
        note = (
            f"links left out, to documents with no events such as '{cells[pairs < 0][0]}': "
            f"{np.sum(~known):,} of {known.size:,}"
        )
    return np.array(events.documents.astype(str).tolist())[links], note


def _positions(documents: pd.Index, cells: np.ndarray) -> np.ndarray:
    """Among the documents, or -1. A label matches as it is written, or else as text or a number."""
    known, labels = (pd.Series(list(map(str, x)), dtype=object) for x in (documents, cells.ravel()))
    found = pd.Series(np.nan, labels.index)
    for key in (pd.Series.copy, _plain, _number):
        keys = key(known).dropna().drop_duplicates(keep=False)
        found = found.fillna(key(labels).map(pd.Series(keys.index, keys)))
    return found.fillna(-1).to_numpy(np.int64).reshape(cells.shape)


def _plain(text: pd.Series) -> pd.Series:
    return text.str.normalize("NFKC").str.strip()


def _number(text: pd.Series) -> pd.Series:
    number = pd.to_numeric(_plain(text), errors="coerce")
    return number.where(number.abs() < 2**53)  # Longer ones would be rounded into one another.
