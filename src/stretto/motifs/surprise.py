"""How unexpected each bin is, given the occurrences found and the usual rate of everything else."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from .fixed import FixedMotifs
from .summary.occurrences import Occurrences

LEAST_RATE = 1e-3  # events an occurrence; a motif's fainter cells are left to the background
_BINS_AT_ONCE = 20_000


def surprise(
    fixed: FixedMotifs, found: Sequence[Occurrences], time: NDArray, word: NDArray, span: int
) -> tuple[NDArray, NDArray]:
    """The bins within a motif's length of an event, and the surprise of each in nats.

    Each word's count in a bin is taken as Poisson. Surprise is minus the log probability of the
    counts, less its expected value, so it is about 0 where the fit holds, however busy the bin.
    Partial occurrences explain nothing, which is why a broken pattern stands out.
    """
    likely = [one.likely() for one in found]
    unexplained = max(time.size - sum(one.events.sum() for one in likely), 1.0)
    usual = fixed.other_words * unexplained / span
    bins = _near(time, fixed.length, span)
    pieces = np.array_split(bins, bins.size // _BINS_AT_ONCE + 1) if bins.size else []
    values = [_of_bins(piece, fixed, likely, usual, time, word) for piece in pieces]
    return bins, np.concatenate([np.zeros(0), *values])


def _of_bins(
    bins: NDArray,
    fixed: FixedMotifs,
    likely: Sequence[Occurrences],
    usual: NDArray,
    time: NDArray,
    word: NDArray,
) -> NDArray:
    events = slice(*np.searchsorted(time, [bins[0], bins[-1] + 1]))
    keys = [time[events] * usual.size + word[events]]
    n_events, rates = keys[0].size, [np.zeros(keys[0].size)]
    for table, typical, onset, one in zip(
        fixed.phi, fixed.typical_sizes, fixed.onsets, likely, strict=False
    ):
        near = slice(
            *np.searchsorted(one.start, [bins[0] - 2 * fixed.length, bins[-1] + fixed.length])
        )
        words, lags = np.nonzero(table * typical >= LEAST_RATE)
        offsets = onset + np.rint(one.stretch[near, None] * (lags - onset)).astype(np.int64)
        keys.append(((one.start[near, None] + offsets) * usual.size + words).ravel())
        rates.append(np.outer(one.events[near], table[words, lags]).ravel())
    cells, cell = np.unique(np.concatenate(keys), return_inverse=True)
    when, which = np.divmod(cells, usual.size)
    count = np.bincount(cell[:n_events], minlength=cells.size)
    rate = usual[which] + np.bincount(cell, np.concatenate(rates), cells.size)
    # Only these cells differ from an empty bin with no occurrence.
    change = _excess(count, rate) - _excess(0, usual)[which]
    row = np.searchsorted(bins, when).clip(max=bins.size - 1)
    return _excess(0, usual).sum() + np.bincount(row, change * (bins[row] == when), bins.size)


def _excess(count: NDArray | int, rate: NDArray) -> NDArray:
    log_rates, entropies = _poisson_entropies()
    entropy = np.exp(np.interp(np.log(rate), log_rates, np.log(entropies)))
    entropy = np.where(
        rate > np.exp(log_rates[-1]), np.log(2 * math.e * math.pi * rate) / 2, entropy
    )
    return rate - count * np.log(rate) + gammaln(count + 1) - entropy


@cache
def _poisson_entropies() -> tuple[NDArray, NDArray]:
    log_rate, n = np.linspace(-30, 5, 1000)[:, None], np.arange(300)
    log_mass = n * log_rate - np.exp(log_rate) - gammaln(n + 1)
    return log_rate.ravel(), -(np.exp(log_mass) * log_mass).sum(axis=1)


def _near(time: NDArray, reach: int, span: int) -> NDArray:
    times = np.unique(time)
    end = np.minimum(times + reach, span)
    begin = np.maximum(times - reach + 1, np.append(0, end[:-1]))
    return np.repeat(end - np.cumsum(end - begin), end - begin) + np.arange((end - begin).sum())
