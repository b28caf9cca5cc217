"""Recordings drawn from the influence model, with a known graph."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from stretto.models.influence.assemble import Assemble, Corpus, Edge, Floats, Integers
from stretto.models.influence.transitions import simulate_topics

Link = tuple[str, str, int]  # source, target, lag


@dataclass(frozen=True, eq=False)
class Truth:
    """Parameters of the influence model. Processes are named p0, p1, ... and words count from 0."""

    edges: tuple[Edge, ...]
    persistence: Floats  # process × previous topic × topic
    influence: Floats  # edge × parent's topic × topic
    drive: Floats  # process × phase of the clock × topic
    topic_words: Floats  # process × topic × word

    @property
    def names(self) -> list[str]:
        last = len(self.persistence) - 1
        return [f"p{k:0{len(str(last))}}" for k in range(last + 1)]

    @property
    def links(self) -> set[Link]:
        return {(self.names[a], self.names[b], lag) for a, b, lag in self.edges}

    def assemble(
        self, n_slices: int, events: pd.DataFrame | None = None
    ) -> tuple[Assemble, Floats]:
        """For one recording, with or without its words: the assemble and its stacked log-odds."""
        (n, n_topics, n_words), period = self.topic_words.shape, self.drive.shape[1]
        counts = [csr_array((n_slices, n_words))] * n
        for k, (_, rows) in enumerate(() if events is None else events.groupby("process")):
            cells = rows["count"].astype(float), (rows["time"], rows["word"])
            counts[k] = csr_array(cells, shape=(n_slices, n_words))
        corpus = Corpus(
            counts=tuple(counts),
            age=np.arange(n_slices),
            context=np.arange(n_slices) % max(period, 1),
            drivers=np.eye(max(period, 1), period),
            processes=self.names,
            terms=[f"{name}: {word}" for name in self.names for word in range(n_words)],
            covariates=[f"phase {phase}" for phase in range(period)],
        )
        assemble = Assemble(corpus, np.full(n, n_topics), self.edges)
        return assemble, assemble.stack(vars(self) | {"initial": np.zeros((n, n_topics))})

    def draw_topics(self, n_slices: int, rng: np.random.Generator) -> Integers:
        """process × slice."""
        assemble, weights = self.assemble(n_slices)
        uniform = rng.random((len(self.names), n_slices))
        return simulate_topics(assemble.wiring, *assemble.odds(weights), uniform)

    def draw_events(self, topics: Integers, words: int, rng: np.random.Generator) -> pd.DataFrame:
        """time, process, word, count: that many words for each process in each slice."""
        parts = []
        for name, table, own in zip(self.names, self.topic_words, topics, strict=True):
            cells = csr_array(rng.multinomial(words, table[own])).tocoo()
            columns = {"time": cells.row, "process": name, "word": cells.col, "count": cells.data}
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)

    def record(self, n_slices: int, words: int = 5, seed: int = 0) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        return self.draw_events(self.draw_topics(n_slices, rng), words, rng)

    def with_clock(self, period: int, amplitude: float = 1.0) -> Truth:
        """Every process's topics take turns in being favoured, once a period."""
        n, n_topics, _ = self.persistence.shape
        angle = np.arange(period)[:, None] / period - np.arange(n_topics) / n_topics
        return replace(self, drive=np.tile(amplitude * np.cos(2 * np.pi * angle), (n, 1, 1)))


def plant(
    n_processes: int,
    edges: Iterable[tuple[int, int, int]],
    *,
    n_topics: int = 3,
    n_words: int = 15,
    overlap: float = 0.5,
    stickiness: float = 2.0,
    pull: float = 1.5,
    seed: int = 0,
) -> Truth:
    """Each topic of a parent adds `pull` to the log-odds of one topic of its child.

    A topic gives `overlap` of its mass to the whole vocabulary, and the rest to words of its own.
    """
    rng, graph = np.random.default_rng(seed), tuple(sorted(Edge(*edge) for edge in edges))
    same = np.eye(n_topics)
    favoured = np.array([rng.permutation(same) for _ in graph]).reshape(-1, n_topics, n_topics)
    frequency = rng.gamma(2.0, size=(n_processes, 1, n_words))
    own = frequency * same[:, np.arange(n_words) * n_topics // n_words]
    own, frequency = (part / part.sum(axis=2, keepdims=True) for part in (own, frequency))
    return Truth(
        edges=graph,
        persistence=np.tile(stickiness * same, (n_processes, 1, 1)),
        influence=pull * favoured,
        drive=np.zeros((n_processes, 0, n_topics)),
        topic_words=(1 - overlap) * own + overlap * frequency,
    )


def random_graph(n_processes: int, n_edges: int, lagged: int = 0, seed: int = 0) -> list[Edge]:
    """Edges between distinct pairs, with no loop. The first `lagged` act one slice later."""
    rng = np.random.default_rng(seed)
    pairs = list(combinations(rng.permutation(n_processes).tolist(), 2))
    chosen = rng.choice(len(pairs), n_edges, replace=False)
    return [Edge(*pairs[i], int(place < lagged)) for place, i in enumerate(chosen)]


def links_of(edges: pd.DataFrame) -> set[Link]:
    """From a fit's table of edges."""
    return set(edges[["source", "target", "lag"]].itertuples(index=False, name=None))


def hamming_distance(truth: set[Link], found: set[Link]) -> int:
    """The structural Hamming distance: pairs of processes that are linked differently."""
    return len({frozenset((source, target)) for source, target, _ in truth ^ found})
