"""What the draws say: which motifs the data support, when they occur, and which are coupled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stretto.inference.workers import Workers
from stretto.models.motifs.huddles import typical_size
from stretto.models.motifs.shifts import shifted

from . import coupling
from .consensus import Motif, match_motifs
from .draw import Draw
from .episodes import episode_reach, episodes
from .occurrences import Occurrences, pooled, spaced_origins, summarise

LEAST_EVIDENCE = np.log(1000)  # log Bayes factor, for a motif that is not coupled
FEWEST_OCCURRENCES = 2


@dataclass(frozen=True, eq=False)
class FoundMotif:
    """A motif over all chains. Lags are those of the sampler's window; starts are spaced."""

    motif: Motif
    phi: NDArray[np.float64]
    occurrences: Occurrences
    typical_size: float
    episode_reach: int
    found_by: NDArray[np.bool_]
    coupling_p: float

    @property
    def coupled(self) -> bool:
        return self.coupling_p <= coupling.LEVEL

    @property
    def supported(self) -> bool:
        return self.coupled or self.motif.evidence >= LEAST_EVIDENCE

    @property
    def common(self) -> bool:
        return bool(self.found_by.mean() >= 0.5)

    @property
    def reported(self) -> bool:
        recurs = np.count_nonzero(self.occurrences.probability >= 0.5) >= FEWEST_OCCURRENCES
        return self.supported and self.common and bool(recurs)

    @property
    def events(self) -> float:
        return float(self.motif.counts.sum())


def find(
    refit: coupling.Refit, draws: Sequence[Sequence[Draw]], seed: int, workers: Workers
) -> list[FoundMotif]:
    """Every lasting motif. The reported ones come first: coupled before others, then by size."""
    motifs, data = match_motifs(draws), draws[0][0].data
    tables = np.array([motif.counts for motif in motifs])
    p_values = coupling.coupling_p_values(data, refit, tables, seed, workers)
    n_draws = sum(map(len, draws))
    eta = sum(draw.inputs["eta"] for chain in draws for draw in chain) / n_draws
    origins = spaced_origins(data.spans, data.length)
    found = []
    for motif, p_value in zip(motifs, p_values, strict=True):
        seen = []
        for sighting in motif.sightings:
            draw = draws[sighting.chain][sighting.draw]
            mine = np.flatnonzero(draw.motif == sighting.motif)
            start = origins[draw.document[mine]] + draw.start[mine]
            seen.append(pooled(start - sighting.shift, draw.size[mine]))
        reach = episode_reach(seen, data.length)
        seen = [episodes(*one, reach) for one in seen]
        typical = typical_size(np.concatenate([sizes for _, sizes in seen]))
        occurrences = summarise(seen, n_draws, motif.counts, typical, reach)
        phi = (motif.counts + eta) / (motif.counts + eta).sum()
        found_by = motif.found_by(draws)
        found.append(FoundMotif(motif, phi, occurrences, typical, reach, found_by, p_value))
    return sorted(found, key=lambda one: (not one.reported, not one.coupled, -one.events))


def from_onset(table: NDArray, onset: int) -> NDArray:
    """The table with lag 0 where its activity begins."""
    moved = shifted(table, -onset)
    return moved / moved.sum(axis=(-2, -1), keepdims=True)


def event_motifs(
    reported: Sequence[FoundMotif], draws: Sequence[Sequence[Draw]]
) -> NDArray[np.int16]:
    """Each event's likeliest motif, from 1, or 0 for none: by each chain, and last by all."""
    numbers = [[np.zeros(draw.n_motifs, np.int16) for draw in chain] for chain in draws]
    for number, one in enumerate(reported, 1):
        for sighting in one.motif.sightings:
            numbers[sighting.chain][sighting.draw][sighting.motif] = number
    n_events, choices = draws[0][0].seat.size, len(reported) + 1
    likeliest = np.empty((len(draws) + 1, n_events), np.int16)
    by_occurrence = [
        [np.append(number[draw.motif], 0) for draw, number in zip(*chain, strict=True)]
        for chain in zip(draws, numbers, strict=True)
    ]
    piece = max(1, 2**20 // choices)
    for begin in range(0, n_events, piece):
        events = slice(begin, begin + piece)
        votes = np.zeros((len(draws), min(piece, n_events - begin), choices), np.int16)
        row = np.arange(votes.shape[1]) * choices
        for c, chain in enumerate(draws):
            for draw, labels in zip(chain, by_occurrence[c], strict=True):
                votes[c].ravel()[row + labels[draw.seat[events]]] += 1
        likeliest[:-1, events] = votes.argmax(axis=2)
        likeliest[-1, events] = votes.sum(axis=0).argmax(axis=1)
    return likeliest
