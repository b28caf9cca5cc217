"""From the occurrences of many draws to one list, each with its posterior probability."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stretto.models.motifs.data import document_origins

LIKELY = 0.5  # probability
REAL_SIZE = 0.5  # of the typical size, for an occurrence's posterior mean
SEEN_SIZE = 0.2  # of the typical size, for one draw to count as holding it
LEAST_PROBABILITY = 0.05
UNRESOLVED = 0.7  # a table that resembles its shifted self this much cannot tell two starts apart


class Occurrences(NamedTuple):
    start: NDArray[np.int64]  # in bins
    events: NDArray[np.float64]
    probability: NDArray[np.float64]

    def likely(self) -> "Occurrences":
        kept = self.probability >= LIKELY
        return Occurrences(self.start[kept], self.events[kept], self.probability[kept])


def spaced_origins(spans: NDArray, length: int) -> NDArray[np.int64]:
    """Documents on one axis, too far apart for shifted starts or long lags to reach the next."""
    return document_origins(spans, 4 * length)


def pooled(start: NDArray, size: NDArray) -> tuple[NDArray, NDArray]:
    """The CRP may seat one occurrence's events at several tables with one start."""
    starts, table = np.unique(start, return_inverse=True)
    return starts, np.bincount(table, size)


def summarise(
    seen: Sequence[tuple[NDArray, NDArray]],
    n_draws: int,
    table: NDArray,
    typical: float,
    episode_reach: int,
) -> Occurrences:
    """One motif's occurrences, from each draw's pooled starts and sizes.

    The heaviest start goes first, and claims from each draw the nearest occurrence within reach.
    Two that stand side by side in the same draws therefore stay two.
    """
    draw = np.repeat(np.arange(len(seen)), [starts.size for starts, _ in seen])
    start, size = (np.concatenate(column) for column in zip(*seen, strict=True))
    order = np.flatnonzero(size >= SEEN_SIZE * typical)
    order = order[np.argsort(start[order], kind="stable")]
    draw, start, size = draw[order], start[order], size[order]
    blur = _blur(table)
    reach = max(2 * blur + 1, episode_reach)

    peaks, weight = pooled(start, size)
    edges = np.searchsorted(start, np.column_stack([peaks - reach, peaks + reach + 1]))
    free, rows = np.ones(start.size, bool), []
    for peak in np.argsort(-weight, kind="stable"):
        near = edges[peak, 0] + np.flatnonzero(free[edges[peak, 0] : edges[peak, 1]])
        distance = np.abs(start[near] - peaks[peak])
        if near.size < LEAST_PROBABILITY * n_draws or distance.min() > 0:
            continue
        nearest = np.full(len(seen), reach + 1)
        np.minimum.at(nearest, draw[near], distance)
        claimed = near[distance <= np.maximum(nearest[draw[near]], blur)]
        free[claimed] = False
        holders = np.count_nonzero(nearest <= reach)
        rows.append((peaks[peak], size[claimed].sum() / holders, holders / n_draws))
    starts, events, probability = np.array(sorted(rows), float).reshape(-1, 3).T
    real = (events >= REAL_SIZE * typical) & (probability >= LEAST_PROBABILITY)
    return Occurrences(starts[real].astype(np.int64), events[real], probability[real])


def _blur(table: NDArray) -> int:
    """The largest shift that the table cannot resolve."""
    energy, shift = np.square(table).sum(), 1
    while (table[:, shift:] * table[:, :-shift]).sum() >= UNRESOLVED * energy:
        shift += 1
    return shift - 1
