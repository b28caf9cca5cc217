"""Occurrences in a new document, with the motifs held fixed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stretto.models.motifs import MotifData

from .moves import MotifAndStart, ReseatEvents
from .state import State, as_stream

WARM_UP, DRAWS, SWEEPS = 20, 40, 2
_MOVES = ReseatEvents(), MotifAndStart(budget=8.0)
_SCALE = 2**28  # φ enters the kernels as counts that sum to this


class Seated(NamedTuple):
    """One draw for one document: its occurrences, and the background's share."""

    motif: NDArray
    start: NDArray
    size: NDArray
    share: float


def seat_under(
    phi: NDArray,
    background_words: NDArray,
    alpha: float,
    time: NDArray,
    word: NDArray,
    span: int,
    rng: np.random.Generator,
) -> list[Seated]:
    """Draws for one document's events, which are sorted by time."""
    n_motifs, n_words, length = phi.shape
    if not (n_motifs and time.size):
        none = np.zeros(0, np.int64)
        return [Seated(none, none, none, 1.0)] * DRAWS
    data = MotifData(np.zeros_like(word), time, word, np.array([span]), range(n_words), length)
    state = State(as_stream(data), n_words, n_motifs)
    counts = np.rint(phi * _SCALE).astype(np.int32)
    tables = state.tables = state.tables._replace(learn=0)
    tables.counts[:, :-1] = counts.reshape(n_motifs, -1).T
    tables.word_counts[:, :-1] = counts.sum(axis=2).T
    tables.total[:-1], tables.occupancy[:-1] = counts.sum(axis=(1, 2)), 1
    state.seed(rng)
    eta = np.full(data.shape, 1e-3)
    share, drawn = 0.5, []
    for _ in range(WARM_UP + DRAWS):
        state.set_prior(alpha, 0.0, eta, share, background_words)
        for move in _MOVES * SWEEPS:
            move(state)
        seated = state.seating.seated[0]
        share = rng.beta(1 + time.size - seated, 1 + seated)
        n, seating = state.n_occurrences, state.seating
        start = seating.start[:n] - length  # from the common axis
        drawn.append(Seated(seating.motif[:n].copy(), start, state.sizes.copy(), share))
    return drawn[WARM_UP:]
