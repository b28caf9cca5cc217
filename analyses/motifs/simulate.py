"""Recordings with known motifs, drawn in other ways than the model's."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

Shape = Callable[[Generator, int, int], NDArray]  # words, duration -> word by lag


def sequence(rng: Generator, words: int, duration: int) -> NDArray:
    """One word after another, each of which is now and then a bin early or late."""
    table = np.zeros((words, duration))
    steps = 4 * np.eye(duration) + np.eye(duration, k=1) + np.eye(duration, k=-1)
    table[rng.permutation(words)[:duration]] = steps * rng.uniform(1, 3, (duration, 1))
    return table


def chords(rng: Generator, words: int, duration: int) -> NDArray:
    """Three groups of words, each at one instant, with silence between."""
    table = np.zeros((words, duration))
    for lag in (0, rng.integers(2, duration - 2), duration - 1):
        table[rng.permutation(words)[:4], lag] = 1
    return table


def plateaus(rng: Generator, words: int, duration: int) -> NDArray:
    """Words that each stay active for a third of the duration."""
    table, held = np.zeros((words, duration)), duration // 3
    onsets = np.linspace(0, duration - held, 6).round().astype(int)
    for word, onset in zip(rng.permutation(words), onsets, strict=False):
        table[word, onset : onset + held] = 1
    return table


def scatter(rng: Generator, words: int, duration: int) -> NDArray:
    """Cells at random, in no order."""
    table = np.zeros(words * duration)
    table[rng.permutation(table.size)[: 2 * duration]] = rng.uniform(1, 3, 2 * duration)
    return table.reshape(words, duration)


@dataclass(frozen=True)
class Scenario:
    events: int = 100_000
    words: int = 50
    motifs: int = 6
    duration: int = 14  # bins
    size: float = 40  # mean events in an occurrence
    under_way: float = 1.0  # mean occurrences at once
    background: float = 0.2  # share of the events
    documents: int = 1
    last_weight: float = 1.0  # how often the last motif occurs, against each other one
    shapes: tuple[Shape, ...] = (sequence,)  # the motifs take these in turn
    burst: float = 1.0  # mean length of a run of one word in the background
    drift: float = 0.0  # amplitude of the slow waves in each word's log rate
    stretch: float = 1.0  # the most that an occurrence is slowed down or sped up

    @property
    def length(self) -> int:
        """What a user who does not know the duration might ask for."""
        return round(max(1.5, 1.2 * self.stretch) * self.duration)


SCENARIOS = {
    "half background": Scenario(background=0.5),
    "no background": Scenario(30_000, 30, 4, 10, background=0.0),
    "three at once": Scenario(motifs=8, under_way=3.0, documents=5),
    "one rare motif": Scenario(last_weight=0.1),
    "four shapes": Scenario(40_000, motifs=4, shapes=(sequence, chords, plateaus, scatter)),
    "background alone": Scenario(20_000, motifs=0, background=1.0),
}
ROUGH = Scenario(15_000, 40, 3, size=25, under_way=0.3, background=0.6)
SCENARIOS |= {
    "bursts": replace(ROUGH, burst=5),
    "drift": replace(ROUGH, drift=1.5),
    "stretch": replace(ROUGH, stretch=2),
    "all three": replace(ROUGH, burst=4, drift=1, stretch=1.5),
    "all three, 8 times each": replace(ROUGH, events=1_500, burst=3, drift=1, stretch=1.2),
    "bursts and drift alone": replace(ROUGH, motifs=0, background=1.0, burst=5, drift=1.5),
}
MILLION = Scenario(1_000_000, 200, 12, under_way=2.0, documents=20)


@dataclass(frozen=True, eq=False)
class Truth:
    events: pd.DataFrame  # document, time, word, and occurrence, which is -1 in the background
    tables: NDArray  # motif by word by lag
    occurrences: pd.DataFrame  # document, motif, start, stretch


def simulate(scenario: Scenario, seed: int) -> Truth:
    rng, s = np.random.default_rng([seed, 1729]), scenario
    shapes = (s.shapes[k % len(s.shapes)] for k in range(s.motifs))
    tables = np.array([shape(rng, s.words, s.duration) for shape in shapes])
    tables = tables.reshape(-1, s.words, s.duration)
    tables /= tables.sum(axis=(1, 2), keepdims=True)

    n = round(s.events * (1 - s.background) / s.size)
    span = round((n or s.events / s.size) * s.duration / s.under_way / s.documents) + s.duration
    weights = np.where(np.arange(s.motifs) == s.motifs - 1, s.last_weight, 1.0)
    motif = np.searchsorted(np.cumsum(weights), rng.random(n) * weights.sum())
    document, start = rng.integers(s.documents, size=n), rng.integers(span - s.duration, size=n)

    occurrence = np.repeat(np.arange(n), rng.poisson(s.size, n))
    cell = np.searchsorted(np.cumsum(tables), motif[occurrence] + rng.random(occurrence.size))
    _, word, lag = np.unravel_index(cell, tables.shape) if n else (cell, cell, cell)
    stray = round(s.events * s.background)
    events = pd.DataFrame(
        {
            "document": np.append(document[occurrence], rng.integers(s.documents, size=stray)),
            "time": np.append(start[occurrence] + lag, rng.integers(span, size=stray)),
            "word": np.append(word, rng.choice(s.words, stray, p=rng.dirichlet([3] * s.words))),
            "occurrence": np.append(occurrence, np.full(stray, -1)),
        }
    )
    stretch = s.stretch ** rng.uniform(-1, 1, n)
    if s.stretch != 1:
        lag = (stretch[occurrence] * (lag + rng.random(lag.size))).astype(int)
        events.loc[: lag.size - 1, "time"] = start[occurrence] + lag
    if s.burst != 1 or s.drift:
        events = pd.concat([events[: lag.size], _roughened(events[lag.size :], s, span, rng)])
    return Truth(
        events.sort_values(["document", "time", "word"], ignore_index=True),
        tables,
        pd.DataFrame({"document": document, "motif": motif, "start": start, "stretch": stretch}),
    )


def _roughened(stray: pd.DataFrame, s: Scenario, span: int, rng: Generator) -> pd.DataFrame:
    """Resampled under a wave for each word and one for all, and each then begins a run."""
    period, phase = rng.uniform(30, 90, s.words + 1) * s.duration, rng.random(s.words + 1)
    time = rng.integers(span, size=10 * len(stray))
    pool = stray.loc[stray.index.repeat(10)].assign(time=time)
    waves = sum(np.sin(2 * np.pi * (time / period[w] + phase[w])) for w in (pool["word"], -1))
    weights = np.exp(s.drift * waves)
    seeds = rng.choice(len(pool), round(len(stray) / s.burst), p=weights / weights.sum())
    runs = pool.iloc[seeds.repeat(1 + rng.poisson(s.burst - 1, seeds.size))]
    later = rng.integers(4, size=len(runs)) * (s.burst > 1)
    return runs.assign(time=np.minimum(runs["time"] + later, span - 1))
