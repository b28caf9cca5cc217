"""What the influence model takes as given: the observed words and a graph between processes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .transitions import Wiring

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


class Edge(NamedTuple):
    """The topic of `source` pulls on the topic that `target` takes `lag` slices later."""

    source: int
    target: int
    lag: int

    def turned(self) -> Edge:
        """The same link and lag, the other way round."""
        return Edge(self.target, self.source, self.lag)


def slice_order(processes: Iterable[int], edges: Iterable[Edge]) -> list[int]:
    """The processes, each after its same-slice parents."""
    sorter: TopologicalSorter[int] = TopologicalSorter({k: () for k in processes})
    for edge in sorted(edges):
        if edge.lag == 0:
            sorter.add(edge.target, edge.source)
    return list(sorter.static_order())


def is_acyclic(edges: Iterable[Edge]) -> bool:
    """Whether the same-slice edges form no loop. Lagged edges may."""
    try:
        slice_order((), edges)
    except CycleError:
        return False
    return True


@dataclass(frozen=True, eq=False)
class Corpus:
    """Each process's words in every time slice. A slice with no word is missing data."""

    counts: tuple[csr_array, ...]  # for each process, slice × its own vocabulary
    age: Integers  # slices since the recording began: 0 starts a new one
    context: Integers  # each slice's row of `drivers`
    drivers: Floats  # the distinct rows of the covariates
    processes: list[str]
    terms: list[str]  # the vocabularies end to end, as "process: word"
    covariates: list[str]
    # For the search: what other observed variables say of a process's topics, slice × topic.
    side_evidence: dict[int, Floats] = field(default_factory=dict)

    @cached_property
    def first_term(self) -> Integers:
        return np.cumsum([0, *(counts.shape[1] for counts in self.counts)])

    @cached_property
    def term_process(self) -> Integers:
        return np.repeat(np.arange(len(self.counts)), np.diff(self.first_term))

    @cached_property
    def free_covariates(self) -> int:
        """How many are not combinations of the others."""
        return int(np.linalg.matrix_rank(self.drivers)) if self.covariates else 0

    def vocabulary(self, process: int) -> slice:
        """Where a process's words lie among the terms."""
        return slice(self.first_term[process], self.first_term[process + 1])

    @cached_property
    def tokens(self) -> tuple[Integers, Integers]:
        """The slice and the term of every word, ordered by process and slice."""
        cells = [counts.tocoo() for counts in self.counts]
        count = np.concatenate([cell.data for cell in cells]).astype(np.int64)
        slices = np.concatenate([cell.row for cell in cells]).astype(np.int64)
        terms = np.concatenate([c.col + self.first_term[k] for k, c in enumerate(cells)])
        return slices.repeat(count), terms.astype(np.int64).repeat(count)


@dataclass(frozen=True, eq=False)
class Assemble:
    """Dynamic topic models joined along a graph.

    Arrays over topics are as long as the largest number of topics. A process with fewer leaves
    the last entries unused, and those follow their prior.
    """

    corpus: Corpus
    n_topics: Integers  # for each process
    edges: tuple[Edge, ...] = ()
    full_tables: bool = False
    candidates: tuple[Edge, ...] = ()  # every edge that the graph may hold
    max_lag: int = 1

    @cached_property
    def edge_index(self) -> dict[Edge, int]:
        return {edge: e for e, edge in enumerate(self.edges)}

    @cached_property
    def chosen(self) -> Integers:
        """1 for each candidate that is among the edges, and 0 for the others."""
        return np.array([edge in self.edge_index for edge in self.candidates], np.int64)

    def parents(self, process: int) -> list[Edge]:
        return [edge for edge in self.edges if edge.target == process]

    def edge_name(self, edge: Edge) -> str:
        names = self.corpus.processes
        return f"{names[edge.source]} -> {names[edge.target]} lag {edge.lag}"

    @property
    def coords(self) -> dict[str, Any]:
        topics = np.arange(self.n_topics.max())
        return {
            "process": self.corpus.processes,
            "term": self.corpus.terms,
            "covariate": self.corpus.covariates,
            "edge": [self.edge_name(edge) for edge in self.edges],
            "configuration": np.arange(self.n_configurations.sum()),
            "topic": topics,
            "previous_topic": topics,
            "parent_topic": topics,
        }

    @cached_property
    def n_configurations(self) -> Integers:
        """For each process, the rows of its full table. Without parents it needs none."""
        rows = np.zeros_like(self.n_topics)
        for source, target, _ in self.edges if self.full_tables else ():
            rows[target] = (rows[target] or self.n_topics[target]) * self.n_topics[source]
        return rows

    @cached_property
    def first_row(self) -> dict[str, int]:
        """Where each table begins once all are stacked into one matrix, row × topic."""
        n, width = len(self.n_topics), int(self.n_topics.max())
        sizes = {
            "initial": n,
            "persistence": n * width,
            "influence": len(self.edges) * width,
            "drive": n * len(self.corpus.covariates),
            "interaction": 0,
        }
        return dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))

    @property
    def n_rows(self) -> int:
        return self.first_row["interaction"] + int(self.n_configurations.sum())

    @cached_property
    def wiring(self) -> Wiring:
        n, width, first = len(self.n_topics), self.n_topics.max(), self.first_row
        inputs = [[(k, 1, first["persistence"] + k * width)] for k in range(n)]
        for e, (source, target, lag) in enumerate(self.edges):
            inputs[target].append((source, lag, first["influence"] + e * width))
        source, lags, row = np.array([each for own in inputs for each in own]).T.copy()
        rows = self.n_configurations
        return Wiring(
            n_topics=self.n_topics,
            order=np.array(slice_order(range(n), self.edges)),
            first_input=np.cumsum([0, *map(len, inputs)]),
            source=source,
            lag=lags,
            row=row,
            interaction_row=np.where(rows > 0, first["interaction"] + rows.cumsum() - rows, -1),
            age=self.corpus.age,
            context=self.corpus.context,
        )

    def stack(self, tables: dict[str, Any]) -> Floats:
        """The tables of log-odds as one matrix. Empty tables may be left out."""
        width = self.n_topics.max()
        present = [tables[name] for name in self.first_row if name in tables]
        return np.concatenate([np.reshape(table, (-1, width)) for table in present])

    def unstack(self, weights: Floats) -> dict[str, Floats]:
        n, width = len(self.n_topics), self.n_topics.max()
        initial, persistence, influence, drive, interaction = np.split(
            weights, list(self.first_row.values())[1:]
        )
        return {
            "initial": initial,
            "persistence": persistence.reshape(n, width, width),
            "influence": influence.reshape(len(self.edges), width, width),
            "drive": drive.reshape(n, len(self.corpus.covariates), width),
            "interaction": interaction,
        }

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        tables = self.unstack(np.empty((self.n_rows, self.n_topics.max())))
        return {name: table.shape for name, table in tables.items()}

    def odds(self, weights: Floats) -> tuple[Floats, Floats]:
        """What the kernels multiply: each row's odds, and each context's for every process."""
        drive = np.einsum("xc,kcs->xks", self.corpus.drivers, self.unstack(weights)["drive"])
        return _against_first(weights), np.ascontiguousarray(_against_first(drive))


def _against_first(log_odds: Floats) -> Floats:
    """A softmax leaves each row's level free, and under heavy tails its exponential overflows."""
    return np.exp(np.clip(log_odds - log_odds[..., :1], -100, 100))
