"""Posterior predictive checks of a motif fit."""

from collections.abc import Callable, Sequence
from itertools import cycle, islice, pairwise

import numpy as np
from numpy.typing import NDArray

from stretto.data.events import Events
from stretto.models.motifs.draw import Draw
from stretto.models.motifs.neyman_scott.process import Clusters
from stretto.results.checks import Check, marking_runaways

from .summary.occurrences import spaced_origins

REPLICATES = 60
MOST_EVENTS = 50_000  # replicated: the earliest of longer data
PAIRED_WORDS = 8
STRETCHES = 20  # of time, for the rate


def predictive_checks(
    draws: Sequence[Draw], events: Events, rng: np.random.Generator
) -> list[Check]:
    """Compare the events and the occurrences with their replicates.

    Args:
        draws: One from each chain.
        events: With each epoch as a document, for the labels and the times that advice names.
        rng: For the replicates.
    """
    scattered = draws[0].replicate_occurrences(rng, REPLICATES)
    of_occurrences = _sizes(draws[0], events, rng), _gaps(draws[0], events, scattered)
    of_events = _event_checks(draws, events, rng)
    return [*of_events, *of_occurrences, _rate(draws[0], events, scattered, rng)]


def _extreme(events: Events, what: str, found: Clusters, values: NDArray) -> str:
    """A sentence on where the occurrence with the greatest of these values lies."""
    if not values.size or values.size != found.size.size:
        return ""
    most = values.argmax()
    (where,) = events.name_of([found.document[most]], [max(found.start[most], 0)])
    return f" The {what} is near {where}."


def _event_checks(draws: Sequence[Draw], events: Events, rng: np.random.Generator) -> list[Check]:
    """Words and times drawn again, given each draw's occurrences."""
    data, head, words = draws[0].data, slice(MOST_EVENTS), events.words
    origins = spaced_origins(data.spans, data.length)
    origin = origins[data.document[head]]
    samples = [(data.word[head], origin + data.time[head])]
    for draw in islice(cycle(draws), REPLICATES):
        document, time, word = draw.replicate(rng, MOST_EVENTS)
        samples.append((word, origins[document] + time))

    def over_samples(statistic: Callable[[NDArray, NDArray], NDArray]) -> tuple[NDArray, NDArray]:
        values = np.array([statistic(*sample) for sample in samples])
        sizes = [word.size for word, _ in samples]
        return values[0], marking_runaways(values[1:], sizes[1:], sizes[0])

    _, first, crowds = np.unique(samples[0][1], return_index=True, return_counts=True)
    busiest, event = int(crowds.max()), first[crowds.argmax()]
    (where,) = events.name_of([data.document[event]], [data.time[event]])
    fullest = f" The fullest bin is at {where}."
    crowding, lags = _classes(1, 2 * busiest), _classes(0, 2 * data.length)
    common = np.argsort(-np.bincount(data.word), kind="stable")[:PAIRED_WORDS]
    names, bins = words[common], data.spans.sum() * origin.size / data.time.size
    return [
        Check(
            "word counts",
            *over_samples(lambda word, _: np.bincount(word, minlength=len(words))),
            list(words),
            "word",
            "events",
            "The priors on words hold the fit away from their frequencies: weaken them.",
        ),
        Check(
            "events per bin",
            *over_samples(lambda _, t: _histogram(np.unique(t, return_counts=True)[1], crowding)),
            _named(crowding),
            "events in a bin",
            "bins",
            "Events are more, or less, crowded into bins than the model allows, as when a recorder "
            "gives at most one event of a word in a bin." + fullest,
        ),
        Check(
            "lagged co-occurrence",
            *over_samples(lambda word, time: _correlogram(word, time, common, lags, bins)),
            [f"{a}→{b} +{lag}" for lag in _named(lags) for a in names for b in names],
            "pair of common words, and lag in bins",
            "√(pairs / chance)",
            "The motifs miss some timing: a word's own rhythm or refractory gaps (pairs such as "
            "a→a), or patterns longer than the length." + fullest,
        ),
    ]


