"""Find a fit's motifs in new recordings, one document at a time."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stretto.data.events import Events
from stretto.data.reading import list_parts, read_events
from stretto.inference.workers import Workers

from .fixed import FixedMotifs
from .summary.tables import occurrence_table
from .surprise import surprise

_EVENTS_A_TASK = 200_000


@dataclass(frozen=True, eq=False)
class Applied:
    """What a fit makes of new recordings.

    occurrences: document, motif, start, events, probability, as in a fit.
    surprise: document, time, surprise.
    unseen_words: word, events, for the words that the fit has not seen.
    """

    occurrences: pd.DataFrame
    surprise: pd.DataFrame
    unseen_words: pd.DataFrame


def apply_in_pieces(
    fixed: FixedMotifs, like: Events, source: Any, seed: int, workers: Workers, **reading: Any
) -> Iterator[Applied]:
    """Results for a few whole documents at a time. Workers read the parts of a corpus."""
    read: Callable[[Any], Events] = partial(read_events, like=like.without_rows(), **reading)
    pieces = list_parts(source, reading.get("document"))
    if len(pieces) == 1:
        events = read(pieces[0])
        if not workers.quiet:
            print(f"Read {events.describe()}", flush=True)
        task = np.cumsum(np.bincount(events.document, events.count, events.spans.size))
        groups = events.documents.groupby(task // _EVENTS_A_TASK)
        pieces, read = [events.select(group) for group in groups.values()], read_events
    # Loads the kernels before the workers fork.
    fixed.sample(np.zeros(1, np.int64), np.zeros(1, np.int64), 1, np.random.default_rng(0))
    return workers.map(lambda piece: _apply(fixed, read(piece), seed), pieces)


def joined(pieces: list[Applied]) -> Applied:
    tables = [[vars(piece)[name] for piece in pieces] for name in vars(pieces[0])]
    occurrences, surprises, unseen = (pd.concat(table, ignore_index=True) for table in tables)
    return Applied(occurrences, surprises, total_unseen(unseen))


def total_unseen(unseen: pd.DataFrame) -> pd.DataFrame:
    totals = unseen.groupby("word", sort=False, as_index=False)["events"].sum()
    return totals.sort_values("events", ascending=False, kind="stable", ignore_index=True)


def documents_of(events: Events, n_known: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each document's position, times and words, one row an event. Unseen words become one."""
    bounds = np.searchsorted(events.document, np.arange(events.spans.size + 1))
    for d in range(events.spans.size):
        rows = slice(bounds[d], bounds[d + 1])
        time, word = (np.repeat(a[rows], events.count[rows]) for a in (events.bin, events.word))
        yield d, time, np.minimum(word, n_known)


def _apply(fixed: FixedMotifs, events: Events, seed: int) -> Applied:
    n_known = fixed.all_words.size - 1
    unseen = pd.DataFrame({"word": events.words[events.word], "events": events.count})
    unseen = unseen[events.word >= n_known]
    pieces = []
    for d, time, word in documents_of(events, n_known):
        label, span = events.documents[d], int(events.spans[d])
        # Seeded by label, so that a document's result does not depend on its company.
        rng = np.random.default_rng([seed, zlib.crc32(str(label).encode())])
        found = fixed.occurrences(fixed.sample(time, word, span, rng))
        bins, values = surprise(fixed, found, time, word, span)
        when = events.time_of(np.full(bins.size, d), bins)
        surprises = pd.DataFrame({"document": label, "time": when, "surprise": values.round(3)})
        occurrences = occurrence_table(
            events, [(np.full(f.start.size, d), f) for f in found], fixed.onsets
        )
        pieces.append(Applied(occurrences, surprises, unseen if d == 0 else unseen[:0]))
    return joined(pieces)
