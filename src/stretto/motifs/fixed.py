"""A fit's motifs held fixed, and the posterior of their occurrences in a new document."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stretto.samplers.motifs.held import Seated, seat_under

from .summary.draw import Draw
from .summary.episodes import episodes
from .summary.occurrences import Occurrences, pooled, summarise
from .summary.support import FoundMotif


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
    def of(cls, found: Sequence[FoundMotif], draws: Sequence[Sequence[Draw]]) -> "FixedMotifs":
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
        alpha = float(self.alpha_per_event) * time.size
        return seat_under(self.phi, self.background_words, alpha, time, word, span, rng)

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