def _rate(
    draw: Draw, events: Events, scattered: Sequence[Clusters], rng: np.random.Generator
) -> Check:
    """With the occurrences scattered anew, or they would stand in for any change of rate."""
    data = draw.data
    ticks = (data.clock[data.document] + data.time)[:MOST_EVENTS]
    end = data.clock[-1] if data.time.size <= MOST_EVENTS else ticks[-1]
    edges = np.unique(np.linspace(0, end, STRETCHES + 1).astype(np.int64))

    def counts(ticks: NDArray) -> NDArray:
        return np.diff(np.searchsorted(np.sort(ticks), edges))

    home = np.searchsorted(data.clock, edges[:-1], "right") - 1
    labels = events.name_of(home, edges[:-1] - data.clock[home])
    replicates = (draw.replicate(rng, MOST_EVENTS, one) for one in scattered)
    rows = np.array([counts(data.clock[drawn.document] + drawn.time) for drawn in replicates])
    return Check(
        "event rate",
        counts(ticks),
        marking_runaways(rows, rows.sum(axis=1), ticks.size),
        labels,
        "the stretch of time that begins at",
        "events",
        "The rate changes over time in a way that the model lacks. Give what drives it with "
        "--covariates, or keep the steady stretches with --epochs.",
    )


def _sizes(draw: Draw, events: Events, rng: np.random.Generator) -> Check:
    observed, replicated = draw.replicate_sizes(rng, REPLICATES)
    classes = _classes(0, 4 * observed.max(initial=1))
    return Check(
        "occurrence sizes",
        _histogram(observed, classes),
        np.array([_histogram(sizes, classes) for sizes in replicated]),
        _named(classes),
        "events in an occurrence",
        "occurrences",
        "Sizes vary in another way than the model allows, as when a motif comes in two strengths. "
        "Eqs. 1-8 alone expect many small occurrences and a few large ones."
        + _extreme(events, "largest", draw.drawn, observed),
    )


def _gaps(draw: Draw, events: Events, scattered: Sequence[Clusters]) -> Check:
    data, classes = draw.data, _classes(0, draw.data.spans.max())

    def gaps(found: Clusters) -> NDArray:
        series = (found.kind * data.spans.size + found.document) * (2 * data.starts.max())
        apart = np.diff(np.sort(series + found.start))
        return _histogram(apart[apart < data.starts.max()], classes)

    ordered = draw.drawn.where(np.lexsort((draw.drawn.start, draw.drawn.document, draw.drawn.kind)))
    follows = (np.diff(ordered.kind, append=-1) == 0) & (np.diff(ordered.document, append=-1) == 0)
    closeness = np.where(follows, -np.diff(ordered.start, append=0), -np.inf)
    return Check(
        "occurrence gaps",
        gaps(draw.drawn),
        np.array([gaps(one) for one in scattered]),
        _named(classes),
        "bins between two occurrences of a motif",
        "gaps",
        "Occurrences keep a rhythm that the model's hazard of starts, if any, cannot follow. "
        "The motifs hold. If a clock drives them, give it with --period."
        + _extreme(events, "shortest gap", ordered, closeness),
    )


def _correlogram(
    word: NDArray, time: NDArray, chosen: NDArray, lags: NDArray, bins: float
) -> NDArray:
    """For each class of lags, how much more often than by chance one word follows another."""
    row, column = np.nonzero(word[:, None] == chosen)
    times, place = np.unique(time[row], return_inverse=True)
    cells = np.bincount(place * chosen.size + column, minlength=times.size * chosen.size)
    counts = cells.reshape(-1, chosen.size).astype(float)
    before = np.vstack([np.zeros(chosen.size), np.cumsum(counts, axis=0)])
    pairs = np.diff([counts.T @ before[np.searchsorted(times, times + g)] for g in lags], axis=0)
    pairs[0] -= np.diag(before[-1])  # An event is no pair with itself.
    chance = np.multiply.outer(np.diff(lags), np.outer(before[-1], before[-1]).clip(1)) / bins
    return np.sqrt(pairs / chance).ravel()  # The root tames the long tails of rare pairs.


def _classes(first: int, last: int) -> NDArray:
    """Edges that double, up to beyond `last`."""
    return np.unique(np.append(first, 2 ** np.arange(int(last).bit_length() + 1)))


def _histogram(values: NDArray, edges: NDArray) -> NDArray:
    return np.histogram(np.minimum(values, edges[-1] - 1), edges)[0]


def _named(edges: NDArray) -> list[str]:
    return [f"{low}" if high == low + 1 else f"{low}-{high - 1}" for low, high in pairwise(edges)]
