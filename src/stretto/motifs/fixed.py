"""A fit's motifs held fixed, and the posterior of their occurrences in a new document."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stretto.models.motifs import MotifData
from stretto.samplers.motifs.moves import MotifAndStart, ReseatEvents
from stretto.samplers.motifs.state import State, as_prior, as_stream

from .summary.draw import Draw
from .summary.episodes import episodes
from .summary.findings import Found
from .summary.occurrences import Occurrences, pooled, summarise

WARM_UP, DRAWS, SWEEPS = 20, 40, 2
_MOVES = ReseatEvents(), MotifAndStart(budget=8.0)
_SCALE = 2**28  # φ enters the kernels as counts that sum to this


class Seated(NamedTuple):
    """One draw for one document: its occurrences, and the background's share."""

    motif: NDArray
    start: NDArray
    size: NDArray
    share: float


@dataclass(frozen=True, eq=False)
class FixedMotifs:
    """Posterior means. The reported motifs come first; the rest only take up their own events.

    The last word stands for every word that the fit has not seen.
    """

    phi: NDArray  # motif by word by lag
    onsets: NDArray  # by reported motif, like the next two
    typical_sizes: NDArray
    episode_reaches: NDArray
    background_words: NDArray
    other_words: NDArray  # of the events outside the reported motifs
    all_words: NDArray  # of all events
    alpha_per_event: NDArray  # the CRP keeps its occurrences' sizes when α grows with the events

    @classmethod
    def of(cls, found: Sequence[Found], draws: Sequence[Sequence[Draw]]) -> "FixedMotifs":
        every, data = [draw for chain in draws for draw in chain], draws[0][0].data
        reported = [one for one in found if one.reported]
        phi = np.array([one.phi for one in found if one.common]).reshape(-1, *data.shape)
        totals = np.bincount(data.word, minlength=len(data.words))
        others = np.maximum(totals - sum(one.motif.counts.sum(axis=1) for one in reported), 0)
        background = np.mean([draw.inputs["background_words"] for draw in every], axis=0)
        alpha = np.mean([draw.inputs["alpha"] for draw in every])
        return cls(
            phi=np.pad(phi, ((0, 0), (0, 1), (0, 0))),
            onsets=np.array([one.motif.onset for one in reported], np.int64),
            typical_sizes=np.array([one.typical_size for one in reported]),
            episode_reaches=np.array([one.episode_reach for one in reported], np.int64),
            background_words=_with_unseen(background * totals.sum()),
            other_words=_with_unseen(others),
            all_words=_with_unseen(totals),
            alpha_per_event=np.array(alpha * np.unique(data.document).size / totals.sum()),
        )

    @property
    def length(self) -> int:
        return self.phi.shape[2]

    def sample(
        self, time: NDArray, word: NDArray, span: int, rng: np.random.Generator
    ) -> list[Seated]:
        """Draws for one document's events, which are sorted by time."""
        n_motifs, n_words, length = self.phi.shape
        if not (n_motifs and time.size):
            none = np.zeros(0, np.int64)
            return [Seated(none, none, none, 1.0)] * DRAWS
        data = MotifData(np.zeros_like(word), time, word, np.array([span]), range(n_words), length)
        state = State(as_stream(data), n_words, n_motifs)
        counts = np.rint(self.phi * _SCALE).astype(np.int32)
        tables = state.tables = state.tables._replace(learn=0)
        tables.counts[:, :-1] = counts.reshape(n_motifs, -1).T
        tables.word_counts[:, :-1] = counts.sum(axis=2).T
        tables.total[:-1], tables.occupancy[:-1] = counts.sum(axis=(1, 2)), 1
        state.seed(rng)
        alpha, eta = float(self.alpha_per_event) * time.size, np.full(data.shape, 1e-3)
        share, drawn = 0.5, []
        for _ in range(WARM_UP + DRAWS):
            state.prior = as_prior(alpha, 0.0, eta, share, self.background_words)
            for move in _MOVES * SWEEPS:
                move(state)
            seated = state.seating.seated[0]
            share = rng.beta(1 + time.size - seated, 1 + seated)
            n, seating = state.n_occurrences, state.seating
            start = seating.start[:n] - length  # from the common axis
            drawn.append(Seated(seating.motif[:n].copy(), start, state.sizes.copy(), share))
        return drawn[WARM_UP:]

    def occurrences(self, drawn: Sequence[Seated]) -> list[Occurrences]:
        """Those of each reported motif, with starts in the document's own bins."""
        found = []
        for k, reach in enumerate(self.episode_reaches):
            tables = (pooled(d.start[d.motif == k], d.size[d.motif == k]) for d in drawn)
            seen = [episodes(*one, reach) for one in tables]
            found.append(summarise(seen, len(drawn), self.phi[k], self.typical_sizes[k], reach))
        return found


def _with_unseen(counts: NDArray) -> NDArray:
    """Add-one frequencies, with one more word that has never been seen."""
    return (np.append(counts, 0) + 1) / (counts.sum() + counts.size + 1)
