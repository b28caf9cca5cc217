"""From events to the slices that the model sees."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from stretto.data.events import Events, Integers
from stretto.errors import StrettoError
from stretto.models.influence.assemble import Corpus, Floats

LONGEST_GAP = 100  # After more bins than this with no word at all, a new recording begins.
MAX_PROCESSES = 500
MAX_TOPIC_SLICES = 50_000_000  # processes × slices
MAX_WORDS = 50_000_000


class Slices(NamedTuple):
    """The bins that are kept, in order, and the slice of each row of the events."""

    document: Integers
    bin: Integers
    age: Integers
    of_row: Integers


def lay_out(events: Events) -> Slices:
    """Leave out long silences, so that memory follows the events and not their span."""
    assert events.processes is not None
    n = len(events.processes)
    if n > MAX_PROCESSES:
        raise StrettoError(
            f"{n:,} processes make {n * (n - 1):,} ordered pairs to score; the limit is "
            f"{MAX_PROCESSES} processes. Fit groups of them, or check --process."
        )
    if events.total > MAX_WORDS:
        raise StrettoError(
            f"{events.total:,} words need about {events.total * 50 / 1e9:.0f} GB; the limit is "
            f"{MAX_WORDS:,}. Fit a part, or for measurements use --wide --levels."
        )
    step = np.diff(events.bin, prepend=0)
    begins = (np.diff(events.document, prepend=-1) != 0) | (step > LONGEST_GAP + 1)
    if events.epochs is not None:  # Each is a recording of its own.
        offset = np.cumsum(events.spans) - events.spans
        firsts = offset[events.epochs[:, 0]] + events.epochs[:, 1]
        epoch = np.searchsorted(firsts, offset[events.document] + events.bin, "right")
        begins |= np.diff(epoch, prepend=-1) != 0
    of_row = np.cumsum(np.where(begins, 1, step)) - 1
    n_slices = int(of_row[-1]) + 1
    if n * n_slices > MAX_TOPIC_SLICES:
        raise StrettoError(
            f"{n:,} processes over {n_slices:,} slices need about {n * n_slices * 100 / 1e9:.0f} "
            f"GB; the limit is {MAX_TOPIC_SLICES:,} hidden topics. Raise --bin, or fit a part."
        )
    first = np.flatnonzero(begins).repeat(np.diff(of_row[begins], append=n_slices))
    age = np.arange(n_slices) - of_row[first]
    return Slices(events.document[first], events.bin[first] + age, age, of_row)


def vocabulary_of(events: Events) -> Integers:
    """The (process, word) pairs that occur, sorted. A process with none gets a stand-in."""
    assert events.process is not None and events.processes is not None
    silent = np.setdiff1d(np.arange(len(events.processes)), events.process)
    n_words = len(events.words)
    codes = np.union1d(events.process * n_words + events.word, silent * n_words)
    return np.column_stack(np.divmod(codes, n_words))


def build_corpus(
    events: Events, slices: Slices, vocabulary: Integers, covariates: pd.DataFrame
) -> Corpus:
    """Words outside the vocabulary are left out. `covariates` has a row for each slice."""
    assert events.process is not None and events.processes is not None
    codes = vocabulary @ [len(events.words), 1]
    rows = events.process * len(events.words) + events.word
    term = np.minimum(np.searchsorted(codes, rows), len(codes) - 1)
    known = codes[term] == rows
    cells = events.count[known].astype(float), (slices.of_row[known], term[known])
    by_term = csr_array(cells, shape=(len(slices.age), len(codes))).tocsc()
    first = np.flatnonzero(np.diff(vocabulary[:, 0], prepend=-1, append=-1))
    drivers: Floats = np.zeros((1, 0))
    context = np.zeros(len(slices.age), np.int64)
    if covariates.shape[1]:
        drivers, context = np.unique(covariates.to_numpy(float), axis=0, return_inverse=True)
    return Corpus(
        counts=tuple(by_term[:, a:b].tocsr() for a, b in pairwise(first)),
        age=slices.age,
        context=context,
        drivers=drivers,
        processes=[str(name) for name in events.processes[: len(first) - 1]],
        terms=[f"{events.processes[k]}: {events.words[w]}" for k, w in vocabulary],
        covariates=[str(name) for name in covariates],
    )
