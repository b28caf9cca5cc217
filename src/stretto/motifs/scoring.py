"""The predictive score of held-out recordings, by completing them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stretto.data.events import Events
from stretto.results.score import BLOCKS, Score, block_of

from .apply import documents_of
from .fixed import FixedMotifs, Seated
from .summary.occurrences import pooled

HIDDEN_SHARE = 0.2


def completion_score(fixed: FixedMotifs, events: Events, seed: int) -> Score:
    """Find occurrences from four fifths of the events, and predict the word and time of the rest.

    The baseline has no motif: the fit's word frequencies, at uniform times.
    """
    fitted, baseline, n_hidden = np.zeros(BLOCKS), np.zeros(BLOCKS), 0
    hiding, rng = np.random.default_rng(0), np.random.default_rng(seed)  # all fits hide alike
    for d, time, word in documents_of(events, fixed.all_words.size - 1):
        span, hidden = int(events.spans[d]), hiding.random(time.size) < HIDDEN_SHARE
        drawn = fixed.sample(time[~hidden], word[~hidden], span, rng)
        alpha = float(fixed.alpha_per_event) * max(int((~hidden).sum()), 1)
        time, word = time[hidden], word[hidden]
        block = block_of(events.spans, np.full(time.size, d), time)
        predicted = _predictive(fixed, drawn, alpha, time, word, span)
        fitted += np.bincount(block, np.log(predicted), BLOCKS)
        baseline += np.bincount(block, np.log(fixed.all_words[word] / span), BLOCKS)
        n_hidden += time.size
    return Score(fitted, baseline, n_hidden)


def _predictive(
    fixed: FixedMotifs,
    drawn: Sequence[Seated],
    alpha: float,
    time: NDArray,
    word: NDArray,
    span: int,
) -> NDArray:
    """Eq. 9 summed over the seats of one more event, averaged over the draws."""
    if not len(fixed.phi):
        return fixed.all_words[word] / span
    per_seat = np.array([(1 - d.share) / (d.size.sum() + alpha) for d in drawn]) / len(drawn)
    motif, start, size = (np.concatenate([d[column] for d in drawn]) for column in range(3))
    weight = size * np.repeat(per_seat, [d.size.size for d in drawn])
    popularity = np.bincount(motif, minlength=len(fixed.phi)) / len(drawn) + 1
    in_new = popularity / popularity.sum() @ fixed.phi.sum(axis=2) / (span + fixed.length - 1)
    in_background = np.mean([d.share for d in drawn]) * fixed.background_words / span
    density = (in_background + alpha * per_seat.sum() * in_new)[word]
    for k in np.unique(motif):
        starts, weights = pooled(start[motif == k], weight[motif == k])
        row, end = (np.searchsorted(starts, t, "right") for t in (time - fixed.length, time))
        while (due := np.flatnonzero(row < end)).size:
            density[due] += (
                weights[row[due]] * fixed.phi[k, word[due], time[due] - starts[row[due]]]
            )
            row += 1
    return density
