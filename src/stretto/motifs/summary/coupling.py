"""Do a motif's words keep time with one another, beyond what each word's own bursts explain?

A motif fitted to the same events always lines up with them. So motifs are found afresh on
alternate segments of time and tested on the others, against each word shifted on its own.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from stretto.inference.workers import Workers
from stretto.models.motifs import MotifData
from stretto.models.motifs.alignment import resemblance

from .coincidence import coincidences
from .relabelling import SAME_MOTIF

LEVEL = 0.05  # for all motifs of a fit together
NEAREST_TWIN = 0.4  # cosine that is enough for a twin that resembles no other motif more
BLOCK_LENGTHS = 4  # words are shifted within blocks of this many motif lengths
MOST_BLOCKS_A_SEGMENT = 8
MOST_BLOCKS_TESTED = 400
MOST_WORDS_TESTED = 40
LEAST_WORD_SHARE = 0.01
MOST_WORD_SHARE = 0.7  # In a model without bursts, such a word needs two more to be a sequence.
MOST_SEARCHED = 50_000  # events of a half
REPLICATES = 128
ROUNDS = 3  # of searching, at most: one search on half the time may miss a rare motif

Propose = Callable[[MotifData, np.random.Generator], NDArray]  # to the motifs' counts in those data


def coupling_p_values(
    data: MotifData, propose: Propose, tables: NDArray, seed: int, workers: Workers, bursts: bool
) -> NDArray[np.float64]:
    """For each table of counts, a p-value that is corrected for all the motifs and rounds.

    `bursts` says whether the model has its own account of them.
    """
    p_values, most = np.ones(len(tables)), 1.0 if bursts else MOST_WORD_SHARE
    for turn in range(ROUNDS):
        if (p_values <= LEVEL).all():
            break
        test = partial(_test_half, data, propose, tables, [seed, turn], most)
        log_p, tried = zip(*workers.map(test, [0, 1]), strict=True)
        corrected = np.exp(np.min(log_p, axis=0)) * max(sum(tried), 1) * ROUNDS
        p_values = np.minimum(p_values, corrected)
    return p_values


class _Blocks:
    """The blocks that hold events. None reaches over the end of its document."""

    def __init__(self, data: MotifData) -> None:
        self.width = BLOCK_LENGTHS * data.length
        place, self.bin = np.divmod(data.time, self.width)
        opens = np.append(True, (np.diff(place) != 0) | (np.diff(data.document) != 0))
        self.of_event, self.document = np.cumsum(opens) - 1, data.document[opens]
        self.widths = np.minimum(data.spans[self.document] - place[opens] * self.width, self.width)
        segment = np.clip(self.widths.size // 8, 1, MOST_BLOCKS_A_SEGMENT)
        self.half = np.arange(self.widths.size) // segment % 2

    def without(self, data: MotifData, half: int) -> MotifData:
        """The data with that half's blocks cut out, and time closed up."""
        cut = self.widths * (self.half == half)
        before = np.cumsum(cut) - cut
        before -= before[np.searchsorted(self.document, self.document)]
        removed = np.bincount(self.document, cut, data.spans.size).astype(np.int64)
        kept = self.half[self.of_event] != half
        return replace(
            data,
            document=data.document[kept],
            time=data.time[kept] - before[self.of_event[kept]],
            word=data.word[kept],
            spans=np.maximum(data.spans - removed, 1),
        )


def _test_half(
    data: MotifData, propose: Propose, tables: NDArray, seed: list[int], most: float, half: int
) -> tuple[NDArray, int]:
    """Log p-values on this half, and the number of motifs found without it."""
    rng = np.random.default_rng([*seed, half, 2**31])
    blocks, log_p = _Blocks(data), np.zeros(len(tables))
    if blocks.widths.size < 2:
        return log_p, 0
    rest = blocks.without(data, half)
    found = propose(rest.segment(0, MOST_SEARCHED) if rest.time.size > MOST_SEARCHED else rest, rng)
    if not len(found):
        return log_p, 0
    rough, held_out = resemblance(tables + 1e-12, found)[0], blocks.half[blocks.of_event] == half
    bars = np.where(rough == rough.max(axis=0), NEAREST_TWIN, SAME_MOTIF)
    for motif, twin in np.argwhere(rough >= bars):
        # Only the twin's words are free of the held-out events, so only they may be tested; and
        # they speak for this motif only if it has more than one of them.
        words, own = _main_words(found[twin], most), _main_words(tables[motif], most)
        if np.intersect1d(words, own).size > 1:
            activity, tested = _activity(data, blocks, held_out, words)
            of_twin = _log_p_value(activity, blocks.widths[tested], found[twin, words], rng)
            log_p[motif] = min(log_p[motif], of_twin)
    return log_p, len(found)


def _main_words(table: NDArray, most: float) -> NDArray:
    share = table.sum(axis=1) / table.sum()
    words = np.argsort(-share, kind="stable")[:MOST_WORDS_TESTED]
    return words[(share[words] >= LEAST_WORD_SHARE) & (share[words] <= most)]


def _activity(
    data: MotifData, blocks: _Blocks, held_out: NDArray, words: NDArray
) -> tuple[NDArray, NDArray]:
    """Block by word by bin, for the blocks in which most of the words are active, and those blocks.

    The choice looks only at counts, which shifts leave alone.
    """
    row = np.full(len(data.words), -1)
    row[words] = np.arange(words.size)
    events = np.flatnonzero(held_out & (row[data.word] >= 0))
    block, word = blocks.of_event[events], row[data.word[events]]
    pairs, counts = np.unique(block * words.size + word, return_counts=True)
    busy = np.bincount(pairs // words.size, np.sqrt(counts), blocks.widths.size)
    tested = np.sort(np.argsort(-busy, kind="stable")[: min(MOST_BLOCKS_TESTED, (busy > 0).sum())])
    kept = np.isin(block, tested)
    activity = np.zeros((tested.size, words.size, blocks.width))
    np.add.at(
        activity, (np.searchsorted(tested, block[kept]), word[kept], blocks.bin[events[kept]]), 1
    )
    return np.sqrt(activity), tested  # The root keeps one large burst from deciding.


def _log_p_value(
    activity: NDArray, widths: NDArray, table: NDArray, rng: np.random.Generator
) -> float:
    """A Chernoff bound on the chance that one replicate from each block sums to the observed."""
    n_blocks, n_words, width = activity.shape
    shifts = rng.integers(widths[:, None, None], size=(n_blocks, REPLICATES, n_words))
    shifts[:, 0] = 0
    energy = np.empty((n_blocks, REPLICATES))
    scratch = np.empty((n_words, 2 * width)), np.empty(width)
    coincidences(activity, widths, np.sqrt(table), shifts, *scratch, energy)
    spread = np.sqrt(energy.var(axis=1).sum())
    if spread <= 1e-9 * energy.sum():
        return 0.0
    excess = (energy - energy[:, :1]) / spread
    bounds = [logsumexp(t * excess, axis=1, b=1 / REPLICATES).sum() for t in np.geomspace(1, 64, 7)]
    return float(min(0.0, *bounds))
