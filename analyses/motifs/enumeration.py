"""The posterior of a tiny motif problem, by listing every state. It shares no code with a sampler.

A state's probability is built up as the urns of Eqs. 1-8 would generate it, one event at a time.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stretto.models.motifs import MotifData


class Listed(NamedTuple):
    """Occurrences and motifs are numbered in order of appearance."""

    seat: tuple[int, ...]  # by event; -1 in the background
    motif: tuple[int, ...]  # by occurrence
    start: tuple[int, ...]  # by occurrence, in its document's bins


def states(data: MotifData, background: bool) -> Iterator[Listed]:
    for seat in _partitions(data.time.size, background):
        members = [np.flatnonzero(np.equal(seat, o)) for o in range(max(seat) + 1)]
        if any(np.ptp(data.document[events]) for events in members):
            continue
        starts = [
            range(data.time[events].max() - data.length + 1, data.time[events].min() + 1)
            for events in members
        ]
        for motif, start in product(_partitions(len(members), False), product(*starts)):
            yield Listed(seat, motif, start)


def joint(
    data: MotifData, state: Listed, alpha: Any, gamma: Any, eta: NDArray, share: Any, words: NDArray
) -> Any:
    """p(state, events). The parameters may carry leading axes that broadcast together.

    `alpha` may be a tuple, with an entry for each document.
    """
    probability: Any = 1.0
    in_document: Counter[int] = Counter()
    at_table: Counter[int] = Counter()
    tables_of: Counter[int] = Counter()
    events_of: Counter[int] = Counter()
    in_cell: Counter[tuple[int, int, int]] = Counter()
    for j, time, word, o in zip(data.document, data.time, data.word, state.seat, strict=True):
        if o < 0:
            probability = probability * share * words[..., word] / data.spans[j]
            continue
        k, lag = state.motif[o], time - state.start[o]
        own = alpha[j] if isinstance(alpha, tuple) else alpha
        probability = probability * (1 - share) * (at_table[o] or own) / (in_document[j] + own)
        if not at_table[o]:
            probability = probability * (tables_of[k] or gamma) / (tables_of.total() + gamma)
            probability = probability / (data.spans[j] + data.length - 1)
            tables_of[k] += 1
        probability = probability * (in_cell[k, word, lag] + eta[..., word, lag])
        probability = probability / (events_of[k] + eta.sum(axis=(-2, -1)))
        in_document[j] += 1
        at_table[o] += 1
        events_of[k] += 1
        in_cell[k, word, lag] += 1
    return probability


def posterior(data: MotifData, **parameters: Any) -> dict[Listed, float]:
    weights = {s: joint(data, s, **parameters) for s in states(data, parameters["share"] > 0)}
    evidence = sum(weights.values())
    return {state: weight / evidence for state, weight in weights.items()}


def _partitions(n: int, with_outsiders: bool) -> list[tuple[int, ...]]:
    labellings: list[tuple[int, ...]] = [()]
    for _ in range(n):
        labellings = [
            (*labels, label)
            for labels in labellings
            for label in range(-with_outsiders, max(labels, default=-1) + 2)
        ]
    return labellings
