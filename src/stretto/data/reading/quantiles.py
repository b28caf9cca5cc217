"""Measurements as words: each process is cut into levels that are about equally common."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def quantile_words(
    values: NDArray[np.float64],
    process: NDArray[np.int64],
    processes: pd.Index,
    levels: int,
    known: dict[str, list[float]],
) -> tuple[NDArray[np.int64], dict[str, list[float]]]:
    """Each value's level, from 0, and the cut points. Processes in `known` keep theirs."""
    word, cuts = np.zeros(len(values), dtype=np.int64), dict(known)
    for index, rows in pd.Series(process).groupby(process).indices.items():
        name = str(processes[index])
        if name not in cuts:
            cuts[name] = _cut_points(values[rows], levels)
        word[rows] = np.searchsorted(cuts[name], np.nan_to_num(values[rows]))
    return word, cuts


def _cut_points(values: NDArray[np.float64], levels: int) -> list[float]:
    """Cuts fall between distinct values, so ties share a word and two values never make one."""
    distinct, repeats = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 2:
        return []
    share_below = np.cumsum(repeats[:-1]) / repeats.sum()
    nearest = np.interp(np.arange(1, levels) / levels, share_below, np.arange(len(share_below)))
    below = np.unique(np.rint(nearest).astype(int))
    return ((distinct[below] + distinct[below + 1]) / 2).tolist()
