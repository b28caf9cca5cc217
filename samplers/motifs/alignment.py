"""Compare motifs' tables up to a shift in time."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft


def shifted_cosines(these: NDArray, those: NDArray) -> tuple[NDArray, NDArray]:
    """For each pair of word-by-lag tables, the best cosine over shifts, and that shift.

    A shift of d says that lag l in one of `these` is lag l + d in one of `those`.
    """
    length = these.shape[-1]
    n = fft.next_fast_len(2 * length - 1, real=True)
    ours, theirs = (fft.rfft(_unit(tables), n) for tables in (these, those))
    products = ours.transpose(2, 0, 1).conj() @ theirs.transpose(2, 1, 0)
    shifts = np.arange(1 - length, length)
    overlap = fft.irfft(products, n, axis=0)[shifts]
    return overlap.max(axis=0), shifts[overlap.argmax(axis=0)]


def shifted(table: NDArray, shift: int) -> NDArray:
    """The table with lag l moved to l + shift. What leaves the window is lost."""
    lags = np.arange(table.shape[-1]) - shift
    return np.where((lags >= 0) & (lags < lags.size), table[..., lags % lags.size], 0)


def _unit(tables: NDArray) -> NDArray:
    tables = tables.astype(np.float32)
    return tables / np.sqrt(np.square(tables).sum(axis=(1, 2), keepdims=True))
