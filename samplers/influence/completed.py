"""Scores of completed data, where each hidden topic is filled in, and hill-climbing on them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from stretto.models.influence.assemble import Edge, Floats, Integers, is_acyclic

from .family import Family
from .kernels import residual_information
from .softmax import maximise, predict
from .space import Graph, Map, Space

SHORTLIST = 4  # Candidate parents that are fitted in full, of those that the residuals point to.


class FamilyFit(NamedTuple):
    score: float
    weights: Floats


class CompletedScore:
    """BIC of each family's transitions at their posterior mode, plus the log prior of its edges."""

    def __init__(self, space: Space, topics: Integers) -> None:
        self.space, self.topics = space, topics
        self._fits: dict[tuple[int, Graph], FamilyFit] = {}
        self._scores: dict[tuple[int, Graph], float] = {}
        self._shortlists: dict[tuple[int, Graph], list[Edge]] = {}

    @property
    def edge_price(self) -> float:
        return self.space.edge_price

    def fit(self, k: int, parents: Graph) -> FamilyFit:
        if (k, parents) not in self._fits:
            family = self.space.family(k, parents)
            design, counts, _ = family.tabulate(self.topics)
            prior = family.prior(self.space.priors)
            weights, log_likelihood = maximise(design, counts, prior, prior.mean)
            score = log_likelihood - self.space.price(family)
            self._fits[k, parents] = FamilyFit(score, weights)
        return self._fits[k, parents]

    def __call__(self, k: int, parents: Graph) -> float:
        if (k, parents) not in self._scores:
            family = self.space.family(k, parents)
            self._scores[k, parents] = self.of(family) if self.space.allows(family) else -np.inf
        return self._scores[k, parents]

    def of(self, family: Family) -> float:
        """Whether or not the rules allow it."""
        return self.fit(family.process, frozenset(family.parents)).score

    def shortlist(self, k: int, parents: Graph) -> list[Edge]:
        """The edges that are worth trying to add."""
        if (k, parents) not in self._shortlists:
            edges = [edge for edge in self.space.candidates[k] if edge not in parents]
            # Residuals show no pure interaction, so full tables try every edge.
            if len(edges) > SHORTLIST and not self.space.rules.full_tables:
                design, _, case = self.space.family(k, parents).tabulate(self.topics)
                p = predict(design, self.fit(k, parents).weights)[case]
                source, _, lag = np.array(edges).T.copy()
                age, n = self.space.corpus.age, self.space.n_topics
                gains = residual_information(self.topics[k], p, self.topics, age, source, lag)
                gains /= (n[source] - 1) * (n[k] - 1) * self.space.penalty
                edges = [edges[i] for i in np.argsort(-gains, kind="stable") if gains[i] > 0.2]
            self._shortlists[k, parents] = edges
        return self._shortlists[k, parents]

    def additions(self, k: int, graph: Graph) -> list[Edge]:
        """The best few of the shortlist that would close no loop."""
        edges, below = self.shortlist(k, parents_in(graph, k)), descendants(graph, k)
        edges = [edge for edge in edges if edge.lag or edge.source not in below]
        return edges if self.space.rules.full_tables else edges[:SHORTLIST]

    def prepare(self, graph: Graph, map_: Map) -> None:
        """Score every process's candidate parents on the workers."""

        def explore(k: int) -> tuple[dict, ...]:
            local, parents = type(self)(self.space, self.topics), parents_in(graph, k)
            for edge in local.additions(k, graph):
                local(k, parents | {edge})
            return local._fits, local._scores, local._shortlists

        for fits, scores, shortlists in map_(explore, list(range(len(self.topics)))):
            self._fits |= fits
            self._scores |= scores
            self._shortlists |= shortlists


class MutualInformationScore(CompletedScore):
    """The poster's score, M · Σ I(X; Pa X) − (log M / 2) · DIM[G], one family at a time."""

    edge_price = 0.0

    def of(self, family: Family) -> float:
        _, counts, _ = family.tabulate(self.topics)
        # With covariates, each of their settings has a table of its own.
        dimension = family.dimension * len(self.space.corpus.drivers)
        return counts.sum() * mutual_information(counts) - self.space.penalty * dimension


def mutual_information(counts: Floats) -> float:
    """Between the rows and the columns of a table, under its empirical distribution."""
    joint = counts / counts.sum()
    margins = np.concatenate([joint.sum(axis=0), joint.sum(axis=1)])
    return float(xlogy(joint, joint).sum() - xlogy(margins, margins).sum())


def parents_in(graph: Graph, k: int) -> Graph:
    return frozenset(edge for edge in graph if edge.target == k)


def descendants(graph: Graph, k: int) -> set[int]:
    """k and whatever it reaches within a slice."""
    found, newest = {k}, {k}
    while newest := {b for a, b, lag in graph if lag == 0 and a in newest} - found:
        found |= newest
    return found


def best_operation(score: CompletedScore, graph: Graph) -> Graph | None:
    """The graph one addition, removal, reversal or change of lag away that scores best, if any
    scores better than this one."""
    parents = [parents_in(graph, k) for k in range(len(score.topics))]

    def gain(change: Graph) -> float:
        return sum(
            score(k, parents[k] ^ parents_in(change, k)) - score(k, parents[k])
            for k in sorted({edge.target for edge in change})
        )

    gains = {change: gain(change) for change in _changes(score, graph)}
    for change in sorted(gains, key=gains.__getitem__, reverse=True):
        if gains[change] > 1e-6 and is_acyclic(graph ^ change):
            return graph ^ change
    return None


def _changes(score: CompletedScore, graph: Graph) -> Iterator[Graph]:
    for k in range(len(score.topics)):
        yield from (frozenset({edge}) for edge in score.additions(k, graph))
    for edge in sorted(graph):
        yield frozenset({edge})
        for lag in range(score.space.rules.max_lag + 1):
            for other in (edge._replace(lag=lag), Edge(edge.target, edge.source, lag)):
                if other not in graph:
                    yield frozenset({edge, other})


def hill_climb(score: CompletedScore, graph: Graph, map_: Map) -> Graph:
    score.prepare(graph, map_)
    while (better := best_operation(score, graph)) is not None:
        graph = better
    return graph
